// Which columns the table has.
import { useState } from "preact/hooks";
import { report } from "../data/report";
import type { Table } from "../data/table";
import { change, toggled, useView, type View } from "../data/view";
import { columnsOf } from "../data/workspace";
import { Button } from "./parts";

const MOST_LISTED = 200;

export function chosenKeys(table: Table, view: View) {
  if (columnsOf(view).length) return columnsOf(view);
  const has = (key: string, isTelling: (cell: string, row: number) => boolean) =>
    table.column(key)?.cells.some(isTelling) ? [key] : [];
  const varying = (key: string) => (table.column(key)?.varies ? [key] : []);
  return [
    ...varying("name"),
    "state",
    ...table.columns.filter(({ usual }) => usual).map(({ key }) => key),
    ...has("attempts", (cell) => Number(cell) > 1),
    "time",
    ...varying("tags"),
    ...has("reason", (cell, row) => cell !== "" && table.cell("state", row) !== "completed"),
  ];
}

export function ColumnChooser({ table, runs }: { table: Table; runs: Table }) {
  const chosen = chosenKeys(table, useView());
  const [wanted, setWanted] = useState("");
  const metrics = runs.inGroups("metrics").filter(({ name }) => !name.includes(":"));
  const onRequest = [
    "run.size",
    "run.gpu_hours",
    ...runs.answer.config.map((name) => `config.${name}`),
    ...metrics.flatMap(({ name }) => [`min:${name}`, `max:${name}`]),
  ];
  const own = runs.columns.map(({ key }) => key).filter((key) => !["id", "stale"].includes(key));
  const keys = [...new Set([...own, ...(report ? [] : onRequest)])];
  return (
    <details class="chooser">
      <summary>Columns</summary>
      <div class="card">
        <input
          type="search"
          placeholder="Find a column"
          aria-label="Find a column"
          onInput={(event) => setWanted(event.currentTarget.value.toLowerCase())}
        />
        {keys
          .filter((key) => key.toLowerCase().includes(wanted))
          .slice(0, MOST_LISTED)
          .map((key) => (
            <label key={key}>
              <input
                type="checkbox"
                value={key}
                checked={chosen.includes(key)}
                onChange={() => change({ columns: JSON.stringify(toggled(chosen, key)) })}
              />
              {key}
            </label>
          ))}
        {runs.answer.left_out.length > 0 && (
          <p class="quiet">Left out of so large a report: {runs.answer.left_out.join(", ")}</p>
        )}
        <Button onClick={() => change({ columns: "" })}>The usual columns</Button>
      </div>
    </details>
  );
}
