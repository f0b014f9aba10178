// Everything from the data reaches the page as text nodes, never as markup.

const report = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const view = { runs: report.runs, chosen: report.runs.length === 1 ? report.runs[0] : null };
const several = report.submissions.length > 1;
const FIRST_ROWS = 100;
const FIRST_FAILURES = 20;
const FIRST_CHARTS = 12;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child !== null && child !== undefined));
  return made;
}

// A metric may be named "constructor".
const own = (object, key) => (Object.hasOwn(object, key) ? object[key] : undefined);
const formatTime = (seconds) => new Date(seconds * 1000).toLocaleString();
const paramsOf = (run, names = report.params) =>
  names.filter((name) => own(run.params, name) !== undefined).map((name) => `${name}=${run.params[name]}`).join(" ");
const stateOf = (state, text = state) => element("span", { className: `state ${state}` }, text);
const namesIn = (group) => [...new Set([...report.metrics, ...report.runs.flatMap((run) => Object.keys(run[group]))])];

function fill(id, children) {
  find(`#${id}`).hidden = !children.length;
  find(`#${id} .content`).replaceChildren(...children);
}

function moreButton(count, what, onclick) {
  return element("button", { className: "more", onclick }, `Show all ${count} ${what}`);
}

function fillSome(id, items, first, what, make, then = () => {}) {
  const showAll = () => fillSome(id, items, Infinity, what, make, then);
  fill(id, [...items.slice(0, first).map(make), ...(items.length > first ? [moreButton(items.length, what, showAll)] : [])]);
  then();
}

// Numbers come first, then text. NaN and what is missing come last in both directions.
function sortKey(value) {
  if ((value ?? "") === "" || value === "NaN") return [2, 0];
  return Number.isNaN(Number(value)) ? [1, value] : [0, Number(value)];
}

function sorted(rows, column, direction) {
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = ([kind, a], [otherKind, b]) =>
    kind - otherKind || direction * (kind === 1 ? collator.compare(a, b) : (a > b) - (a < b));
  return rows.map((row) => [column.isText ? [1, column.value(row)] : sortKey(column.value(row)), row]).sort(([a], [b]) => compare(a, b)).map(([, row]) => row);
}

// A column has a title and a value, and may have a way to show that. A row may stand for a run.
function sortableTable(id, columns, runOf) {
  const order = { column: null, direction: 1, limit: FIRST_ROWS };
  const heading = (column, redraw) => {
    const onclick = () => {
      Object.assign(order, { column, direction: order.column === column ? -order.direction : 1 });
      redraw();
      find(`#${id} th[aria-sort] button`).focus({ preventScroll: true });
    };
    const cell = element("th", { className: column.className ?? "" }, element("button", { onclick }, column.title));
    if (order.column === column) cell.setAttribute("aria-sort", order.direction > 0 ? "ascending" : "descending");
    return cell;
  };
  const cell = (column, row) => {
    const value = column.value(row) ?? "";
    const shown = value === "" ? "" : (column.show ?? formatNumber)(value, row);
    return element("td", { className: column.className ?? "", title: typeof shown === "string" ? shown : "" }, shown);
  };
  const line = (row) => {
    if (!runOf) return element("tr", { className: "plain" }, columns.map((column) => cell(column, row)));
    const onclick = () => choose(runOf(row));
    const onkeydown = (event) => event.key === "Enter" && onclick();
    return element("tr", { run: runOf(row), tabIndex: 0, onclick, onkeydown }, columns.map((column) => cell(column, row)));
  };
  return function show(rows) {
    const redraw = () => show(rows);
    const shown = (order.column ? sorted(rows, order.column, order.direction) : rows).slice(0, order.limit);
    const table = element("table", {},
      element("thead", {}, element("tr", {}, columns.map((column) => heading(column, redraw)))),
      element("tbody", {}, shown.map(line)));
    const showAll = () => {
      order.limit = Infinity;
      redraw();
    };
    fill(id, [table, ...(shown.length < rows.length ? [moreButton(rows.length, "rows", showAll)] : [])]);
    markChosen();
  };
}

const numberColumn = (title, value, show) => ({ title, value, show, className: "number" });

function swatch(run) {
  const made = element("span", { className: "swatch" });
  made.style.background = runColour(run);
  return made;
}

function runColumn(runOf) {
  const show = (_, row) => element("span", {}, swatch(runOf(row)), runOf(row).id);
  return { title: "Run", value: (row) => (several ? runOf(row).id : runOf(row).index), show, isText: several };
}

