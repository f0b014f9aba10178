// The whole page: the history, the chosen runs, and one run beside them.
import { useEffect, useState } from "preact/hooks";
import { useMachines } from "../data/history";
import { submissionOf } from "../data/ids";
import { report } from "../data/report";
import { act, serverTrouble } from "../data/server";
import { useStore } from "../data/store";
import { change, useView, wordsOf } from "../data/view";
import { useWorkspace } from "../data/workspace";
import { RunPanel } from "../run/RunPanel";
import { theme } from "../theme";
import { Actions, Outcomes } from "./Actions";
import { Heading } from "./Heading";
import { HistoryList } from "./HistoryList";
import { Awaited, Button, Empty, IconButton, Problem } from "./parts";
import { Toolbar } from "./Toolbar";
import { Views } from "./Views";

const HISTORY_STEP = 50;

function takeKey(event: KeyboardEvent) {
  const isTyping = (event.target as Element).matches("input:not([type=checkbox]), select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape") change({ run: "" });
  if (event.key === "/") {
    event.preventDefault();
    [...document.querySelectorAll<HTMLElement>("[name=find]")].at(-1)?.focus();
  }
  document.querySelectorAll<HTMLElement>("main [role=tab]")[Number(event.key) - 1]?.click();
}

export function App() {
  const view = useView();
  const [count, setCount] = useState(HISTORY_STEP);
  const [isMenuOpen, setMenuOpen] = useState(false);
  const named = wordsOf(view.ids);
  const machines = useMachines(count, named);
  const all = machines?.flatMap(({ submissions }) => submissions) ?? [];
  const latest = all.toSorted((a, b) => b.submitted - a.submitted).slice(0, 1);
  const ids = named.length ? named : (report ? all : latest).map(({ id }) => String(id));
  const { workspace, error, trouble, isEarlier } = useWorkspace(ids, view);
  const lost = useStore(serverTrouble);
  const chosen = ids.map(submissionOf);

  useEffect(() => addEventListener("keydown", takeKey), []);
  useEffect(() => setMenuOpen(false), [view.ids]);

  return (
    <div class={`app${isMenuOpen ? " with-menu" : ""}`}>
      {!report && (
        <HistoryList
          machines={machines}
          ids={ids}
          onMore={() => setCount(count + 4 * HISTORY_STEP)}
        />
      )}
      <main>
        {lost && <Problem>{lost}</Problem>}
        <header>
          {!report && (
            <IconButton icon="menu" label="History" onClick={() => setMenuOpen(!isMenuOpen)} />
          )}
          <Heading
            ids={ids}
            submissions={all.filter(({ id }) => report || chosen.includes(String(id)))}
            runs={workspace?.runs}
          />
          {!report && workspace && !isEarlier && <Actions workspace={workspace} />}
          <IconButton
            icon="theme"
            label="Light or dark"
            onClick={() => change({ theme: theme.value === "dark" ? "light" : "dark" })}
          />
        </header>
        {trouble && (
          <Problem>
            {trouble}. {workspace && "What it said last is shown. "}
            <Button onClick={() => act({ command: "retry" })}>Try now</Button>
          </Problem>
        )}
        {ids.length > 0 && <Toolbar workspace={workspace} />}
        {workspace && error && <Problem>{error}</Problem>}
        {workspace ? (
          <Views workspace={workspace} />
        ) : machines && !ids.length ? (
          <Empty title="Nothing has been submitted yet">
            Runs appear here as they start. Try <code>stint submit -- python train.py</code>
          </Empty>
        ) : (
          !trouble && !lost && <Awaited reply={{ error }} />
        )}
      </main>
      {view.run && <RunPanel key={view.run} id={view.run} runs={workspace?.runs} />}
      <Outcomes />
    </div>
  );
}
