// A chart for each metric of the runs that are drawn.
import { useState } from "preact/hooks";
import { CurveChart, useSeries } from "../chart/CurveChart";
import { report } from "../data/report";
import { isLive } from "../data/table";
import { change, useView } from "../data/view";
import type { Workspace } from "../data/workspace";
import { counted } from "../format";
import { Awaited, Button, type Choice, Empty, Field, Select, Swatch, Toggle } from "./parts";

const FIRST_CHARTS = 12;
const same = (...texts: string[]) => texts.map((text): Choice => [text, text]);

function Controls({ workspace: { shown, rows, ticked } }: { workspace: Workspace }) {
  const view = useView();
  const columns = shown.columns.filter(({ usual, group }) => usual || group === "asked");
  return (
    <div class="controls">
      <Field name="metric" label="Find metrics" />
      <label>
        Smooth
        <input
          type="range"
          name="smooth"
          max="1"
          step="0.05"
          value={view.smooth}
          onInput={(event) => change({ smooth: event.currentTarget.value })}
        />
      </label>
      {!report && <Select name="axis" label="Along" choices={same("step", "epoch", "time")} />}
      <Select
        name="colour"
        label="Colour"
        choices={[
          ["", "run"],
          ...same("submission"),
          ...columns.map(({ key, name }): Choice => [key, name]),
        ]}
      />
      {rows.length > 10 && !ticked.length && (
        <Select name="first" label="First" choices={same("5", "10", "20", "50", "100", "300")} />
      )}
      <span class="joined">
        <Toggle name="logx" label="log x" />
        <Toggle name="logy" label="log y" />
        <Toggle name="clip" label="no outliers" />
      </span>
      {view.zoom && <Button onClick={() => change({ zoom: "" })}>Zoom out</Button>}
    </div>
  );
}

export function CurveCharts({ workspace }: { workspace: Workspace }) {
  const { shown, rows, drawn, runs, colouring } = workspace;
  const view = useView();
  const [showsAll, setShowsAll] = useState(false);
  const { charts, awaited, without, problem } = useSeries(workspace, drawn, colouring.of);
  const telling = shown.inGroups("metrics").map(({ name }) => name);
  const rank = (name: string) => (telling.includes(name) ? telling.indexOf(name) : telling.length);
  const wanted = charts
    .filter(({ name }) => name.toLowerCase().includes(view.metric.toLowerCase()))
    .sort((a, b) => rank(a.name) - rank(b.name));
  const gone = without.filter((id) => {
    const row = runs.rowOf(id);
    const hasValue = runs.inGroups("metrics").some(({ numbers }) => !Number.isNaN(numbers[row]));
    return hasValue && !isLive(runs.cell("state", row));
  });
  const remarks = [
    drawn.length < rows.length &&
      `${drawn.length} of ${rows.length} rows are drawn; tick to choose.`,
    awaited > 0 && `Reading ${counted(awaited, "run")}…`,
    gone.length > 0 &&
      `No curves for ${counted(gone.length, "run")}: only last values are on record.`,
    problem,
  ];

  return (
    <section id="curves" aria-busy={awaited > 0}>
      <Controls workspace={workspace} />
      <p class="legend quiet">
        {colouring.legend.map(([label, colour]) => (
          <span>
            <Swatch colour={colour} />
            {label || "(none)"}
          </span>
        ))}
        <span>{remarks.filter(Boolean).join(" ")}</span>
        <span class="key">Drag to zoom · ○ a later attempt · ✕ NaN · ■ stopped early</span>
      </p>
      <div class="charts-grid">
        {wanted.slice(0, showsAll ? undefined : FIRST_CHARTS).map((chart) => (
          <CurveChart key={`${chart.name}\n${chart.axis}`} chart={chart} />
        ))}
      </div>
      {wanted.length > FIRST_CHARTS && !showsAll && (
        <Button onClick={() => setShowsAll(true)}>Show all {wanted.length} charts</Button>
      )}
      {!wanted.length &&
        (awaited ? (
          <Awaited reply={{}} />
        ) : (
          <Empty title={charts.length ? "No metric has such a name" : "No curves yet"}>
            stint reads TensorBoard's files, CSV logs and more as they are written, and JSON lines
            in <code>$STINT_METRICS_FILE</code>.
          </Empty>
        ))}
    </section>
  );
}
