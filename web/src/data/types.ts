// What stint answers. src/client/cli/answers.h lists the questions.

export interface Question {
  what: "history" | "table" | "rows" | "importance" | "run" | "curves" | "log" | "file";
  host?: string;
  id?: string;
  options?: Record<string, string>;
  [more: string]: unknown;
}

export interface Reply<T> {
  answer?: T;
  /** Why the question has no answer. */
  error?: string;
  /** Why its host is not answering now. The answer is then the last one that it gave. */
  trouble?: string;
  /** The answer is to the question as it was put before. */
  isEarlier?: boolean;
}

export interface Submission {
  id: number | string;
  name: string;
  submitted: number;
  project?: string;
  tags: string[];
  note: string | null;
  command_line?: string;
  counts?: Record<string, number>;
}

export interface History {
  submissions: Submission[];
  /** With what each host had when it was last asked. */
  hosts: { name: string; submissions: Submission[] }[];
  more: boolean;
}

export interface Goal {
  metric: string;
  maximize: boolean;
}

/** Runs that differ only in what is averaged over. */
export interface Group {
  runs: string[];
  counted: number;
  spread: Record<string, { stdev: number | null; count: number }>;
}

export interface TableAnswer {
  count: number;
  /** Rows: the best of a search, or with several goals those that no other beats. */
  best: number[];
  front: number[];
  goals: Goal[];
  groups: Group[];
  /** Names in the runs' configuration, which can be asked for as columns. */
  config: string[];
  left_out: string[];
  /** A cell that is 0 is the same as the one above. */
  columns: { group: string; name: string; usual: boolean; cells: (string | 0)[] }[];
}

export interface Importance {
  objective: string;
  runs: number;
  explained: number | null;
  params: { name: string; share: number }[];
  /** Why there are no shares. */
  doubt: string | null;
}

export interface Points {
  x: number[];
  y: number[];
}

export interface Curve extends Points {
  /** Each one's number, and the position of its first point. */
  attempts: [number, number][];
  diverged_at: number | null;
  axis: string | null;
  /** A thinned curve has the extremes of each stretch, and here their means. */
  means?: Points;
}

export type Curves = Record<string, Curve>;

export interface Usage {
  seconds: number;
  cpu_seconds?: number;
  cpus?: number;
  peak_memory?: number;
  memory?: number;
  gpu_loads?: number[];
  gpu_peak_memory?: number;
  gpu_memory?: number;
}

export interface Attempt {
  number: number;
  job_id?: string;
  hosts?: string[];
  queued: number;
  started: number;
  ended?: number;
  reason?: string;
  failure?: { rank: number; host: string };
  last_lines?: string[];
  blocked?: { rank: number; on: string }[];
  notices?: string[];
  usage?: Usage;
  trials?: { seconds: number; exit_code: number; timed_by: string }[];
  trial_stats?: Record<string, number | null>;
}

export interface Run {
  id: string;
  name: string;
  state: string;
  reason?: string;
  queued?: number;
  expected_start?: number;
  next_step?: string;
  command: string;
  dir?: string;
  note?: string;
  tags: string[];
  reuses?: string;
  continues?: string;
  gpu_hours: number;
  params: Record<string, string>;
  config: Record<string, string>;
  metrics: Record<string, string | number | null>;
  metric_notes?: string[];
  advice: string[];
  account?: { summary: string | null; advice: string | null };
  attempts: Attempt[];
}

export interface LogExcerpt {
  text: string;
  is_cut: boolean;
}

export interface FileAnswer {
  entries?: { name: string; kind: "folder" | "file" | "link"; size: number; target: string }[];
  more?: number;
  size?: number;
  text?: string;
  is_cut?: boolean;
  image?: string;
}

export interface Report {
  written: number;
  submissions: (Submission & { code: string })[];
  mean_over: string[];
  table: TableAnswer;
  means: TableAnswer;
  importance: Importance[];
  runs: (Run & { curves: Curves })[];
}
