// The charts of a search. They take the runs that have the objective of the first run with one.

const SEARCH_HINT = "● completed   ○ stopped, running or failed, at its last value";

function searchOf(runs) {
  const first = runs.find((run) => run.minimize ?? run.maximize);
  if (!first) return null;
  const goal = first.minimize ? "minimize" : "maximize";
  const metric = first[goal];
  const sign = goal === "minimize" ? 1 : -1;
  const members = runs.filter((run) => run[goal] === metric);
  const points = members
    .map((run) => ({ run, value: own(run.metrics, metric), isWhole: run.state === "completed" }))
    .filter(({ value }) => typeof value === "number")
    .sort((a, b) => b.isWhole - a.isWhole || sign * (a.value - b.value));
  points.forEach((point, rank) => (point.merit = 1 - rank / Math.max(points.length - 1, 1)));
  return { metric, sign, members, points };
}

// Logarithmic where a linear axis would crowd most values into one end.
function numberAxis(values, from, to) {
  const [low, high] = extent([values]);
  const crowded = values.filter((value) => value < low + (high - low) / 8).length >= values.length / 2;
  if (low > 0 && high / low > 30 && crowded) {
    const margin = (high / low) ** 0.04;
    return { ...logScale([low / margin, high * margin], from, to), label: formatNumber };
  }
  const margin = (high - low) / 25;
  const scale = linearScale([low - margin, high + margin], from, to);
  return { ...scale, ticks: scale.ticks.filter((tick) => !values.every(Number.isInteger) || Number.isInteger(tick)), label: formatNumber };
}

// `at` places a parameter's text.
function parameterAxis(texts, from, to) {
  if (texts.every((text) => text.trim() && Number.isFinite(Number(text)))) {
    const axis = numberAxis(texts.map(Number), from, to);
    return { ...axis, at: (text) => axis.place(Number(text)) };
  }
  const names = [...new Set(texts)].sort(new Intl.Collator(undefined, { numeric: true }).compare);
  const { place } = linearScale([-0.5, names.length - 0.5], from, to);
  const ticks = names.map((_, i) => i).filter((i) => i % Math.ceil(names.length / 10) === 0);
  const label = (i) => (names[i].length > 14 ? `…${names[i].slice(-13)}` : names[i]);
  return { place, ticks, label, at: (text) => place(names.indexOf(text)), isChoice: true };
}

const meritColour = ({ merit }) => `hsl(${210 + 160 * merit ** 3} ${30 + 55 * merit}% ${62 - 12 * merit}%)`;
const pointText = (search, { run, value }) => `${search.metric} ${formatNumber(value)}, ${run.state}`;
// The worst are drawn first, and the chosen one last.
const inLayers = (points) => points.toReversed().sort((a, b) => (a.run === view.chosen) - (b.run === view.chosen));

function nearestMark(marks, left, top) {
  const distance = (mark) => Math.hypot(mark.left - left, mark.top - top);
  const nearest = marks.reduce((best, mark) => (!best || distance(mark) < distance(best) ? mark : best), null);
  return nearest && distance(nearest) < 20 ? nearest : null;
}

function drawPoints(pen, search, points, leftOf, y) {
  const marks = inLayers(points).map((point) => {
    const mark = { run: point.run, left: leftOf(point), top: y.place(point.value), text: pointText(search, point) };
    pen.strokeStyle = point.run === view.chosen || point.run.best ? tone("ink") : meritColour(point);
    pen.fillStyle = point.isWhole ? meritColour(point) : "transparent";
    pen.lineWidth = 1.25;
    drawDot(pen, mark.left, mark.top, point.run === view.chosen ? 6 : point.run.best ? 4.5 : 2.75);
    return mark;
  });
  return (left, top) => nearestMark(marks, left, top);
}

function searchFrame(canvas, search) {
  const { pen, width, height } = penFor(canvas);
  const box = { left: 60, right: width - 20, top: 10, bottom: height - 26 };
  return { pen, box, y: numberAxis(search.points.map(({ value }) => value), box.bottom, box.top) };
}

