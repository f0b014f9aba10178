// Numbers, times, sizes and a terminal's text as the page shows them.

export function formatNumber(value: number, digits = 4) {
  const size = Math.abs(value);
  if (!Number.isFinite(value) || (Number.isInteger(value) && size < 1e9)) return String(value);
  const rounded = Number(value.toPrecision(digits));
  return size < 1e-3 || size >= 1e6 ? rounded.toExponential().replace("e+", "e") : String(rounded);
}

/** A cell that is no number stays as it is. */
export const formatValue = (text: string | number | null) =>
  String(text ?? "").trim() && !Number.isNaN(Number(text))
    ? formatNumber(Number(text))
    : String(text ?? "");

export function formatTick(value: number) {
  const size = Math.abs(value);
  if (size >= 1e12 || size < 1e4) return formatNumber(value, 7);
  const [unit, letter] = size >= 1e9 ? [1e9, "G"] : size >= 1e6 ? [1e6, "M"] : [1e3, "k"];
  return formatNumber(value / unit, 7) + letter;
}

export function formatDuration(seconds: number) {
  if (seconds < 60) return `${Number(seconds.toPrecision(3))}s`;
  const [large, small, letters] =
    seconds >= 86400 ? [86400, 3600, "dh"] : seconds >= 3600 ? [3600, 60, "hm"] : [60, 1, "ms"];
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)}${letters[0]}${rest ? ` ${rest}${letters[1]}` : ""}`;
}

export function formatSize(bytes: number) {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), 4);
  return `${Number((bytes / 1024 ** power).toPrecision(3))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const formatTime = (seconds: number) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export const counted = (count: number, what: string) =>
  `${count.toLocaleString("en")} ${what}${count === 1 ? "" : "s"}`;

export const shortened = (text: string, most: number) =>
  text.length > most ? `${text.slice(0, most - 1)}…` : text;

export function withoutEscapes(text: string) {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colours start with one.
  return text.replace(/\x1b\[[0-9;?]*[A-Za-z]/g, "");
}
