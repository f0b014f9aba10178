// The ways to look at the chosen runs.
import { useView } from "../data/view";
import type { Workspace } from "../data/workspace";
import { ColumnChooser } from "./Columns";
import { CurveCharts } from "./CurveCharts";
import { Differences } from "./Differences";
import { type Choice, Empty, Tabs } from "./parts";
import { RunTable } from "./RunTable";
import { Search, searchedIn } from "./Search";
import { Timeline } from "./Timeline";

export function Views({ workspace }: { workspace: Workspace }) {
  const { runs, shown } = workspace;
  const choices: Choice[] = [
    ["charts", "Charts"],
    ["table", "Table"],
    ["timeline", "Timeline"],
  ];
  if (searchedIn(runs).length && runs.inGroups("metrics").length)
    choices.push(["search", runs.answer.goals.length ? "Search" : "Parameters"]);
  const wanted = useView().tab;
  const tab = choices.some(([one]) => one === wanted) ? wanted : "charts";
  const hasTable = tab !== "timeline";

  return (
    <>
      <div class="tab-row">
        <Tabs name="tab" label="Views" choices={choices} shown={tab} />
        {hasTable && <ColumnChooser table={shown} runs={runs} />}
      </div>
      {!workspace.found.length ? (
        <Empty title="No run matches">Loosen or clear the filters above.</Empty>
      ) : (
        <div class={`view ${tab}`} role="tabpanel">
          {tab === "table" && <Differences runs={runs} />}
          {tab === "search" && <Search workspace={workspace} />}
          {hasTable && <RunTable workspace={workspace} />}
          {tab === "charts" && <CurveCharts workspace={workspace} />}
          {tab === "timeline" && <Timeline workspace={workspace} />}
        </div>
      )}
    </>
  );
}
