// What narrows and groups the runs, in every view. Conditions and means are computed by stint.
import { report } from "../data/report";
import { change, useView } from "../data/view";
import type { Workspace } from "../data/workspace";
import { counted } from "../format";
import { Button, type Choice, Field, Select } from "./parts";

export function Toolbar({ workspace }: { workspace?: Workspace }) {
  const view = useView();
  const runs = workspace?.runs;
  const settings = runs?.inGroups("differs", "params").filter(({ usual }) => usual) ?? [];
  const metrics = runs?.inGroups("metrics").filter(({ name }) => !name.includes(":")) ?? [];
  const over = report
    ? [report.mean_over.join()].filter(Boolean)
    : settings.map(({ name }) => name);
  const steps = metrics.flatMap(({ name }): Choice[] => [
    [`min:${name}`, `lowest ${name}`],
    [`max:${name}`, `highest ${name}`],
  ]);
  return (
    <div class="controls toolbar">
      <Field name="find" label="Find runs  /" />
      {!report && <Field name="where" label="Where lr<1e-3,state=completed" onEnter />}
      {(over.length > 0 || view.mean) && (
        <Select
          name="mean"
          label="Mean over"
          choices={[["", "nothing"], ...over.map((name): Choice => [name, name])]}
        />
      )}
      {!report && <Select name="at" label="Values at" choices={[["", "the end"], ...steps]} />}
      {view.brush && <Button onClick={() => change({ brush: "" })}>Clear the ranges</Button>}
      {view.ticked && <Button onClick={() => change({ ticked: "" })}>Clear the ticks</Button>}
      {workspace && workspace.order.length < workspace.runs.ids.length && (
        <span id="matching" class="quiet">
          {workspace.order.length} of {counted(workspace.runs.ids.length, "run")}
        </span>
      )}
    </div>
  );
}
