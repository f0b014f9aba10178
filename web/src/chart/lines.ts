// Curves as shapes: smoothed, marked, or several as their mean and band.
import type { Curve, Points } from "../data/types";
import { formatNumber } from "../format";
import type { Shape } from "./picture";

/** At most this share of a curve lies on each side of a smoothed point. */
const WIDEST_WINDOW = 0.06;

/** One run, or the runs of a group. */
export interface Series {
  id: string;
  label: string;
  colour: string;
  curves: Curve[];
  wasStopped?: boolean;
}

/** A window around each point, since a trailing one would show every change late. */
function smoothed(curve: Curve, amount: number): Points {
  const { x, y } = curve.means ?? curve;
  const half = Math.floor(amount * WIDEST_WINDOW * x.length);
  if (!amount || (!half && !curve.means)) return curve;
  const meanAt = (_: number, i: number) => {
    const reach = Math.min(half, i);
    let [sum, weights] = [0, 0];
    for (let j = i - reach; j <= Math.min(i + reach, y.length - 1); j++) {
      const weight = reach + 1 - Math.abs(j - i);
      sum += weight * y[j];
      weights += weight;
    }
    return sum / weights;
  };
  return { x, y: y.map(meanAt) };
}

/** Without the steps that a later attempt has done again. */
function finalPath({ x, y }: Points): Points {
  const kept: number[] = [];
  for (let i = x.length - 1; i >= 0; i--)
    if (!kept.length || x[i] < x[kept[kept.length - 1]]) kept.push(i);
  kept.reverse();
  return { x: kept.map((i) => x[i]), y: kept.map((i) => y[i]) };
}

function valuesAt({ x, y }: Points, places: number[]) {
  let i = 0;
  return places.map((place) => {
    while (x[i] < place) i++;
    return x[i] === place
      ? y[i]
      : y[i - 1] + ((y[i] - y[i - 1]) * (place - x[i - 1])) / (x[i] - x[i - 1]);
  });
}

/** Only where all have values: going on without a run that diverged would flatter its group. */
function bandOf({ id, label, colour, curves }: Series, amount: number): Shape[] {
  const paths = curves.map((curve) =>
    finalPath(amount ? smoothed(curve, amount) : (curve.means ?? curve)),
  );
  const x = paths[0].x.filter((at) => paths.every(({ x }) => at >= x[0] && at <= x[x.length - 1]));
  const all = paths.map((path) => valuesAt(path, x));
  const y = x.map((_, i) => all.reduce((sum, one) => sum + one[i], 0) / all.length);
  const spread = y.map((mean, i) =>
    Math.sqrt(all.reduce((sum, one) => sum + (one[i] - mean) ** 2, 0) / (all.length - 1)),
  );
  const edge = (sign: number) => y.map((mean, i) => mean + sign * spread[i]);
  const note = (i: number) => `± ${formatNumber(spread[i], 2)} of ${all.length}`;
  return [
    { kind: "band", x, y: edge(1), low: edge(-1), colour, opacity: 0.16 },
    { kind: x.length === 1 ? "dots" : "line", x, y, colour, id, label, note },
  ];
}

function lineOf({ id, label, colour, curves: [curve], wasStopped }: Series, amount: number) {
  const { x, y } = smoothed(curve, amount);
  const note = y === curve.y ? undefined : () => "smoothed";
  const shapes: Shape[] = note ? [{ ...curve, kind: "line", colour, opacity: 0.16, size: 1 }] : [];
  const mark = (kind: Shape["kind"], at: number[]) =>
    shapes.push({ kind, x: at.map((i) => curve.x[i]), y: at.map((i) => curve.y[i]), colour });

  shapes.push({ kind: x.length === 1 ? "dots" : "line", x, y, colour, id, label, note });
  mark(
    "rings",
    curve.attempts.slice(1).map(([, position]) => position),
  );
  if (wasStopped) mark("squares", [curve.x.length - 1]);
  return shapes;
}

export function shapesOf(series: Series, amount: number): Shape[] {
  const crosses = series.curves.flatMap(({ x, y, diverged_at: at }): Shape[] => {
    if (at === null) return [];
    const before = y[x.findLastIndex((step) => step <= at)] ?? y[0] ?? 0;
    return [{ kind: "crosses", x: [at], y: [before], colour: series.colour, size: 4.5 }];
  });
  return [...(series.curves.length > 1 ? bandOf : lineOf)(series, amount), ...crosses];
}
