// A row's colour: its own, its submission's, or that of its value in a column.
import { indexOf, submissionOf } from "../data/ids";
import { compareTexts, type Table } from "../data/table";
import { formatValue } from "../format";
import { axisOfColumn, shareOf } from "./axis";

// Each can be seen on white and on black. Their number is prime, so a grid's stride repeats none.
const PALETTE = (
  "#3b7ddd #f0862b #2fa866 #e0484f #9467d8 #17b0c4 #e261b0 #b8a41c #a3694a #6f8098 #7cc043 #5b56d6 " +
  "#ff8f7a #0e8a80 #c23a86 #6db3f2 #d9730d #8a9a2b #c792ea #4fcfa5 #b5443a #e8b931 #3f6f9f"
).split(" ");
const RAMP = [
  [92, 64, 190],
  [52, 126, 214],
  [32, 174, 160],
  [140, 196, 62],
  [244, 180, 26],
];
const MOST_NAMED = 10;
export const GREY = "#8b93a1";

export interface Colouring {
  of: (row: number) => string;
  legend: [label: string, colour: string][];
}

export function rampAt(share: number) {
  if (Number.isNaN(share)) return GREY;
  const place = Math.min(Math.max(share, 0), 0.999) * (RAMP.length - 1);
  const [from, to] = RAMP.slice(Math.floor(place));
  return `rgb(${from.map((part, i) => Math.round(part + (to[i] - part) * (place % 1)))})`;
}

function byText(texts: string[]): Colouring {
  const names = [...new Set(texts)].sort(compareTexts);
  const colours = new Map(names.map((name, i) => [name, PALETTE[i % PALETTE.length]]));
  return { of: (row) => colours.get(texts[row]) ?? GREY, legend: [...colours].slice(0, 20) };
}

export function colouringOf(table: Table, by: string): Colouring {
  const column = table.column(by);
  if (by === "submission") return byText(table.ids.map(submissionOf));
  if (!column) {
    const numberOf = (id: string) => Number(submissionOf(id).split(":").pop());
    const place = (row: number) =>
      table.answer.groups.length
        ? row
        : indexOf(table.ids[row]) - 1 + 7 * (numberOf(table.ids[row]) - numberOf(table.ids[0]));
    return { of: (row) => PALETTE.at(place(row) % PALETTE.length) ?? GREY, legend: [] };
  }
  if (!column.isNumeric || new Set(column.cells).size <= MOST_NAMED) return byText(column.cells);
  const all = table.ids.map((_, row) => row);
  const rows = table.sorted(all, by).filter((row) => Number.isFinite(column.numbers[row]));
  const { axis } = axisOfColumn(column, rows);
  const of = (row: number) => rampAt(shareOf(axis, column.numbers[row]));
  const samples = [0, 0.25, 0.5, 0.75, 1].map((at) => rows[Math.round(at * (rows.length - 1))]);
  return { of, legend: samples.map((row) => [formatValue(column.cells[row]), of(row)]) };
}
