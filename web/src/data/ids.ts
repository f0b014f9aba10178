// Ids as they are typed: 42, 42.3, campus:42.1-4,7.

export const hostOf = (id: string) =>
  id.includes(":") ? id.slice(0, id.lastIndexOf(":")) : undefined;
export const submissionOf = (id: string) => id.replace(/\.[\d,-]+$/, "");
export const indexOf = (id: string) => Number(id.match(/\.(\d+)$/)?.[1] ?? 1);

export function groupBy<T, Key>(items: T[], keyOf: (item: T) => Key) {
  const groups = new Map<Key, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** One id for the runs of each submission. */
export const joinIds = (runs: string[]) =>
  [...groupBy(runs, submissionOf)].map(([submission, ids]) => {
    const spans: [number, number][] = [];
    for (const index of ids.map(indexOf).sort((a, b) => a - b)) {
      const last = spans.at(-1);
      if (last?.[1] === index - 1) last[1] = index;
      else spans.push([index, index]);
    }
    return `${submission}.${spans.map(([from, to]) => (from < to ? `${from}-${to}` : from))}`;
  });