const filledIn = (columns, rows) => columns.filter((column) => rows.some((row) => (column.value(row) ?? "") !== ""));
const ifVarying = (rows, value) => (rows.some((row) => value(row) !== value(rows[0])) ? value : () => null);
const namedColumns = (group) => report[group].map((name) => ({ title: name, value: (row) => own(row[group] ?? {}, name) }));

// One row for each submission, with the values that its runs have.
function showSubmissions() {
  const runsOf = new Map(report.submissions.map((submission) => [submission, report.runs.filter((run) => run.origin === submission)]));
  const valuesOf = (value) => (submission) => {
    const distinct = [...new Set(runsOf.get(submission).map(value))].filter((one) => (one ?? null) !== null);
    const values = sorted(distinct, { value: (one) => one }, 1);
    return values.length > 6 ? `${values.slice(0, 4).join(", ")} … ${values.at(-1)} (${values.length})` : values.join(", ");
  };
  const differing = ({ title, value }) => ({ title, value: ifVarying(report.submissions, valuesOf(value)), className: "wraps" });
  const show = (id, submission) => element("span", {}, find("#by-submission").checked ? swatch(runsOf.get(submission)[0]) : null, id);
  const columns = [
    { title: "Submission", value: ({ id }) => id, show },
    { title: "Name", value: ({ name }) => name },
    { title: "Submitted", value: ({ submitted }) => submitted, show: formatTime },
    numberColumn("Runs", (submission) => runsOf.get(submission).length),
    { title: "Project", value: ifVarying(report.submissions, ({ project }) => project) },
    ...[...namedColumns("differs"), ...namedColumns("params")].map(differing),
    { title: "Tags", value: ({ tags }) => tags.join(", ") },
    { title: "Note", value: ({ note }) => note, className: "wraps" },
  ];
  sortableTable("submissions", filledIn(columns, report.submissions))(report.submissions);
}

function showMeans() {
  const meanColumn = (name) => numberColumn(name, (group) => own(group.metrics, name), (mean, group) => {
    const { stdev, count } = group.spread[name];
    return formatNumber(mean) + (stdev === null ? "" : ` ± ${formatNumber(Number(stdev.toPrecision(3)))}`) +
      (count < group.counted ? ` (of ${count})` : "");
  });
  const columns = [
    { title: "Name", value: ifVarying(report.means, ({ name }) => name) },
    { title: "Of", value: ifVarying(report.means, ({ runs }) => [...new Set(runs.map((id) => id.replace(/\.\d+$/, "")))].join(", ")) },
    ...namedColumns("differs"),
    ...namedColumns("params"),
    numberColumn("Runs", ({ counted }) => counted, (counted, { runs }) => (counted < runs.length ? `${counted} of ${runs.length}` : String(counted))),
    ...namesIn("metrics").map(meanColumn),
  ];
  find("#means .remark").textContent = `Mean ± standard deviation over ${report.mean_over.join(", ")}.`;
  sortableTable("means", filledIn(columns, report.means))(report.means);
}

function runColumns() {
  return filledIn([
    runColumn((run) => run),
    { title: "Name", value: ifVarying(report.runs, (run) => run.name) },
    { title: "State", value: (run) => run.state, show: (state, run) => stateOf(state, state + (run.stale ? " (stale)" : run.best ? " (best)" : "")) },
    ...namedColumns("differs"),
    ...namedColumns("params"),
    ...namesIn("metrics").map((name) => numberColumn(name, (run) => own(run.metrics, name))),
    numberColumn("Attempts", (run) => run.attempts.length),
    numberColumn("Time", (run) => run.elapsed || null, formatDuration),
    numberColumn("GPU-hours", (run) => run.gpu_hours || null, (hours) => hours.toFixed(2)),
    numberColumn("Productive", (run) => (run.attempts.length > 1 ? run.account.productive_share : null), (share) => `${(100 * share).toFixed(1)}%`),
    { title: "Tags", value: ifVarying(report.runs, (run) => run.tags.join(", ")) },
    { title: "Reason", value: (run) => (run.state === "completed" ? null : run.reason) },
  ], report.runs);
}