function drawProgress(canvas, search) {
  const { pen, box, y } = searchFrame(canvas, search);
  const timeOf = ({ run }) => Math.max((run.attempts.at(-1)?.ended ?? (run.attempts.length ? report.written : 0)) - report.submitted, 0);
  const length = search.points.reduce((most, point) => Math.max(most, timeOf(point)), 0.01) * 1.02;
  const x = linearScale([0, length], box.left, box.right);
  let best = null;

  x.ticks = multiples(0, length, timeStep(length / 5));
  drawGrid(pen, box, x, y, formatDuration);
  pen.beginPath();
  for (const point of search.points.filter(({ isWhole }) => isWhole).sort((a, b) => timeOf(a) - timeOf(b))) {
    if (best !== null && search.sign * (point.value - best) >= 0) continue;
    if (best !== null) pen.lineTo(x.place(timeOf(point)), y.place(best));
    pen.lineTo(x.place(timeOf(point)), y.place((best = point.value)));
  }
  if (best !== null) pen.lineTo(box.right, y.place(best));
  Object.assign(pen, { strokeStyle: tone("ink"), lineWidth: 1.5 }).stroke();
  return drawPoints(pen, search, search.points, (point) => x.place(timeOf(point)), y);
}

function drawAgainst(canvas, search, name) {
  const { pen, box, y } = searchFrame(canvas, search);
  const points = search.points.filter(({ run }) => own(run.params, name) !== undefined);
  const x = parameterAxis(points.map(({ run }) => run.params[name]), box.left, box.right);
  // The runs of one choice would hide each other.
  const spread = x.isChoice ? Math.min((x.place(1) - x.place(0)) * 0.6, 60) : 0;

  drawGrid(pen, box, x, y, x.label);
  return drawPoints(pen, search, points, ({ run }) => x.at(run.params[name]) + spread * (((run.index * 0.618) % 1) - 0.5), y);
}

function drawParallel(canvas, search, names) {
  const { pen, width, height } = penFor(canvas);
  const [top, bottom] = [26, height - 12];
  const lefts = [...names, search.metric].map((_, i) => 70 + (i * (width - 120)) / names.length);
  const textsOf = (name) => search.points.map(({ run }) => own(run.params, name) ?? "");
  const axes = names.map((name) => parameterAxis(textsOf(name), bottom, top));
  const objective = numberAxis(search.points.map(({ value }) => value), bottom, top);
  const hasChosen = search.points.some(({ run }) => run === view.chosen);

  const lines = inLayers(search.points).map((point) => {
    const tops = [...axes.map((axis, i) => axis.at(own(point.run.params, names[i]) ?? "")), objective.place(point.value)];
    const standsOut = hasChosen ? point.run === view.chosen : point.run.best;
    pen.strokeStyle = standsOut ? tone("ink") : meritColour(point);
    pen.globalAlpha = standsOut ? 1 : Math.min(0.15 + 5 / search.points.length + 0.6 * point.merit ** 3, 1);
    pen.lineWidth = standsOut ? 2.5 : 1;
    pen.beginPath();
    tops.forEach((at, i) => pen.lineTo(lefts[i], at));
    pen.stroke();
    return { point, tops };
  });
  Object.assign(pen, { globalAlpha: 1, lineWidth: 3, strokeStyle: tone("paper"), fillStyle: tone("ink") });
  [...axes, objective].forEach((axis, i) => {
    pen.fillRect(Math.round(lefts[i]), top, 1, bottom - top);
    pen.textAlign = "center";
    pen.fillText(names[i] ?? search.metric, lefts[i], 14, Math.min(lefts[1] - lefts[0] - 6, 100));
    pen.textAlign = "right";
    for (const tick of axis.ticks) {
      for (const write of ["strokeText", "fillText"]) pen[write](axis.label(tick), lefts[i] - 5, axis.place(tick) + 4, 64);
    }
  });
  return (left, at) => {
    const i = Math.min(Math.max(lefts.findLastIndex((one) => one <= left), 0), names.length - 1);
    const share = Math.min(Math.max((left - lefts[i]) / (lefts[i + 1] - lefts[i]), 0), 1);
    const marks = lines.map(({ point, tops }) => (
      { run: point.run, left, top: tops[i] + share * (tops[i + 1] - tops[i]), text: pointText(search, point) }));
    return nearestMark(marks, left, at);
  };
}

