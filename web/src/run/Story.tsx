// What `stint show` tells of a run: how it stands and why, what it was given, and each attempt.
import { isLive, wentWrong } from "../data/table";
import type { Attempt, Run, Usage } from "../data/types";
import {
  formatDuration,
  formatNumber,
  formatSize,
  formatTime,
  formatValue,
  withoutEscapes,
} from "../format";
import { State } from "../views/parts";

export function Verdict({ run }: { run: Run }) {
  const last = wentWrong(run.state) ? run.attempts.at(-1) : undefined;
  return (
    <div class={`verdict ${run.state}`}>
      <p>
        <State state={run.state} /> {run.reason}
      </p>
      {run.expected_start && <p>It may start {formatTime(run.expected_start)}.</p>}
      {last?.blocked?.map(({ rank, on }) => (
        <p key={rank}>{`rank ${rank}: ${on}`}</p>
      ))}
      {last?.failure && (
        <p class="quiet">{`rank ${last.failure.rank} on ${last.failure.host} failed first`}</p>
      )}
      {last?.last_lines?.length ? <pre>{withoutEscapes(last.last_lines.join("\n"))}</pre> : null}
      {[...run.advice, ...(run.metric_notes ?? [])].map((advice) => (
        <p key={advice}>{advice}</p>
      ))}
      {run.next_step && (
        <p>
          Try <code>{run.next_step}</code>
        </p>
      )}
    </div>
  );
}

function Facts({ title, facts }: { title: string; facts: [string, unknown][] }) {
  const filled = facts.filter(([, value]) => (value ?? "") !== "");
  return filled.length ? (
    <section>
      <h3>{title}</h3>
      <dl>
        {filled.map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{String(value)}</dd>
          </div>
        ))}
      </dl>
    </section>
  ) : null;
}

function Meters({ usage }: { usage: Usage }) {
  const cpus = (usage.cpu_seconds ?? 0) / Math.max(usage.seconds, 0.001);
  type Meter = [string, number | undefined, number | undefined, (value: number) => string];
  const meters: Meter[] = [
    ["CPUs, mean", cpus, usage.cpus, (value) => formatNumber(Number(value.toFixed(1)))],
    ["Memory, peak", usage.peak_memory, usage.memory, formatSize],
    ...(usage.gpu_loads ?? []).map(
      (load, i): Meter => [`GPU ${i}, mean`, load, 100, (value) => `${Math.round(value)}%`],
    ),
    ["GPU memory, peak", usage.gpu_peak_memory, usage.gpu_memory, formatSize],
  ];
  return (
    <div class="meters">
      {meters.map(([name, used, given, format]) =>
        used === undefined ? null : (
          <p key={name}>
            <small class="quiet">{name}</small>
            <span>
              <b>{format(used)}</b> {given ? `of ${format(given)}` : ""}
            </span>
            {given ? <progress aria-label={name} value={used} max={given} /> : null}
          </p>
        ),
      )}
    </div>
  );
}

function AttemptStory({ attempt }: { attempt: Attempt }) {
  const { number, started, ended, queued, hosts, job_id: job, reason, usage, notices } = attempt;
  const facts = [
    `${formatTime(started)} on ${[...new Set(hosts)].join(", ")}, as job ${job}`,
    started - queued >= 1 && `waited ${formatDuration(started - queued)}`,
    ended && `ran ${formatDuration(ended - started)}`,
  ];
  return (
    <article class="card">
      <p>
        <b>Attempt {number}</b> {reason}
      </p>
      <p class="quiet">{facts.filter(Boolean).join(" · ")}</p>
      {notices?.map((notice) => (
        <p key={notice}>Warning: {notice}</p>
      ))}
      {usage && <Meters usage={usage} />}
    </article>
  );
}

export function Story({ run }: { run: Run }) {
  const account = run.attempts.length && !isLive(run.state) ? run.account : undefined;
  return (
    <>
      <Verdict run={run} />
      <pre>{run.command}</pre>
      <div class="side-by-side">
        <Facts title="Parameters" facts={Object.entries(run.params)} />
        <Facts
          title="Metrics"
          facts={Object.entries(run.metrics).map(([name, value]) => [name, formatValue(value)])}
        />
      </div>
      {run.attempts.toReversed().map((attempt) => (
        <AttemptStory key={attempt.number} attempt={attempt} />
      ))}
      <Facts
        title="About"
        facts={[
          ["folder", run.dir],
          ["tags", run.tags.join(", ")],
          ["note", run.note],
          ["reuses", run.reuses],
          ["continues", run.continues],
          ["GPU-hours", run.gpu_hours ? run.gpu_hours.toFixed(2) : ""],
          ["productive", account?.summary],
          ["to gain", account?.advice],
        ]}
      />
      <Facts title="Configuration" facts={Object.entries(run.config ?? {})} />
    </>
  );
}
