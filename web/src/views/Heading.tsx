// Which submissions are shown, and how their runs stand.
import { useEffect, useMemo } from "preact/hooks";
import { groupBy } from "../data/ids";
import { report } from "../data/report";
import type { Table } from "../data/table";
import type { Submission } from "../data/types";
import { formatTime } from "../format";
import { State } from "./parts";

export function Heading(props: { ids: string[]; submissions: Submission[]; runs?: Table }) {
  const { ids, submissions, runs } = props;
  const only = ids.length === 1 ? submissions[0] : undefined;
  const title =
    ids.length > 1 ? `Submissions ${ids.join(", ")}` : (only?.name ?? ids[0] ?? "stint");
  const states = useMemo(() => [...groupBy(runs?.column("state")?.cells ?? [], String)], [runs]);
  const hours = report?.runs.reduce((sum, run) => sum + run.gpu_hours, 0);
  const facts = [
    only && formatTime(only.submitted),
    only && report && `${only.project}, ${report.submissions[0].code}`,
    only?.tags.join(", "),
    only?.note,
    hours && report?.runs.length === report?.table.count && `${hours.toFixed(2)} GPU-hours`,
    report && `as of ${formatTime(report.written)}`,
  ];

  useEffect(() => {
    document.title = only ? `${ids[0]} ${title} · stint` : title;
  }, [title, ids[0]]);
  return (
    <div class="heading">
      <h1>
        {only && <span class="quiet">{ids[0]} </span>}
        {title}
      </h1>
      <p id="counts">
        {states.map(([state, all]) => (
          <State key={state} state={state} text={`${all.length.toLocaleString("en")} ${state}`} />
        ))}
        <span class="quiet">{facts.filter(Boolean).join(" · ")}</span>
      </p>
    </div>
  );
}
