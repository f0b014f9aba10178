// The submissions of this machine and of each SSH host.
import { useAnswer, useAnswers } from "./answers";
import { hostOf } from "./ids";
import { report } from "./report";
import type { History, Submission } from "./types";

export interface Machine {
  host?: string;
  /** The newest first. */
  submissions: Submission[];
  more: boolean;
  trouble?: string;
}

/** Undefined until this machine has answered. A host that is gone keeps what it last had. */
export function useMachines(count: number, ids: string[]): Machine[] | undefined {
  const own = useAnswer<History>(report ? undefined : { what: "history", count });
  const kept = new Map(own.answer?.hosts.map(({ name, submissions }) => [name, submissions]));
  const hosts = [...new Set([...kept.keys(), ...ids.flatMap((id) => hostOf(id) ?? [])])];
  const replies = useAnswers<History>(hosts.map((host) => ({ what: "history", host, count })));

  if (report) return [{ submissions: report.submissions, more: false }];
  if (!own.answer && !own.error && !own.trouble) return undefined;
  return [own, ...replies].map(({ answer, error, trouble }, i) => ({
    host: hosts[i - 1],
    submissions: (answer?.submissions ?? kept.get(hosts[i - 1]) ?? []).toSorted(
      (a, b) => b.submitted - a.submitted,
    ),
    more: answer?.more ?? false,
    trouble: trouble ?? error,
  }));
}
