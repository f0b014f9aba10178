// One run, beside the others.
import { useLayoutEffect, useRef } from "preact/hooks";
import { aboutRun, useAnswer } from "../data/answers";
import { report } from "../data/report";
import type { Table } from "../data/table";
import type { Run } from "../data/types";
import { change, useView } from "../data/view";
import { Buttons } from "../views/Actions";
import { Awaited, type Choice, IconButton, Problem, Tabs } from "../views/parts";
import { Comparison } from "./Comparison";
import { Files } from "./Files";
import { Log } from "./Log";
import { Story } from "./Story";

const PARTS: Choice[] = [
  ["story", "Overview"],
  ["log", "Log"],
  ["files", "Files"],
  ["compare", "Compare"],
];

export function RunPanel({ id, runs }: { id: string; runs?: Table }) {
  const reply = useAnswer<Run>(aboutRun("run", id));
  const run = reply.answer;
  const parts = PARTS.filter(([part]) => !report || !["log", "files"].includes(part));
  const wanted = useView().part;
  const part = parts.some(([one]) => one === wanted) ? wanted : "story";
  const panel = useRef<HTMLElement>(null);

  useLayoutEffect(() => {
    const before = document.activeElement as HTMLElement;
    panel.current?.focus();
    return () => before.focus({ preventScroll: true });
  }, []);
  return (
    <aside id="run" ref={panel} tabIndex={-1} aria-label={`Run ${id}`}>
      <header>
        <h2 class="heading">
          <span class="quiet">{id}</span> {run?.name}
        </h2>
        {run && !report && <Buttons runs={[[id, run.state]]} whole={[id]} />}
        <IconButton icon="close" label="Close" onClick={() => change({ run: "" })} />
      </header>
      <div class="tab-row">
        <Tabs name="part" label="Parts of the run" choices={parts} shown={part} />
      </div>
      <div class={`part ${part}`} role="tabpanel">
        {run ? reply.trouble && <Problem>{reply.trouble}</Problem> : <Awaited reply={reply} />}
        {run && part === "story" && <Story run={run} />}
        {run && part === "log" && <Log id={id} />}
        {run && part === "files" && <Files id={id} />}
        {run && part === "compare" && <Comparison run={run} runs={runs} />}
      </div>
    </aside>
  );
}
