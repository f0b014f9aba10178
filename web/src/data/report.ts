// A report has its data inside, and answers from that.
import type { Question, Reply, Report } from "./types";

const text = document.getElementById("data")?.textContent;

/** Undefined on a live page. */
export const report: Report | undefined = text ? JSON.parse(text) : undefined;

const runs = new Map(report?.runs.map((run) => [run.id, run]));

export function answerFromReport(data: Report, question: Question): Reply<unknown> {
  if (question.what === "table")
    return { answer: question.options?.["mean-over"] ? data.means : data.table };
  if (question.what === "importance") return { answer: data.importance };
  const run = runs.get(question.id ?? "");
  if (!run) return { error: `This report has only the row of run ${question.id}.` };
  return { answer: question.what === "curves" ? run.curves : run };
}
