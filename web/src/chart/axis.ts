// Where values lie along an axis, and which of them get a tick.
import { type Column, compareTexts } from "../data/table";
import { formatDuration, formatTick, shortened } from "../format";

export interface Axis {
  title: string;
  range: [number, number];
  log?: boolean;
  kind?: "seconds" | "whole";
  /** Of choices, which lie at 0, 1, 2 and so on. */
  names?: string[];
  /** In place of round numbers. */
  ticks?: number[];
}

const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800].concat(
  [1, 2, 3, 6, 12, 24, 48, 120, 240, 720].map((hours) => hours * 3600),
);

export const canPlace = (value: number, log?: boolean) =>
  Number.isFinite(value) && (!log || value > 0);

/** With `margin` as a share of it on each side. It is never empty. */
export function rangeOf(values: number[], log = false, margin = 0.05): [number, number] {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (!canPlace(value, log)) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  if (low > high) return log ? [1, 10] : [0, 1];
  if (high - low <= Math.abs(high) * 1e-12)
    return log ? [low / 2, high * 2] : [low - (Math.abs(low) || 1), high + (Math.abs(high) || 1)];
  const more = log ? (high / low) ** margin : (high - low) * margin;
  return log ? [low / more, high * more] : [low - more, high + more];
}

/** From 0 at one end to 1 at the other. */
export const shareOf = ({ range: [low, high], log }: Axis, value: number) =>
  log ? Math.log(value / low) / Math.log(high / low) : (value - low) / (high - low);

export const valueAt = ({ range: [low, high], log }: Axis, share: number) =>
  log ? low * (high / low) ** share : low + share * (high - low);

function multiples([low, high]: [number, number], step: number) {
  const first = Math.ceil(low / step);
  const count = Math.min(Math.floor(high / step) - first + 1, 100);
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

export function ticksOf({ range, log, kind, names, ticks }: Axis, most: number) {
  if (ticks && ticks.length <= most) return ticks;
  const [low, high] = range;
  if (names) return multiples([0, names.length - 1], Math.ceil(names.length / (most + 1)) || 1);
  if (log && high / low > 6) {
    const decades = Math.log10(high / low);
    const digits = decades * 3 <= most + 1 ? [1, 2, 5] : decades * 2 <= most + 1 ? [1, 3] : [1];
    return multiples([Math.floor(Math.log10(low)), Math.log10(high)], Math.ceil(decades / most))
      .flatMap((power) => digits.map((digit) => Number(`${digit}e${power}`)))
      .filter((tick) => tick >= low && tick <= high);
  }
  const least = Math.max((high - low) / most, kind === "whole" ? 1 : 0);
  const round = [1, 2, 5, 10].map((digit) => digit * 10 ** Math.floor(Math.log10(least)));
  const steps = kind === "seconds" && least > 1 ? [...TIME_STEPS, ...round] : round;
  return multiples(range, steps.find((step) => step >= least) ?? least);
}

export const labelOf = ({ names, kind }: Axis, value: number) =>
  names
    ? shortened(names[value] || "(none)", 14)
    : kind === "seconds"
      ? formatDuration(value)
      : formatTick(value);

/** Logarithmic where a linear axis would crowd most values into one end. */
export function axisOfColumn(column: Column, rows: number[]) {
  if (!column.isNumeric) {
    const names = [...new Set(rows.map((row) => column.cells[row]))].sort(compareTexts);
    const places = new Map(names.map((name, i) => [name, i]));
    const axis: Axis = { title: column.name, range: [-0.5, names.length - 0.5], names };
    return { axis, at: (row: number) => places.get(column.cells[row]) ?? NaN };
  }
  const values = rows.map((row) => column.numbers[row]).filter(Number.isFinite);
  const [low, high] = rangeOf(values, false, 0);
  const crowded = values.filter((value) => value < low + (high - low) / 8).length;
  const log = low > 0 && high / low > (crowded >= values.length / 2 ? 20 : 100);
  const kind = values.every(Number.isInteger) ? "whole" : undefined;
  const axis: Axis = { title: column.name, range: rangeOf(values, log), log, kind };
  // The few values of a grid say more than round numbers, if there is room for them.
  const distinct = [...new Set(values)].sort((a, b) => a - b);
  const hasRoom = (value: number, i: number) =>
    !i || shareOf(axis, value) - shareOf(axis, distinct[i - 1]) > 0.12;
  if (column.group !== "metrics" && distinct.every(hasRoom)) axis.ticks = distinct;
  return { axis, at: (row: number) => column.numbers[row] };
}
