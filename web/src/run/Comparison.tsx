// A run against another: what it was given and what it got, and then `stint diff` of the two.
import { useEffect, useState } from "preact/hooks";
import { aboutRun, useAnswer } from "../data/answers";
import { report } from "../data/report";
import { act, type Outcome } from "../data/server";
import type { Table } from "../data/table";
import type { Run } from "../data/types";
import { useView } from "../data/view";
import { formatValue } from "../format";
import { Awaited, Empty, Field, Grid } from "../views/parts";

function differences(runs: Run[]) {
  return (["params", "config", "metrics"] as const).flatMap((group) => {
    const maps = runs.map((run) => new Map(Object.entries(run[group] ?? {})));
    const names = [...new Set(maps.flatMap((map) => [...map.keys()]))];
    const show = group === "metrics" ? formatValue : String;
    return names
      .filter((name) => maps[0].get(name) !== maps[1].get(name))
      .map((name) => [`${group}.${name}`, ...maps.map((map) => show(map.get(name) ?? "–"))]);
  });
}

function CodeDifference({ ids }: { ids: string[] }) {
  const [outcome, setOutcome] = useState<Outcome>();
  useEffect(() => void act({ command: "diff", ids }).then(setOutcome), []);
  if (!outcome || outcome.status) return <Awaited reply={{ error: outcome?.text }} />;
  const kindOf = (line: string) => ({ "+": "added", "-": "removed", "@": "quiet" })[line[0]];
  return (
    <pre id="diff">
      {outcome.text.split("\n").map((line) => (
        <span class={kindOf(line)}>{`${line}\n`}</span>
      ))}
    </pre>
  );
}

export function Comparison({ run, runs }: { run: Run; runs?: Table }) {
  const id = useView().other || runs?.ids.find((one) => one !== run.id);
  const reply = useAnswer<Run>(id ? aboutRun("run", id) : undefined);
  const other = reply.answer;
  const rows = other ? differences([other, run]) : [];
  return (
    <>
      <div class="controls">
        Against <Field name="other" label={id ?? "an id, such as 41.2"} onEnter />
      </div>
      {!id && <Empty title="Name a run to compare with" />}
      {id && !other && <Awaited reply={reply} />}
      {other && rows.length > 0 && <Grid heads={["differs in", other.id, run.id]} rows={rows} />}
      {other && !rows.length && <p>Their parameters, configuration and metrics are the same.</p>}
      {other && !report && (
        <section>
          <h3>Code and settings</h3>
          <CodeDifference key={other.id} ids={[other.id, run.id]} />
        </section>
      )}
    </>
  );
}
