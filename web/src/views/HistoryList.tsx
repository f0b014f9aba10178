// The submissions of every machine. A click shows one, and its box adds it to the others.
import { useState } from "preact/hooks";
import type { Machine } from "../data/history";
import { submissionOf } from "../data/ids";
import { act } from "../data/server";
import type { Submission } from "../data/types";
import { change, showOnly } from "../data/view";
import { counted, formatTime } from "../format";
import { Awaited, Button, Problem } from "./parts";

function Entry({ submission, ids }: { submission: Submission; ids: string[] }) {
  const id = String(submission.id);
  const others = ids.filter((one) => submissionOf(one) !== id);
  const isChosen = others.length < ids.length;
  const counts = Object.entries(submission.counts ?? {}).filter(([, count]) => count);
  const total = counts.reduce((sum, [, count]) => sum + count, 0);
  const remark = [submission.tags?.join(", "), submission.note].filter(Boolean).join(" · ");
  return (
    <li class={isChosen ? "chosen" : ""}>
      <input
        type="checkbox"
        aria-label={`Show ${id} too`}
        checked={isChosen}
        onChange={() => change({ ids: (isChosen ? others : [...ids, id]).join(" ") })}
      />
      <button type="button" title={submission.command_line} onClick={() => showOnly(id)}>
        <span>
          <span class="quiet">{id.split(":").pop()}</span> <b>{submission.name}</b>
        </span>
        {remark && <small>{remark}</small>}
        <small class="quiet">
          {counted(total, "run")} · {formatTime(submission.submitted)}
        </small>
        <span class="shares" title={counts.map(([state, count]) => `${count} ${state}`).join(", ")}>
          {counts.map(([state, count]) => (
            <i key={state} class={state} style={{ flexGrow: String(count) }} />
          ))}
        </span>
      </button>
    </li>
  );
}

export function HistoryList(props: { machines?: Machine[]; ids: string[]; onMore(): void }) {
  const [wanted, setWanted] = useState("");
  const matches = ({ id, name, tags, note, project, command_line }: Submission) =>
    [id, name, tags, note, project, command_line].join(" ").toLowerCase().includes(wanted);
  return (
    <nav aria-label="History">
      <p class="brand">stint</p>
      <input
        type="search"
        placeholder="Find a submission"
        aria-label="Find a submission"
        onInput={(event) => setWanted(event.currentTarget.value.toLowerCase())}
      />
      {!props.machines && <Awaited reply={{}} />}
      {props.machines?.map(({ host, submissions, more, trouble }) => (
        <section key={host}>
          <h2>{host ?? "This machine"}</h2>
          {trouble && (
            <Problem>
              {trouble} <Button onClick={() => act({ command: "retry" })}>Try now</Button>
            </Problem>
          )}
          {!submissions.some(matches) && <p class="quiet">No submissions</p>}
          <ul>
            {submissions.filter(matches).map((submission) => (
              <Entry key={submission.id} submission={submission} ids={props.ids} />
            ))}
          </ul>
          {more && <Button onClick={props.onMore}>Show older</Button>}
        </section>
      ))}
    </nav>
  );
}