function trialColumns() {
  const statistic = (title, key) =>
    numberColumn(title, ({ attempt }) => attempt.trial_stats?.[key]);
  const each = ({ attempt }) => attempt.trials
    .map((trial) => formatNumber(trial.seconds) + (trial.exit_code ? ` (exit ${trial.exit_code})` : "")).join(", ");
  return [
    runColumn(({ run }) => run),
    ...report.params.map((name) => ({ title: name, value: ({ run }) => own(run.params, name) })),
    numberColumn("Attempt", ({ attempt }) => attempt.number),
    statistic("Trials", "count"),
    statistic("Failed", "failed"),
    numberColumn("Score (s)", ({ attempt }) => attempt.trial_stats?.score ?? "none"),
    statistic("Mean", "mean"),
    statistic("Stdev", "stdev"),
    statistic("Min", "min"),
    statistic("Max", "max"),
    { title: "Each", value: each },
    { title: "Timed by", value: ({ attempt }) => [...new Set(attempt.trials.map((trial) => trial.timed_by))].join(", ") },
  ];
}

const paragraph = (text, className = "") => (text ? element("p", { className }, text) : null);
const titleOf = (run) => [`${run.id} ${run.name} ${paramsOf(run)} `, stateOf(run.state)];

function evidenceOf(attempt) {
  const { failure, blocked, last_lines: lines } = attempt ?? {};
  return [
    ...(blocked ?? []).map((entry) => paragraph(`rank ${entry.rank}: ${entry.on}`)),
    paragraph(failure && `rank ${failure.rank} on ${failure.host} failed first`, "quiet"),
    lines?.length ? element("pre", {}, lines.join("\n")) : null,
  ];
}

function failureCard(run) {
  return element("article", { className: run.state },
    element("h3", {}, titleOf(run), run.reason && `: ${run.reason}`),
    evidenceOf(run.attempts.at(-1)),
    paragraph(run.next_step && `try: ${run.next_step}`));
}

function attemptStory(attempt) {
  const hosts = [...new Set(attempt.hosts)].join(", ");
  const ending = attempt.ended ? `; after ${formatDuration(attempt.ended - attempt.started)}` : "";
  return [
    paragraph(`Attempt ${attempt.number} started ${formatTime(attempt.started)} on ${hosts}, as job ${attempt.job_id}` +
      `${ending}${attempt.reason ? `: ${attempt.reason}` : ""}`),
    paragraph(attempt.used.join("; "), "quiet"),
  ];
}

function detailsCard(run) {
  return element("article", {},
    element("h3", {}, titleOf(run)),
    element("pre", {}, run.command),
    paragraph(paramsOf(run, Object.keys(run.params))),
    paragraph(run.note),
    paragraph(run.dir, "quiet"),
    paragraph(run.attempts.length && run.account.summary && `productive: ${run.account.summary}`),
    paragraph(run.attempts.length && run.account.advice && `to gain: ${run.account.advice}`),
    run.attempts.flatMap(attemptStory),
    run.advice.map((advice) => paragraph(`advice: ${advice}`)));
}

function chart(label, draw) {
  const tip = find("#tip");
  const canvas = element("canvas", { role: "img", ariaLabel: label });
  const pointed = (event) => canvas.whatIsAt(event.offsetX, event.offsetY);
  canvas.redraw = () => (canvas.whatIsAt = draw(canvas));
  canvas.onmouseleave = () => (tip.hidden = true);
  canvas.onclick = (event) => choose(pointed(event)?.run ?? view.chosen);
  canvas.onmousemove = (event) => {
    const found = pointed(event);
    tip.hidden = !found;
    if (!found) return;
    tip.textContent = `${found.run.id} ${paramsOf(found.run)}\n${found.text}`;
    tip.style.left = `${Math.min(event.clientX + 14, innerWidth - 360)}px`;
    tip.style.top = `${event.clientY + 14}px`;
  };
  return canvas;
}

function curvesFigure({ name, lines }) {
  const axes = [...new Set(lines.map(({ curve }) => curve.axis ?? "sample"))].join(" or ");
  return element("figure", {},
    element("figcaption", {}, element("b", {}, name), element("span", { className: "quiet" }, ` by ${axes}`)),
    chart(`${name} by ${axes}`, (canvas) => drawCurves(canvas, lines, view.chosen, find("#logarithmic").checked)));
}

function showCurves() {
  const linesOf = (name) => view.runs.map((run) => ({ run, curve: own(run.curves, name) })).filter(({ curve }) => curve);
  const metrics = namesIn("curves").map((name) => ({ name, lines: linesOf(name) })).filter(({ lines }) => lines.length);
  const gone = view.runs.filter((run) => !Object.keys(run.curves).length &&
    report.metrics.some((name) => typeof own(run.metrics, name) === "number")).length;
  fillSome("curves", metrics, FIRST_CHARTS, "metrics", curvesFigure, redrawCharts);
  find("#curves .remark").textContent = gone ? `No curves for ${gone} of the runs: only the last values are on record.` : "";
  if (gone) find("#curves").hidden = false;
}

