// When each run waited and ran, what went wrong, and timed trials.
import { useEffect, useState } from "preact/hooks";
import { type Axis, labelOf, shareOf, ticksOf } from "../chart/axis";
import { useAnswers } from "../data/answers";
import { report } from "../data/report";
import { compareTexts, isLive, type Table, wentWrong } from "../data/table";
import type { Run } from "../data/types";
import { openRun } from "../data/view";
import { aboutListed, type Workspace } from "../data/workspace";
import { counted, formatDuration, formatTime, formatValue } from "../format";
import { Verdict } from "../run/Story";
import { Awaited, Button, Grid, State } from "./parts";

const STEP = 100;
const FIRST_FAILURES = 20;
const STATISTICS = ["count", "failed", "score", "mean", "stdev", "min", "max"];

function spansOf(run: Run, now: number) {
  const spans = run.attempts.flatMap(({ number, queued, started, ended, usage }, i) => {
    const isLast = i === run.attempts.length - 1 && run.state !== "pending";
    const end =
      ended ?? (isLast && run.state === "running" ? now : started + (usage?.seconds ?? 0));
    return [
      { kind: "pending", from: queued, to: started, what: "waited" },
      { kind: isLast ? run.state : "continued", from: started, to: end, what: `attempt ${number}` },
    ];
  });
  return run.queued
    ? [...spans, { kind: "pending", from: run.queued, to: now, what: "waiting" }]
    : spans;
}

function useNow(isTicking: boolean) {
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTicks((ticks) => ticks + 1), 5000) : 0;
    return () => clearInterval(timer);
  }, [isTicking]);
  return report?.written ?? Date.now() / 1000;
}

function Lanes({ details, runs }: { details: Run[]; runs: Table }) {
  const now = useNow(!report && details.some(({ state }) => isLive(state)));
  const lanes = details.map((run) => ({ id: run.id, spans: spansOf(run, now) }));
  const all = lanes.flatMap(({ spans }) => spans);
  const start = all.reduce((first, { from }) => Math.min(first, from), now);
  const length = all.reduce((most, { to }) => Math.max(most, to - start), 0.01);
  const axis: Axis = { title: "time", range: [0, length], kind: "seconds" };
  const percent = (seconds: number) => `${100 * shareOf(axis, seconds)}%`;
  return (
    <figure id="timeline" class="card">
      <figcaption>
        <span>
          <b>Timeline</b> <span class="quiet">from {formatTime(start)}</span>
        </span>
        <State state="pending" text="waiting" />
        <State state="continued" text="ran, then continued" />
      </figcaption>
      <div class="lane ruler quiet">
        <span />
        <span class="track">
          {ticksOf(axis, 7).map((tick) => (
            <span key={tick} style={{ left: percent(tick) }}>
              {labelOf(axis, tick)}
            </span>
          ))}
        </span>
      </div>
      {lanes.map(({ id, spans }) => (
        <Button key={id} class="lane" onClick={() => openRun(id)}>
          <span>
            {id} <span class="quiet">{runs.describe(runs.rowOf(id))}</span>
          </span>
          <span class="track">
            {spans.map(({ kind, from, to, what }) => (
              <i
                class={kind}
                title={`${what}: ${formatDuration(Math.max(to - from, 0))}`}
                style={{ left: percent(from - start), width: percent(Math.max(to - from, 0)) }}
              />
            ))}
          </span>
        </Button>
      ))}
    </figure>
  );
}

function Trials({ details, runs }: { details: Run[]; runs: Table }) {
  const rows = details.flatMap(({ id, attempts }) =>
    attempts.flatMap(({ number, trials, trial_stats: stats }) => {
      if (!trials?.length) return [];
      const each = trials.map(
        ({ seconds, exit_code: code }) => formatValue(seconds) + (code ? ` (exit ${code})` : ""),
      );
      const figures = STATISTICS.map((key) => formatValue(stats?.[key] ?? null));
      const clocks = [...new Set(trials.map((trial) => trial.timed_by))];
      return [
        [id, runs.describe(runs.rowOf(id)), number, ...figures, each.join(", "), clocks.join(", ")],
      ];
    }),
  );
  return rows.length ? (
    <section id="trials">
      <h2>Trials, in seconds</h2>
      <Grid
        heads={["run", "parameters", "attempt", ...STATISTICS, "each", "timed by"]}
        rows={rows}
      />
    </section>
  ) : null;
}

function useDetails(runs: Table, rows: number[]) {
  const replies = useAnswers<Run>(rows.map((row) => aboutListed("run", runs, runs.ids[row])));
  return { details: replies.flatMap(({ answer }) => answer ?? []), first: replies[0] };
}

export function Timeline({ workspace: { runs, order } }: { workspace: Workspace }) {
  const [more, setMore] = useState(0);
  const failed = order.filter((row) => wentWrong(runs.cell("state", row)));
  const { details, first } = useDetails(runs, order.slice(0, STEP + more));
  const failures = useDetails(runs, failed.slice(0, FIRST_FAILURES + more)).details;
  const isCut = order.length > STEP + more || failed.length > FIRST_FAILURES + more;

  details.sort((a, b) => compareTexts(a.id, b.id));
  return (
    <>
      {details.length ? (
        <Lanes details={details} runs={runs} />
      ) : (
        first && <Awaited reply={first} />
      )}
      <Trials details={details} runs={runs} />
      {failed.length > 0 && (
        <section id="failures">
          <h2>{counted(failed.length, "failure")}</h2>
          {failures.map((run) => (
            <article key={run.id} class="card">
              <h3>
                <Button class="link" onClick={() => openRun(run.id)}>
                  {run.id}
                </Button>{" "}
                {run.name} <span class="quiet">{runs.describe(runs.rowOf(run.id))}</span>
              </h3>
              <Verdict run={run} />
            </article>
          ))}
        </section>
      )}
      {isCut && more < 20 * STEP && (
        <Button onClick={() => setMore(more + STEP)}>Show more runs</Button>
      )}
    </>
  );
}
