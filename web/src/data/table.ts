// A table as stint has computed it. The page only finds rows in it, and puts them in order.
import type { TableAnswer } from "./types";

export const isLive = (state: string) => state === "pending" || state === "running";
export const wentWrong = (state: string) =>
  ["failed", "timeout", "lost", "blocked"].includes(state);

const INFINITIES = new Map([
  ["Infinity", Infinity],
  ["-Infinity", -Infinity],
]);
const numberOf = (text: string) => (text.trim() ? (INFINITIES.get(text) ?? Number(text)) : NaN);

export class Column {
  /** As `ls --columns` takes it. */
  key: string;
  private parsed?: Float64Array;

  constructor(
    public group: string,
    public name: string,
    public usual: boolean,
    public cells: string[],
  ) {
    this.key = group && group !== "asked" ? `${group}.${name}` : name;
  }

  /** NaN where a cell is no number. */
  get numbers() {
    this.parsed ??= Float64Array.from(this.cells, numberOf);
    return this.parsed;
  }

  get isNumeric() {
    const { cells } = this;
    return (
      !["id", "name", "tags", "note"].includes(this.key) &&
      this.numbers.every((number, row) => !Number.isNaN(number) || ["", "NaN"].includes(cells[row]))
    );
  }

  get varies() {
    return this.cells.some((cell) => cell !== this.cells[0]);
  }
}

export class Table {
  columns: Column[];
  /** Of each row. A group goes by its first run. */
  ids: string[];
  private byKey: Map<string, Column>;
  private rows?: Map<string, number>;

  constructor(public answer: TableAnswer) {
    this.columns = answer.columns.map(({ group, name, usual, cells }) => {
      let above = "";
      const texts = cells.map((cell) => {
        above = cell === 0 ? above : cell;
        return above;
      });
      return new Column(group, name, usual, texts);
    });
    this.byKey = new Map(this.columns.map((column) => [column.key, column]));
    this.ids = this.column("id")?.cells ?? answer.groups.map(({ runs }) => runs[0]);
  }

  column = (key: string) => this.byKey.get(key);
  cell = (key: string, row: number) => this.column(key)?.cells[row] ?? "";
  inGroups = (...groups: string[]) => this.columns.filter(({ group }) => groups.includes(group));

  rowOf(id: string) {
    this.rows ??= new Map(this.ids.map((one, row) => [one, row]));
    return this.rows.get(id) ?? -1;
  }

  /** What tells a row from the others. */
  describe = (row: number) =>
    [...this.inGroups("params"), ...this.inGroups("differs")]
      .filter(({ usual, cells }) => usual && cells[row])
      .map(({ name, cells }) => `${name}=${cells[row]}`)
      .join(" ");

  /** Each word must be found. "lr=0.1" is a whole value, so it does not take lr=0.15. */
  find(words: string[]) {
    const settings = this.inGroups("differs", "params");
    const fields = ["name", "state", "reason", "tags", "note"].flatMap((k) => this.column(k) ?? []);
    const texts = [...settings, ...fields];
    const has = (row: number, word: string) =>
      word.includes("=")
        ? settings.some(({ name, cells }) => `${name}=${cells[row]}`.toLowerCase() === word)
        : this.ids[row] === word ||
          (word.endsWith(".") && this.ids[row].startsWith(word)) ||
          texts.some(({ cells }) => cells[row].toLowerCase().includes(word));
    const lower = words.map((word) => word.toLowerCase());
    return this.ids.map((_, row) => row).filter((row) => lower.every((word) => has(row, word)));
  }

  /** As in `ls`: numbers, then text, and in both directions NaN and what is missing last. */
  sorted(rows: number[], order: string) {
    const column = this.column(order.replace(/^-/, ""));
    if (!column) return rows;
    const sign = order.startsWith("-") ? -1 : 1;
    const { cells, numbers } = column;
    const isNumber = (row: number) => column.key !== "id" && !Number.isNaN(numbers[row]);
    const isMissing = (row: number) => cells[row] === "" || cells[row] === "NaN";
    const texts = rows.filter((row) => !isNumber(row) && !isMissing(row));
    return [
      ...rows.filter(isNumber).sort((a, b) => sign * (numbers[a] - numbers[b]) || 0),
      ...texts.sort((a, b) => sign * compareTexts(cells[a], cells[b])),
      ...rows.filter(isMissing),
    ];
  }
}

export const compareTexts = new Intl.Collator("en", { numeric: true }).compare;
