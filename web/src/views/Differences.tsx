// For several submissions, a row each, with the values that their runs have.
import { useMemo } from "preact/hooks";
import { groupBy, submissionOf } from "../data/ids";
import type { Column, Table } from "../data/table";
import { Grid } from "./parts";

function valuesOf(runs: Table, column: Column, rows: number[]) {
  const distinct = new Map(rows.map((row) => [column.cells[row], row]));
  distinct.delete("");
  const values = runs.sorted([...distinct.values()], column.key).map((row) => column.cells[row]);
  return values.length > 6
    ? `${values.slice(0, 4).join(", ")} … ${values.at(-1)} (${values.length})`
    : values.join(", ");
}

function compare(runs: Table) {
  const all = runs.ids.map((_, row) => row);
  const groups = [...groupBy(all, (row) => submissionOf(runs.ids[row]))];
  if (groups.length < 2) return undefined;
  const labels = ["name", "tags", "note"].flatMap((key) => runs.column(key) ?? []);
  const columns = [...runs.inGroups("differs", "params"), ...labels]
    .map((column) => ({ column, texts: groups.map(([, rows]) => valuesOf(runs, column, rows)) }))
    .filter(({ column, texts }) => labels.includes(column) || new Set(texts).size > 1);
  return {
    heads: ["submission", "runs", ...columns.map(({ column }) => column.name)],
    rows: groups.map(([id, rows], i) => [id, rows.length, ...columns.map(({ texts }) => texts[i])]),
  };
}

export function Differences({ runs }: { runs: Table }) {
  const grid = useMemo(() => compare(runs), [runs]);
  return grid ? (
    <section id="submissions" aria-label="What differs">
      <Grid {...grid} />
    </section>
  ) : null;
}
