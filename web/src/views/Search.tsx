// How a metric goes with the parameters, and for a search how far it has come.
import { useMemo } from "preact/hooks";
import { axisOfColumn, rangeOf } from "../chart/axis";
import { Chart } from "../chart/Chart";
import { CurveChart, useSeries } from "../chart/CurveChart";
import { GREY, rampAt } from "../chart/colours";
import { Parallel } from "../chart/Parallel";
import type { Picture, Shape } from "../chart/picture";
import { type Column, compareTexts, isLive, type Table } from "../data/table";
import { openRun, useView } from "../data/view";
import type { Workspace } from "../data/workspace";
import { counted, formatValue } from "../format";
import { Importances } from "./Importances";
import { Button, type Choice, Select } from "./parts";

const MOST_DRAWN = 2000;
const MOST_CURVES = 100;

export const searchedIn = (runs: Table) =>
  runs.inGroups("differs", "params").filter((column) => column.usual && column.varies);

/** The runs that have a value of the metric, and how to draw each. */
function study({ runs, found, order }: Workspace, metric: Column) {
  const goal = runs.answer.goals.find((one) => one.metric === metric.name);
  const ranked = runs
    .sorted(found, (goal?.maximize ? "-" : "") + metric.key)
    .filter((row) => Number.isFinite(metric.numbers[row]));
  const rows = ranked.slice(0, MOST_DRAWN);
  const ranks = new Map(rows.map((row, rank) => [row, 1 - rank / Math.max(rows.length - 1, 1)]));
  const taken = new Set(order);
  const leaders = new Set([...runs.answer.best, ...runs.answer.front]);
  const colourOf = (row: number) => rampAt(ranks.get(row) ?? NaN);
  const dot = (row: number, x: number, y: number): Shape => ({
    kind: runs.cell("state", row) === "completed" ? "dots" : "rings",
    x: [x],
    y: [y],
    colour: taken.has(row) ? colourOf(row) : GREY,
    opacity: taken.has(row) ? 0.9 : 0.2,
    size: leaders.has(row) ? 5.5 : 3.5,
    id: runs.ids[row],
    label: `${runs.ids[row]} ${runs.describe(row)}`,
  });
  return { runs, metric, goal, rows, isCut: ranked.length > rows.length, taken, colourOf, dot };
}

type Study = ReturnType<typeof study>;

function against({ rows, metric, dot }: Study, column: Column): Picture {
  const [x, y] = [axisOfColumn(column, rows), axisOfColumn(metric, rows)];
  // The runs of one choice would hide each other.
  const shift = (row: number) => (x.axis.names ? (((row * 0.618) % 1) - 0.5) * 0.4 : 0);
  const shapes = rows.toReversed().map((row) => dot(row, x.at(row) + shift(row), y.at(row)));
  return { x: x.axis, y: y.axis, shapes };
}

/** One goal against another. With only two, a line joins the runs that no other beats. */
function front(seen: Study, other: Column): Picture {
  const { runs, metric } = seen;
  const picture = against(seen, other);
  const rows = runs.answer.goals.length === 2 ? runs.sorted(runs.answer.front, other.key) : [];
  const [x, y] = [other, metric].map(({ numbers }) => rows.map((row) => numbers[row]));
  return { ...picture, shapes: [{ kind: "line", x, y, colour: GREY }, ...picture.shapes] };
}

function progress({ runs, rows, metric, goal, dot }: Study): Picture {
  const inTurn = runs.ids
    .map((_, row) => row)
    .sort((a, b) => compareTexts(runs.ids[a], runs.ids[b]));
  const drawn = new Set(rows);
  const best: Shape = { kind: "steps", x: [], y: [], colour: GREY };
  const dots = inTurn.flatMap((row, i) => {
    if (!drawn.has(row)) return [];
    const value = metric.numbers[row];
    if (runs.cell("state", row) === "completed") {
      best.x.push(i + 1);
      best.y.push(Math[goal?.maximize ? "max" : "min"](value, best.y.at(-1) ?? value));
    }
    return [dot(row, i + 1, value)];
  });
  return {
    x: { title: "run", range: rangeOf([1, inTurn.length], false, 0.02), kind: "whole" },
    y: axisOfColumn(metric, rows).axis,
    shapes: [best, ...dots],
  };
}

function Stops({ study: { runs, metric, rows, taken, colourOf } }: { study: Study }) {
  const drawn = rows.filter((row) => taken.has(row)).slice(0, MOST_CURVES);
  const { charts } = useSeries({ runs, shown: runs }, drawn, colourOf);
  const chart = charts.find(({ name }) => name === metric.name.replace(/^(\w+:)+/, ""));
  return chart ? <CurveChart chart={chart} title="Early stops" /> : null;
}

function Standing({ runs, metric }: { runs: Table; metric: Column }) {
  const [best] = runs.answer.best;
  const ended = runs.column("state")?.cells.filter((state) => !isLive(state)).length ?? 0;
  return (
    <p class="standing">
      {ended} of {counted(runs.ids.length, "run")} have ended.{" "}
      {runs.answer.front.length > 0 &&
        `No other beats the ${runs.answer.front.length} on the front.`}
      {best !== undefined && (
        <>
          The best is{" "}
          <Button class="link" onClick={() => openRun(runs.ids[best])}>
            {runs.ids[best]}
          </Button>
          , with {metric.name} <b>{formatValue(metric.cells[best])}</b> at {runs.describe(best)}
        </>
      )}
    </p>
  );
}

export function Search({ workspace }: { workspace: Workspace }) {
  const { runs } = workspace;
  const metrics = runs.inGroups("metrics");
  const usual = runs.column(`metrics.${runs.answer.goals[0]?.metric}`) ?? metrics[0];
  const metric = runs.column(useView().goal) ?? usual;
  const { seen, params, pictures, soFar, goals, fronts } = useMemo(() => {
    const seen = study(workspace, metric);
    const params = searchedIn(runs);
    const pictures = params.map((column) => against(seen, column));
    const goals = metrics.filter(
      (one) => one !== metric && runs.answer.goals.some((goal) => goal.metric === one.name),
    );
    const fronts = seen.goal ? goals.map((other) => front(seen, other)) : [];
    return { seen, params, pictures, soFar: seen.goal && progress(seen), goals, fronts };
  }, [workspace.order, metric]);
  const choices = metrics.map((one): Choice => [one === usual ? "" : one.key, one.name]);

  return (
    <section id="search">
      <div class="controls">
        <Select name="goal" label="Metric" choices={choices} />
        <Standing runs={runs} metric={usual} />
      </div>
      <Parallel {...seen} columns={[...params, ...goals, metric]} />
      <p class="legend quiet">
        {seen.isCut && (
          <span>
            Only the first {MOST_DRAWN} by {metric.name} are drawn.
          </span>
        )}
        <span class="key">● completed · ○ stopped, running or failed, at its last value</span>
      </p>
      <div class="charts-grid">
        {fronts.map((picture) => (
          <Chart key={picture.x.title} title="Front" picture={picture} />
        ))}
        {soFar && <Chart title="Best so far" picture={soFar} />}
        {soFar && <Importances ids={workspace.ids} />}
        {runs.column("state")?.cells.includes("stopped") && <Stops study={seen} />}
        {pictures.map((picture, i) => (
          <Chart key={params[i].key} picture={picture} />
        ))}
      </div>
    </section>
  );
}
