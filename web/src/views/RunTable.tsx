// The table of runs or of means. Only the rows in sight exist, so its length costs nothing.
import { useMemo, useRef, useState } from "preact/hooks";
import type { Column, Table } from "../data/table";
import { change, openRun, pointed, toggled, useView, wordsOf } from "../data/view";
import type { Workspace } from "../data/workspace";
import { counted, formatDuration, formatNumber, formatSize, formatValue } from "../format";
import { chosenKeys } from "./Columns";
import { State, Swatch } from "./parts";

/** As in table.css. */
const ROW_HEIGHT = 30;
const SPARE_ROWS = 6;

function textOf(table: Table, column: Column, row: number) {
  const text = column.cells[row];
  const group = table.answer.groups[row];
  const isRunning = table.cell("state", row) === "running";
  if (column.key === "state") {
    const { best, front } = table.answer;
    const merit = best.includes(row) ? "best" : front.includes(row) ? "front" : "";
    const mark = table.cell("stale", row) ? "stale" : merit;
    return mark ? `${text} (${mark})` : text;
  }
  if (column.key === "reason" && text === "exited 0") return "";
  if (column.key === "time") return text ? formatDuration(Number(text)) : isRunning ? "<1m" : "";
  if (column.key === "run.size") return text && formatSize(Number(text));
  // A parameter is shown as it was typed.
  if (column.group !== "metrics" && !/^(min:|max:|run\.)/.test(column.key)) return text;
  const spread = group && Object.hasOwn(group.spread, column.name) && group.spread[column.name];
  if (!spread) return formatValue(text);
  const deviation = spread.stdev ? ` ± ${formatNumber(spread.stdev, 3)}` : "";
  return (
    formatValue(text) + deviation + (spread.count < group.counted ? ` (of ${spread.count})` : "")
  );
}

function titleOf(table: Table, row: number) {
  const group = table.answer.groups[row];
  if (!group) return table.ids[row];
  const all = counted(group.runs.length, "run");
  return group.counted < group.runs.length ? `${group.counted} of ${all}` : all;
}

/** From a sample of the rows, so that the widths hold while it scrolls. */
function widthOf(table: Table, heading: string, text: (row: number) => string) {
  let longest = heading.length + 2;
  const step = Math.ceil(table.ids.length / 200);
  for (let row = table.ids.length - 1; row >= 0; row -= step)
    longest = Math.max(longest, text(row).length);
  return Math.min(longest, 10) * 1.1 + Math.min(longest, 44) * 7.2 + 24;
}

function layOut(table: Table, keys: string[]) {
  const isThere = (key: string) => !table.answer.groups.length || key !== "time";
  return keys
    .flatMap((key) => (isThere(key) && table.column(key)) || [])
    .map((column) => ({
      column,
      kind: column.isNumeric ? "number" : "",
      width:
        widthOf(table, column.name, (row) => textOf(table, column, row)) +
        (column.key === "state" ? 14 : 0),
    }));
}

function Head({ name, title, kind = "" }: { name: string; title: string; kind?: string }) {
  const { sort } = useView();
  const direction = sort === name ? "ascending" : sort === `-${name}` ? "descending" : undefined;
  const next = sort === name ? `-${name}` : direction ? "" : name;
  return (
    <th class={kind} aria-sort={direction} title={name}>
      <button type="button" onClick={() => change({ sort: next })}>
        {title}
      </button>
    </th>
  );
}

export function RunTable({ workspace }: { workspace: Workspace }) {
  const { shown: table, rows, drawn, colouring } = workspace;
  const view = useView();
  const box = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const columns = useMemo(() => layOut(table, chosenKeys(table, view)), [table, view.columns]);
  const idWidth = useMemo(() => widthOf(table, "run", (row) => titleOf(table, row)) + 44, [table]);
  const ticks = wordsOf(view.ticked);
  const inSight = Math.ceil(innerHeight / ROW_HEIGHT) + 2 * SPARE_ROWS;
  const first = Math.max(Math.min(scrolled - SPARE_ROWS, rows.length - inSight), 0);
  const visible = rows.slice(first, first + inSight);
  const spacer = (count: number) => <tr style={{ height: `${count * ROW_HEIGHT}px` }} />;

  const takeKey = (event: KeyboardEvent, id: string) => {
    const line = event.currentTarget as HTMLElement;
    if (event.target !== line) return;
    if (["ArrowDown", "j"].includes(event.key)) (line.nextElementSibling as HTMLElement).focus();
    else if (["ArrowUp", "k"].includes(event.key))
      (line.previousElementSibling as HTMLElement).focus();
    else if (event.key === "Enter") openRun(id);
    else if (event.key === " ") change({ ticked: toggled(ticks, id).join(" ") });
    else return;
    event.preventDefault();
  };

  return (
    <div
      id="runs"
      class="card runs"
      ref={box}
      onScroll={() => setScrolled(Math.floor((box.current?.scrollTop ?? 0) / ROW_HEIGHT))}
    >
      <table
        aria-rowcount={rows.length}
        style={{ minWidth: `${columns.reduce((sum, { width }) => sum + width, idWidth)}px` }}
      >
        <colgroup>
          {[idWidth, ...columns.map(({ width }) => width)].map((width) => (
            <col style={{ width: `${width}px` }} />
          ))}
        </colgroup>
        <thead>
          <tr>
            <Head name="id" title={table.answer.groups.length ? "mean of" : "run"} />
            {columns.map(({ column, kind }) => (
              <Head key={column.key} name={column.key} title={column.name} kind={kind} />
            ))}
          </tr>
        </thead>
        <tbody>
          {spacer(first)}
          {visible.map((row, i) => {
            const id = table.ids[row];
            return (
              <tr
                key={id}
                tabIndex={i === Math.min(scrolled - first, visible.length - 1) ? 0 : -1}
                class={id === view.run ? "row open" : "row"}
                onClick={() => openRun(id)}
                onKeyDown={(event) => takeKey(event, id)}
                onMouseEnter={() => pointed.set(id)}
                onMouseLeave={() => pointed.set("")}
              >
                <td>
                  <input
                    type="checkbox"
                    tabIndex={-1}
                    aria-label={`Tick ${id}`}
                    checked={ticks.includes(id)}
                    onClick={(event) => event.stopPropagation()}
                    onChange={() => change({ ticked: toggled(ticks, id).join(" ") })}
                  />
                  <Swatch colour={drawn.includes(row) ? colouring.of(row) : "var(--line)"} />
                  {titleOf(table, row)}
                </td>
                {columns.map(({ column, kind }) => (
                  <td key={column.key} class={kind} title={column.cells[row]}>
                    {column.key === "state" ? (
                      <State state={column.cells[row]} text={textOf(table, column, row)} />
                    ) : (
                      textOf(table, column, row)
                    )}
                  </td>
                ))}
              </tr>
            );
          })}
          {spacer(rows.length - first - visible.length)}
        </tbody>
      </table>
    </div>
  );
}