function redrawCharts() {
  for (const canvas of document.querySelectorAll("canvas")) canvas.redraw();
}

function markChosen() {
  for (const row of document.querySelectorAll("tbody tr")) row.classList.toggle("chosen", row.run === view.chosen);
}

function showChosen() {
  fill("details", view.chosen ? [detailsCard(view.chosen)] : []);
  markChosen();
}

function choose(run) {
  view.chosen = run === view.chosen ? null : run;
  showChosen();
  redrawCharts();
}

// Each word must be found. "lr=0.1" is a whole value, so it does not take lr=0.15.
function matches(run, word) {
  const pairs = Object.entries({ ...run.differs, ...run.params }).map(([name, value]) => `${name}=${value}`.toLowerCase());
  if (word.includes("=")) return pairs.includes(word);
  return run.id === word || (several && `${run.origin.id}.` === word) ||
    [run.name, run.state, run.reason ?? "", ...run.tags, ...pairs].some((text) => text.toLowerCase().includes(word));
}

const showRunTable = sortableTable("runs", runColumns(), (run) => run);
const showTrialTable = sortableTable("trials", trialColumns(), ({ run }) => run);

function showRuns() {
  const words = find("#filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  view.runs = report.runs.filter((run) => words.every((word) => matches(run, word)));
  const trials = view.runs.flatMap((run) => run.attempts.filter((attempt) => attempt.trials?.length).map((attempt) => ({ run, attempt })));
  const failed = view.runs.filter((run) => ["failed", "timeout", "lost", "blocked"].includes(run.state));
  // A search is listed by rank, but its timeline reads better in order.
  const lanes = searchOf(view.runs) ? view.runs.toSorted((a, b) => a.origin.id - b.origin.id || a.index - b.index) : view.runs;
  const drawLanes = (canvas) => drawTimeline(canvas, lanes, view.chosen, report.submitted, report.written);

  find("#matching").textContent = words.length ? `${view.runs.length} of ${report.runs.length} runs` : "Click a heading to sort, or a run to single it out.";
  showRunTable(view.runs);
  showTrialTable(trials);
  find("#trials").hidden = !trials.length;
  fillSome("failures", failed, FIRST_FAILURES, "failures", failureCard);
  fill("timeline", view.runs.length ? [chart("When each run waited and ran", drawLanes)] : []);
  showSearch();
  showCurves();
}

function showHeader() {
  const counts = new Map();
  for (const { state } of report.runs) counts.set(state, (counts.get(state) ?? 0) + 1);
  const hours = report.runs.reduce((sum, run) => sum + run.gpu_hours, 0);
  document.title = find("h1").textContent = several
    ? `Submissions ${report.submissions.map(({ id }) => id).join(", ")}`
    : `Submission ${report.id}: ${report.name}`;
  find("#counts").append(...[...counts].map(([state, count]) => stateOf(state, `${count} ${state}`)),
    hours ? `${hours.toFixed(2)} GPU-hours` : "");
  const shared = (key, prefix = "") => report.submissions.every((one) => one[key] === report[key]) && prefix + report[key];
  const ofOne = several ? [] : [`submitted ${formatTime(report.submitted)}`, report.tags.join(", "), report.note];
  find("#origin").textContent = [shared("project"), shared("code", "code: "), ...ofOne, `as of ${formatTime(report.written)}`]
    .filter(Boolean).join(" · ");
}

function colourRuns() {
  const places = new Map(report.submissions.map((origin, place) => [origin.id, place]));
  report.runs.forEach((run, i) => {
    const place = places.get(Number(String(run.submission).split(":").pop()));
    run.origin = report.submissions[place];
    run.shade = find("#by-submission").checked ? place + 1 : several ? i + 1 : run.index;
  });
  if (several) showSubmissions();
  showRuns();
}

find("#colouring").hidden = !several;
find("#by-submission").checked = several;
find("#by-submission").onchange = colourRuns;
showHeader();
showChosen();
colourRuns();
if (report.means.length) showMeans();
find("#filter").oninput = showRuns;
find("#logarithmic").onchange = redrawCharts;
addEventListener("resize", redrawCharts);
matchMedia("(prefers-color-scheme: dark)").onchange = redrawCharts;
