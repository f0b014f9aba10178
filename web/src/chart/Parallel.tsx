// Parallel coordinates. Dragging along an axis keeps the runs in that stretch, in every view.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useStore } from "../data/store";
import type { Column, Table } from "../data/table";
import { change, openRun, pointed, useView } from "../data/view";
import { type Brush, brushesOf } from "../data/workspace";
import { shortened } from "../format";
import { type Axis, axisOfColumn, labelOf, shareOf, ticksOf, valueAt } from "./axis";

const [TOP, HEIGHT, MARGIN, NARROWEST] = [30, 230, 80, 90];

interface Props {
  runs: Table;
  columns: Column[];
  /** The best first. */
  rows: number[];
  taken: Set<number>;
  colourOf: (row: number) => string;
}

const topOf = (axis: Axis, value: number) => TOP + HEIGHT * (1 - shareOf(axis, value));

function stretchOf(axis: Axis, [, taken]: Brush) {
  const places = taken.map((one) => axis.names?.indexOf(String(one)) ?? Number(one));
  const more = axis.names ? 0.3 : 0;
  return [topOf(axis, Math.min(...places) - more), topOf(axis, Math.max(...places) + more)];
}

function Upright({ column, axis, left }: { column: Column; axis: Axis; left: number }) {
  const brushes = brushesOf(useView());
  const own = brushes.find(([key]) => key === column.key);
  const [drag, setDrag] = useState<number[]>();
  const stretch = drag ?? (own && stretchOf(axis, own));
  const at = (event: PointerEvent) =>
    TOP + event.clientY - (event.currentTarget as Element).getBoundingClientRect().top;

  const finish = (tops: number[]) => {
    const [low, high] = [Math.max(...tops), Math.min(...tops)].map((top) =>
      Number(valueAt(axis, 1 - (top - TOP) / HEIGHT).toPrecision(4)),
    );
    const taken = axis.names?.filter((_, i) => i >= low && i <= high) ?? [low, high];
    const kept = brushes.filter((brush) => brush !== own);
    if (Math.abs(tops[0] - tops[1]) > 3 && taken.length) kept.push([column.key, taken]);
    change({ brush: kept.length ? JSON.stringify(kept) : "" });
    setDrag(undefined);
  };

  return (
    <g class="upright" transform={`translate(${left})`}>
      <text y="16" class="title">
        {shortened(column.name, 18)}
      </text>
      <path d={`M0 ${TOP}v${HEIGHT}`} />
      {ticksOf(axis, 6).map((tick) => (
        <text key={tick} x="-6" y={topOf(axis, tick) + 4}>
          {labelOf(axis, tick)}
        </text>
      ))}
      {stretch && (
        <rect
          class="stretch"
          x="-7"
          width="14"
          y={Math.min(...stretch)}
          height={Math.abs(stretch[0] - stretch[1]) || 0}
        />
      )}
      <rect
        class="handle"
        data-column={column.name}
        x="-14"
        width="28"
        y={TOP}
        height={HEIGHT}
        onPointerDown={(event) => {
          event.currentTarget.setPointerCapture(event.pointerId);
          setDrag([at(event), at(event)]);
        }}
        onPointerMove={(event) => drag && setDrag([drag[0], at(event)])}
        onPointerUp={(event) => drag && finish([drag[0], at(event)])}
      />
    </g>
  );
}

function Pointed({ runs, pathOf }: { runs: Table; pathOf: (row: number) => string }) {
  const id = useStore(pointed);
  return id && runs.rowOf(id) >= 0 ? <path class="pointed" d={pathOf(runs.rowOf(id))} /> : null;
}

export function Parallel({ runs, columns, rows, taken, colourOf }: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(800);
  useLayoutEffect(() => {
    const sizes = new ResizeObserver(([{ contentRect }]) => setRoom(contentRect.width));
    sizes.observe(holder.current as Element);
    return () => sizes.disconnect();
  }, []);

  const gap = Math.max((room - 2 * MARGIN) / (columns.length - 1), NARROWEST);
  const axes = useMemo(() => columns.map((column) => axisOfColumn(column, rows)), [rows]);
  const pathOf = (row: number) =>
    axes
      .map(({ axis, at }, i) => [MARGIN + i * gap, topOf(axis, at(row))])
      // A run that lacks a parameter passes its axis by.
      .filter(([, top]) => Number.isFinite(top))
      .map(([left, top], i, all) => {
        const [before, from] = all[i - 1] ?? [];
        return i
          ? `C${before + gap / 3} ${from} ${left - gap / 3} ${top} ${left} ${top}`
          : `M${left} ${top}`;
      })
      .join("");
  const lines = useMemo(
    () =>
      rows.toReversed().map((row) => (
        // biome-ignore lint/a11y/noStaticElementInteractions: the table does the same by keyboard.
        <path
          key={row}
          class={taken.has(row) ? "line" : "line outside"}
          d={pathOf(row)}
          stroke={colourOf(row)}
          onClick={() => openRun(runs.ids[row])}
          onMouseEnter={() => pointed.set(runs.ids[row])}
          onMouseLeave={() => pointed.set("")}
        >
          <title>{`${runs.ids[row]} ${runs.describe(row)}`}</title>
        </path>
      )),
    [rows, gap],
  );

  return (
    <figure class="card parallel">
      <figcaption>
        <span>
          <b>Parallel coordinates</b> <span class="quiet">drag along an axis to filter</span>
        </span>
      </figcaption>
      <div ref={holder} class="scrolls">
        <svg
          role="img"
          aria-label="Parallel coordinates"
          width={2 * MARGIN + gap * (columns.length - 1)}
          height={TOP + HEIGHT + 12}
        >
          <g>{lines}</g>
          <Pointed runs={runs} pathOf={pathOf} />
          {axes.map(({ axis }, i) => (
            <Upright key={columns[i].key} column={columns[i]} axis={axis} left={MARGIN + i * gap} />
          ))}
        </svg>
      </div>
    </figure>
  );
}
