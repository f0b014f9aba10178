// What a chart shows, and its outlines, which the screen and a saved file share.
import type { Points } from "../data/types";
import { type Axis, canPlace, shareOf } from "./axis";

export interface Shape extends Points {
  kind: "line" | "steps" | "band" | "dots" | "rings" | "squares" | "crosses";
  colour: string;
  /** The lower edge of a band. */
  low?: number[];
  opacity?: number;
  size?: number;
  /** With these it can be pointed at. */
  id?: string;
  label?: string;
  note?: (position: number) => string;
}

export interface Picture {
  x: Axis;
  y: Axis;
  shapes: Shape[];
}

export const isFilled = ({ kind }: Shape) => ["band", "dots", "squares"].includes(kind);
export const strokeOf = ({ kind, size }: Shape) => (kind === "line" ? (size ?? 1.5) : 1.5);

/** As an SVG path, in a box whose top left corner is 0,0. */
export function outlineOf(shape: Shape, picture: Picture, width: number, height: number) {
  const { kind, x, y, low = [] } = shape;
  const canDraw = (i: number) => canPlace(x[i], picture.x.log) && canPlace(y[i], picture.y.log);
  const left = (value: number) => Math.round(shareOf(picture.x, value) * width * 10) / 10;
  const top = (value: number) =>
    canPlace(value, picture.y.log)
      ? Math.round((1 - shareOf(picture.y, value)) * height * 10) / 10
      : height;
  const r = shape.size ?? 3.5;
  let path = "";
  let back = "";

  for (let i = 0; i < x.length; i++) {
    if (!canDraw(i)) continue;
    const at = `${left(x[i])} ${top(y[i])}`;
    if (kind === "crosses")
      path += `M${at}m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
    else if (kind === "squares") path += `M${at}m${-r} ${-r}h${2 * r}v${2 * r}h${-2 * r}z`;
    else if (kind === "dots" || kind === "rings")
      path += `M${at}m${-r} 0a${r} ${r} 0 1 0 ${2 * r} 0a${r} ${r} 0 1 0 ${-2 * r} 0`;
    // An attempt that starts from an earlier checkpoint is a line of its own.
    else if (!path || (kind === "line" && (x[i] < x[i - 1] || !canDraw(i - 1)))) path += `M${at}`;
    else path += kind === "steps" ? `H${left(x[i])}V${top(y[i])}` : `L${at}`;
    if (kind === "band") back = `L${left(x[i])} ${top(low[i])}${back}`;
  }
  return path + back;
}

/** The points of named shapes that are at this place, the nearest first. */
export function pointsAt(picture: Picture, width: number, height: number, at: [number, number]) {
  const leftOf = (x: number) => shareOf(picture.x, x) * width;
  const found = picture.shapes.flatMap((shape) => {
    if (!shape.id) return [];
    let [position, gap, first, last] = [-1, Infinity, Infinity, -Infinity];
    shape.x.forEach((x, i) => {
      const left = leftOf(x);
      if (Math.abs(left - at[0]) <= gap) [position, gap] = [i, Math.abs(left - at[0])];
      if (left < first) first = left;
      if (left > last) last = left;
    });
    const top = (1 - shareOf(picture.y, shape.y[position])) * height;
    const isLine = shape.kind === "line";
    const distance = Math.hypot(isLine ? 0 : gap, top - at[1]);
    const isThere = isLine ? at[0] > first - 12 && at[0] < last + 12 : distance < 14;
    const left = leftOf(shape.x[position]);
    return isThere && Number.isFinite(top) ? [{ shape, position, left, top, distance }] : [];
  });
  return found.sort((a, b) => a.distance - b.distance);
}
