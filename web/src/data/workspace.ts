// The runs that the view names, found, ordered and coloured.
import { useMemo } from "preact/hooks";
import { type Colouring, colouringOf } from "../chart/colours";
import { aboutRun, useAnswer } from "./answers";
import { groupBy, hostOf } from "./ids";
import { report } from "./report";
import { isLive, Table } from "./table";
import type { Question, TableAnswer } from "./types";
import { listIn, type View, wordsOf } from "./view";

/** A stretch of a parallel axis: a column, and its lowest and highest number or its texts. */
export type Brush = [key: string, taken: (number | string)[]];

export interface Workspace {
  ids: string[];
  runs: Table;
  /** Rows of `runs` before the brushes, and then after them and in order. */
  found: number[];
  order: number[];
  /** The runs again, or their means. */
  shown: Table;
  rows: number[];
  /** Rows of `shown`. */
  ticked: number[];
  drawn: number[];
  colouring: Colouring;
}

export const brushesOf = (view: View) =>
  listIn<Brush>(view.brush, (item) => Array.isArray(item) && Array.isArray(item[1]));
export const columnsOf = (view: View) =>
  listIn<string>(view.columns, (item) => typeof item === "string");

/** One machine computes the table. For several it is this one, which gets the others' rows. */
function tableQuestion(ids: string[], options: Record<string, string>): Question {
  const hosts = groupBy(ids, hostOf);
  if (hosts.size === 1) return { what: "table", host: hostOf(ids[0]), ids, options };
  const others = [...hosts].filter(([host]) => host);
  return {
    what: "table",
    ids: hosts.get(undefined) ?? [],
    options,
    with: others.map(([host, ids]) => ({ what: "rows", host, ids, options })),
  };
}

function optionsOf(view: View, mean: string) {
  const columns = columnsOf(view).filter((key) => /^(config\.|min:|max:|run\.)/.test(key));
  const all = { where: view.where, at: view.at, columns: columns.join(), "mean-over": mean };
  return Object.fromEntries(Object.entries(all).filter(([, value]) => value));
}

function brushed(table: Table, rows: number[], [key, taken]: Brush) {
  const column = table.column(key);
  const [low, high] = taken;
  if (!column) return rows;
  return typeof low === "number" && typeof high === "number"
    ? rows.filter((row) => column.numbers[row] >= low && column.numbers[row] <= high)
    : rows.filter((row) => taken.includes(column.cells[row]));
}

function useTable(ids: string[], view: View, mean: string, isWanted: boolean) {
  const question = isWanted ? tableQuestion(ids, optionsOf(view, mean)) : undefined;
  const reply = useAnswer<TableAnswer>(question);
  return {
    ...reply,
    table: useMemo(() => reply.answer && new Table(reply.answer), [reply.answer]),
  };
}

export function useWorkspace(ids: string[], view: View) {
  const hasIds = Boolean(report ?? ids.length);
  const { table: runs, error, trouble, isEarlier } = useTable(ids, view, "", hasIds);
  const means = useTable(ids, view, view.mean, hasIds && view.mean !== "");

  const arranged = useMemo(() => {
    if (!runs) return undefined;
    const found = runs.find(wordsOf(view.find));
    const kept = brushesOf(view).reduce((rows, brush) => brushed(runs, rows, brush), found);
    const order = runs.sorted(kept, view.sort);
    if (!means.table) return { runs, found, order, shown: runs, rows: order };
    const taken = new Set(order.map((row) => runs.ids[row]));
    const rows = means.table.answer.groups.flatMap((group, row) =>
      group.runs.some((id) => taken.has(id)) ? [row] : [],
    );
    return { runs, found, order, shown: means.table, rows: means.table.sorted(rows, view.sort) };
  }, [runs, means.table, view.find, view.brush, view.sort]);

  const workspace = useMemo((): Workspace | undefined => {
    if (!arranged) return undefined;
    const { shown, rows } = arranged;
    const ticks = new Set(wordsOf(view.ticked));
    const ticked = ticks.size ? rows.filter((row) => ticks.has(shown.ids[row])) : [];
    const drawn = ticked.length ? ticked : rows.slice(0, Number(view.first) || 1);
    return { ...arranged, ids, ticked, drawn, colouring: colouringOf(shown, view.colour) };
  }, [arranged, view.ticked, view.first, view.colour]);

  return { workspace, error: error ?? means.error, trouble, isEarlier };
}

export const runsOfRow = (table: Table, row: number) =>
  table.answer.groups[row]?.runs ?? [table.ids[row]];

/** With a stamp, the server does not read a run that has ended again and again. */
export function aboutListed(what: Question["what"], runs: Table, id: string, more = {}) {
  const row = runs.rowOf(id);
  const state = runs.cell("state", row);
  const stamp = isLive(state) ? undefined : `${state} ${runs.cell("attempts", row)}`;
  return aboutRun(what, id, { ...more, stamp });
}
