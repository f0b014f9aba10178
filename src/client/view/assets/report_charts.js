"use strict";
// Charts are drawn on canvases, since a thousand runs would be too many elements. Each drawing
// function returns another, which tells what lies at a point.

function formatNumber(value) {
  if (typeof value !== "number") return value ?? "";
  if (Number.isInteger(value) && Math.abs(value) < 1e15) return String(value);
  const rounded = Number(value.toPrecision(6));
  const size = Math.abs(rounded);
  return size < 1e-4 || size >= 1e9 ? rounded.toExponential() : String(rounded);
}

function formatDuration(seconds) {
  if (seconds < 60) return `${Number(seconds.toPrecision(3))}s`;
  const units = [["d", 86400], ["h", 3600], ["m", 60], ["s", 1]];
  const at = units.findIndex(([, length]) => seconds >= length);
  const [[major, long], [minor, short]] = units.slice(at);
  const rest = Math.floor((seconds % long) / short);
  return `${Math.floor(seconds / long)}${major}${rest ? rest + minor : ""}`;
}

function tone(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

function runColour(run) {
  return `hsl(${(73 + run.shade * 137.5) % 360} 65% ${run.shade % 2 ? 42 : 54}%)`;
}

function penFor(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.lineJoin = "bevel";
  return { pen, width, height };
}

function extent(lists, keep = Number.isFinite) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list) {
      if (!keep(value)) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  if (low > high) return [1, 2];
  const margin = low === high ? Math.abs(low) / 10 || 1 : 0;
  return [low - margin, high + margin];
}

function multiples(low, high, step) {
  const first = Math.ceil(low / step);
  const count = Math.min(Math.floor(high / step) - first + 1, 20) || 0;
  return Array.from({ length: count }, (_, i) => Number(((first + i) * step).toPrecision(12)));
}

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least);
}

function linearScale([low, high], from, to) {
  const place = (value) => from + ((value - low) / (high - low)) * (to - from);
  return { place, ticks: multiples(low, high, roundStep((high - low) / 6)) };
}

function logScale([low, high], from, to) {
  const [first, last] = [Math.log10(low), Math.log10(high)];
  const exponents = linearScale([first, last], from, to);
  const powers = multiples(first - 1, last, Math.ceil((last - first) / 6));
  const ticks = last - first < 1
    ? linearScale([low, high], from, to).ticks
    : powers.flatMap((power) => (last - first < 3 ? [1, 2, 5] : [1]).map((n) => n * 10 ** power));
  return {
    place: (value) => exponents.place(Math.log10(value)),
    ticks: ticks.filter((tick) => tick >= low && tick <= high),
  };
}

function drawGrid(pen, box, x, y, formatX) {
  pen.fillStyle = tone("rule");
  for (const tick of x.ticks) pen.fillRect(Math.round(x.place(tick)), box.top, 1, box.bottom - box.top);
  for (const tick of y.ticks) pen.fillRect(box.left, Math.round(y.place(tick)), box.right - box.left, 1);
  pen.fillStyle = tone("quiet");
  pen.textAlign = "center";
  for (const tick of x.ticks) pen.fillText(formatX(tick), x.place(tick), box.bottom + 17);
  pen.textAlign = "right";
  for (const tick of y.ticks) pen.fillText(formatNumber(tick), box.left - 8, y.place(tick) + 4, box.left - 8);
}

function drawDot(pen, left, top, radius) {
  pen.beginPath();
  pen.arc(left, top, radius, 0, 2 * Math.PI);
  pen.fill();
  pen.stroke();
}

// An attempt may start from an earlier checkpoint, so each has a line of its own.
function drawCurve(pen, curve, x, y, marked) {
  curve.attempts.forEach(([number, first], i) => {
    const end = curve.attempts[i + 1]?.[1] ?? curve.x.length;
    const joined = first > 0 && curve.x[first - 1] < curve.x[first];
    pen.beginPath();
    for (let at = first - joined; at < end; at++) pen.lineTo(x.place(curve.x[at]), y.place(curve.y[at]));
    pen.stroke();
    const isMark = marked && number > 1;
    pen.fillStyle = isMark ? tone("paper") : pen.strokeStyle;
    if (isMark || end - first === 1) drawDot(pen, x.place(curve.x[first]), y.place(curve.y[first]), isMark ? 4 : 2);
  });
}

function drawCross(pen, left, top) {
  pen.beginPath();
  for (const side of [-4, 4]) {
    pen.moveTo(left - 4, top + side);
    pen.lineTo(left + 4, top - side);
  }
  pen.stroke();
}

