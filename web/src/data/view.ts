// What is being looked at. It lives in the address, so it can be reloaded and bookmarked.
import { Store, useStore } from "./store";

const usual = {
  ids: "",
  tab: "charts",
  find: "",
  where: "",
  at: "",
  mean: "",
  sort: "",
  columns: "",
  ticked: "",
  brush: "",
  colour: "",
  first: "20",
  metric: "",
  smooth: "0.3",
  axis: "step",
  logx: "",
  logy: "",
  clip: "",
  zoom: "",
  goal: "",
  run: "",
  part: "story",
  other: "",
  path: "",
  theme: "",
};

export type View = typeof usual;

const fromAddress = (): View => ({
  ...usual,
  ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))),
});

export const viewStore = new Store(fromAddress());
export const useView = () => useStore(viewStore);

/** The run or group under the pointer, wherever that is. */
export const pointed = new Store("");

/** Going to other submissions or to a run is a step that Back undoes. */
export function change(changes: Partial<View>) {
  const view = { ...viewStore.value, ...changes };
  const unusual = Object.entries(view).filter(([key, value]) => usual[key as keyof View] !== value);
  const isStep = view.ids !== viewStore.value.ids || view.run !== viewStore.value.run;
  viewStore.set(view);
  history[isStep ? "pushState" : "replaceState"](null, "", `#${new URLSearchParams(unusual)}`);
}

export const openRun = (run: string) => change({ run, path: "" });

/** Other runs have other names, so what went by those is dropped. */
export const showOnly = (ids: string) =>
  change({ ...usual, ids, theme: viewStore.value.theme, tab: viewStore.value.tab });

export const wordsOf = (text: string) => text.split(/\s+/).filter(Boolean);

export const toggled = (items: string[], item: string) =>
  items.includes(item) ? items.filter((other) => other !== item) : [...items, item];

/** A part of the view that is JSON. People edit addresses, so it may be anything. */
export function listIn<T>(text: string, isItem: (item: unknown) => boolean): T[] {
  try {
    return JSON.parse(text).filter(isItem);
  } catch {
    return [];
  }
}

addEventListener("popstate", () => viewStore.set(fromAddress()));