const stoppedAt = (run) => (run.state === "stopped" ? run.attempts.at(-1)?.stopped_at : null) ?? null;

function drawStops(canvas, search, lines) {
  const { pen, width, height } = penFor(canvas);
  const box = { left: 60, right: width - 20, top: 22, bottom: height - 26 };
  const x = numberAxis(lines.flatMap(({ curve }) => curve.x), box.left, box.right);
  const y = numberAxis(lines.flatMap(({ curve }) => curve.y), box.bottom, box.top);
  const rungs = new Map();

  drawGrid(pen, box, x, y, formatNumber);
  for (const { run, curve } of inLayers(lines)) {
    const rung = stoppedAt(run);
    pen.strokeStyle = tone(run === view.chosen ? "ink" : run.state === "completed" ? "completed" : "cancelled");
    pen.globalAlpha = run === view.chosen ? 1 : 0.55;
    pen.lineWidth = run === view.chosen || run.best ? 2.5 : 1;
    drawCurve(pen, curve, x, y, false);
    if (rung === null) continue;
    rungs.set(rung, (rungs.get(rung) ?? 0) + 1);
    const judged = curve.y[curve.x.findIndex((step) => step >= rung)];
    Object.assign(pen, { globalAlpha: 1, lineWidth: 1.25, strokeStyle: tone("failed") });
    drawCross(pen, x.place(rung), judged === undefined ? box.top : y.place(judged));
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: tone("failed"), textAlign: "center" });
  for (const [rung, count] of rungs) pen.fillText(`${count} at ${rung}`, x.place(rung), 12);
  return (left, top) => nearestPoint(lines, x, y, left, top);
}

function searchFigure(title, remark, draw, className = "") {
  return element("figure", { className },
    element("figcaption", {}, element("b", {}, title), element("span", { className: "quiet" }, ` ${remark}`)),
    chart(`${title} ${remark}`, draw));
}

function showSearch() {
  const search = searchOf(view.runs);
  if (!search?.points.length) return fill("search", []);
  const { metric, members, points } = search;
  const valuesOf = (name) => new Set(points.map(({ run }) => own(run.params, name)));
  const names = report.params.filter((name) => valuesOf(name).size > 1);
  const lines = members.map((run) => ({ run, curve: own(run.curves, metric) })).filter(({ curve }) => curve);
  const best = points[0].isWhole ? points[0] : null;

  find("#search .best").textContent = best
    ? `The ${search.sign > 0 ? "lowest" : "highest"} ${metric}${members.length < view.runs.length ? " of the runs that are ranked by it" : ""} is ${formatNumber(best.value)}, in run ${best.run.id} ${paramsOf(best.run, names)}`
    : `No run has completed with a value of ${metric}.`;
  find("#search .remark").textContent = SEARCH_HINT;
  fill("search", [
    searchFigure("Best value", "over time", (canvas) => drawProgress(canvas, search), "broad"),
    lines.some(({ run }) => stoppedAt(run) !== null) &&
      searchFigure("Early stops", `✕ on ${metric} by ${lines[0].curve.axis ?? "sample"}`, (canvas) => drawStops(canvas, search, lines), "broad"),
    names.length > 0 && searchFigure("Parallel coordinates", "from the worst runs in blue to the best in red", (canvas) => drawParallel(canvas, search, names), "broad"),
    ...names.map((name) => searchFigure(metric, `by ${name}`, (canvas) => drawAgainst(canvas, search, name))),
  ].filter(Boolean));
}