function nearestPoint(lines, x, y, left, top) {
  let best = null;
  for (const { run, curve } of lines) {
    curve.x.forEach((along, at) => {
      const distance = Math.hypot(x.place(along) - left, y.place(curve.y[at]) - top);
      if (distance < (best?.distance ?? 30)) best = { distance, run, curve, at };
    });
  }
  if (!best) return null;
  const { run, curve, at } = best;
  const [attempt] = curve.attempts.filter(([, first]) => first <= at).pop();
  const place = `${curve.axis ?? "sample"} ${formatNumber(curve.x[at])}`;
  return { run, text: `${formatNumber(curve.y[at])} at ${place}, in attempt ${attempt}` };
}

function drawCurves(canvas, lines, chosen, logarithmic) {
  const { pen, width, height } = penFor(canvas);
  const box = { left: 60, right: width - 20, top: 10, bottom: height - 26 };
  const x = linearScale(extent(lines.flatMap(({ curve }) => [curve.x, [curve.diverged_at]])), box.left, box.right);
  const values = lines.map(({ curve }) => curve.y);
  const y = logarithmic
    ? logScale(extent(values, (value) => value > 0), box.bottom, box.top)
    : linearScale(extent(values), box.bottom, box.top);
  const crowded = lines.length > 50;
  const front = lines.filter(({ run }) => run === chosen);

  drawGrid(pen, box, x, y, formatNumber);
  for (const { run, curve } of [...lines.filter(({ run }) => run !== chosen), ...front]) {
    pen.strokeStyle = runColour(run);
    pen.globalAlpha = run === chosen ? 1 : front.length ? 0.15 : crowded ? 0.4 : 0.9;
    pen.lineWidth = run === chosen ? 2.5 : crowded ? 1 : 1.5;
    drawCurve(pen, curve, x, y, !crowded || run === chosen);
    if (curve.diverged_at !== null) drawCross(pen, x.place(curve.diverged_at), box.top);
  }
  return (left, top) => nearestPoint(lines, x, y, left, top);
}

function spansOf(run, now) {
  const spans = run.attempts.flatMap((attempt, i) => {
    const isLast = i === run.attempts.length - 1 && run.state !== "pending";
    const guess = isLast && run.state === "running" ? now : attempt.started + (attempt.usage?.seconds ?? 0);
    const kind = !isLast ? "continued" : ["running", "completed", "cancelled", "stopped"].includes(run.state) ? run.state : "failed";
    const text = `attempt ${attempt.number} (${attempt.reason ?? run.state})`;
    return [
      { from: attempt.queued, to: attempt.started, kind: "waiting", text: "waited" },
      { from: attempt.started, to: attempt.ended ?? guess, kind, text },
    ];
  });
  return run.queued ? [...spans, { from: run.queued, to: now, kind: "waiting", text: "waiting" }] : spans;
}

function timeStep(least) {
  const steps = [1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200, 86400];
  return least < 1 ? roundStep(least) : steps.find((step) => step >= least) ?? 86400 * roundStep(least / 86400);
}

function drawTimeline(canvas, runs, chosen, start, now) {
  const lane = Math.min(20, 500 / runs.length);
  canvas.style.height = `${Math.ceil(lane * runs.length) + 30}px`;
  const { pen, width, height } = penFor(canvas);
  const box = { left: 60, right: width - 20, top: 4, bottom: height - 26 };
  const lanes = runs.map((run) => spansOf(run, now));
  const length = lanes.flat().reduce((most, span) => Math.max(most, span.to - start), 0.01);
  const x = linearScale([0, length], box.left, box.right);
  const tones = new Map(["waiting", "running", "continued", "completed", "cancelled", "failed", "quiet"]
    .map((name) => [name, tone(name)])).set("stopped", tone("cancelled"));

  x.ticks = multiples(0, length, timeStep(length / Math.max(width / 120, 2)));
  drawGrid(pen, box, x, { ticks: [] }, formatDuration);
  lanes.forEach((spans, i) => {
    const top = box.top + i * lane;
    pen.globalAlpha = runs.includes(chosen) && runs[i] !== chosen ? 0.35 : 1;
    for (const { from, to, kind } of spans) {
      const left = x.place(from - start);
      pen.fillStyle = tones.get(kind);
      pen.fillRect(left, top, Math.max(x.place(to - start) - left - 1, kind === "waiting" ? 0 : 2), lane > 4 ? lane * 0.7 : lane);
    }
    pen.fillStyle = tones.get("quiet");
    if (i % Math.ceil(14 / lane) === 0) pen.fillText(runs[i].id, box.left - 8, top + Math.max(lane * 0.55, 7));
  });
  return (left, top) => {
    const i = Math.floor((top - box.top) / lane);
    const span = lanes[i]?.find(({ from, to }) => left >= x.place(from - start) && left <= x.place(to - start) + 2);
    return span && { run: runs[i], text: `${span.text}: ${formatDuration(span.to - span.from)}` };
  };
}
