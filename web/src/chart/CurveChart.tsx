// The curves of some rows, by metric, and the chart of one metric.
import { useRef } from "preact/hooks";
import { useAnswers } from "../data/answers";
import type { Curves } from "../data/types";
import { change, listIn, useView, type View } from "../data/view";
import { aboutListed, runsOfRow, type Workspace } from "../data/workspace";
import { type Axis, canPlace, rangeOf } from "./axis";
import { Chart } from "./Chart";
import { type Series, shapesOf } from "./lines";
import type { Picture } from "./picture";

const MOST_RUNS = 600;
const OUTLIERS = 0.03;

/** Curves share a chart only if they go along the same thing. */
export interface MetricChart {
  name: string;
  axis: string;
  series: Series[];
}

function zoomOf(view: View) {
  const [axis, from, to] = listIn<string | number>(view.zoom, () => true);
  return Number(from) < Number(to)
    ? ([String(axis), Number(from), Number(to)] as const)
    : undefined;
}

export function useSeries(
  { shown, runs }: Pick<Workspace, "shown" | "runs">,
  rows: number[],
  colourOf: (row: number) => string,
) {
  const view = useView();
  let count = 0;
  const drawn = rows.filter((row) => {
    const isRoom = count < MOST_RUNS;
    count += runsOfRow(shown, row).length;
    return isRoom;
  });
  const ids = drawn.flatMap((row) => runsOfRow(shown, row).slice(0, MOST_RUNS));
  // The more runs share a chart, the less detail each needs.
  const buckets = ids.length <= 20 ? 512 : ids.length <= 100 ? 192 : 64;
  const more = { buckets, axis: view.axis, zoom: zoomOf(view) };
  const replies = useAnswers<Curves>(ids.map((id) => aboutListed("curves", runs, id, more)));
  const answers = new Map(ids.map((id, i) => [id, replies[i].answer]));
  const charts = new Map<string, MetricChart>();

  for (const row of drawn) {
    const id = shown.ids[row];
    const label = `${shown === runs ? id : ""} ${shown.describe(row)}`.trim();
    const wasStopped = shown.cell("state", row) === "stopped";
    for (const run of runsOfRow(shown, row)) {
      for (const [name, curve] of Object.entries(answers.get(run) ?? {})) {
        const axis = curve.axis ?? "";
        const chart = charts.get(`${name}\n${axis}`) ?? { name, axis, series: [] };
        charts.set(`${name}\n${axis}`, chart);
        if (chart.series.at(-1)?.id !== id)
          chart.series.push({ id, label, colour: colourOf(row), curves: [], wasStopped });
        chart.series.at(-1)?.curves.push(curve);
      }
    }
  }
  return {
    charts: [...charts.values()],
    awaited: replies.filter(({ answer, error, trouble }) => !answer && !error && !trouble).length,
    without: ids.filter((_, i) => replies[i].answer && !Object.keys(replies[i].answer).length),
    problem: replies.find(({ error }) => error)?.error,
  };
}

function pictureOf({ name, axis, series }: MetricChart, view: View): Picture {
  const amount = Math.min(Math.max(Number(view.smooth) || 0, 0), 1);
  // The first rows lie on top, and all that is faint below.
  const shapes = series
    .toReversed()
    .flatMap((one) => shapesOf(one, amount))
    .sort((a, b) => (a.opacity ?? 1) - (b.opacity ?? 1));
  const [logX, logY] = [view.logx !== "", view.logy !== ""];
  const zoom = zoomOf(view);
  const places = shapes.flatMap(({ x }) => x);
  const x: Axis = {
    title: axis || "sample",
    range: zoom?.[0] === axis ? rangeOf([zoom[1], zoom[2]], logX, 0) : rangeOf(places, logX, 0),
    log: logX,
    kind: axis === "time" ? "seconds" : axis === "epoch" ? undefined : "whole",
  };
  let values = shapes.flatMap((shape) =>
    [shape.y, shape.low ?? []].flatMap((edge) =>
      edge.filter(
        (y, i) => canPlace(y, logY) && shape.x[i] >= x.range[0] && shape.x[i] <= x.range[1],
      ),
    ),
  );
  if (view.clip) {
    const cut = Math.floor(values.length * OUTLIERS);
    values = values.sort((a, b) => a - b).slice(cut, values.length - cut);
  }
  return { x, y: { title: name, range: rangeOf(values, logY), log: logY }, shapes };
}

/** Like useMemo, for a list of inputs whose length changes. */
function useWhileSame<T>(make: () => T, inputs: unknown[]) {
  const kept = useRef<{ inputs: unknown[]; value: T } | undefined>(undefined);
  const earlier = kept.current;
  if (
    earlier?.inputs.length === inputs.length &&
    inputs.every((one, i) => one === earlier.inputs[i])
  )
    return earlier.value;
  kept.current = { inputs, value: make() };
  return kept.current.value;
}

export function CurveChart({ chart, title }: { chart: MetricChart; title?: string }) {
  const view = useView();
  const picture = useWhileSame(
    () => pictureOf(chart, view),
    [
      ...[view.smooth, view.logx, view.logy, view.clip, view.zoom],
      ...chart.series.flatMap(({ label, colour, curves }) => [label, colour, ...curves]),
    ],
  );
  const onZoom = (range?: number[]) => {
    const rounded = range?.map((at) => Number(at.toPrecision(9)));
    change({ zoom: rounded ? JSON.stringify([chart.axis, ...rounded]) : "" });
  };
  return <Chart title={title} picture={picture} onZoom={onZoom} />;
}
