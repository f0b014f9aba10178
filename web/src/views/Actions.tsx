// Buttons that run stint's own commands, and what those then say.
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { joinIds } from "../data/ids";
import { act, type Outcome } from "../data/server";
import { Store, useStore } from "../data/store";
import { isLive, wentWrong } from "../data/table";
import { useView } from "../data/view";
import { runsOfRow, type Workspace } from "../data/workspace";
import { counted, shortened } from "../format";
import { Button, IconButton } from "./parts";

const COMMANDS: [command: string, label: string, applies: (state: string) => boolean][] = [
  ["hold", "Hold", (state) => state === "pending"],
  ["release", "Release", (state) => state === "pending"],
  ["resume", "Resume", (state) => wentWrong(state) || state === "cancelled"],
  ["tag", "Tag", () => true],
  ["cancel", "Cancel", isLive],
];

/** Fixed as its button is pressed, so that what is confirmed is what is done. */
interface Request {
  command: string;
  label: string;
  ids: string[];
  count: number;
}

const outcome = new Store<Outcome | undefined>(undefined);

async function carryOut({ command, ids }: Request, more = {}) {
  const whole = { status: 0, text: "" };
  outcome.set({ status: 0, text: `stint ${command} ${shortened(ids.join(" "), 80)} …` });
  for (const id of ids) {
    const { status, text } = await act({ command, ids: [id], ...more });
    whole.status ||= status;
    whole.text += text;
  }
  outcome.set({ ...whole, text: whole.text.trim() || "Done." });
  const shown = outcome.value;
  if (!whole.status) setTimeout(() => outcome.value === shown && outcome.set(undefined), 8000);
}

export function Outcomes() {
  const shown = useStore(outcome);
  return shown ? (
    <div class={`outcome card${shown.status ? " failed" : ""}`} role="status">
      <pre>{shown.text}</pre>
      <IconButton icon="close" label="Dismiss" onClick={() => outcome.set(undefined)} />
    </div>
  ) : null;
}

function Confirmation({ request, onClose }: { request: Request; onClose(): void }) {
  const { command, label, ids, count } = request;
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const submit = (event: Event) => {
    const form = new FormData(event.currentTarget as HTMLFormElement);
    carryOut(request, { tags: form.get("tags"), remove: form.has("remove") });
  };
  return (
    <dialog ref={dialog} class="card" onClose={onClose}>
      <form method="dialog" onSubmit={submit}>
        <h2>
          {label} {counted(count, "run")}?
        </h2>
        <pre>{`stint ${command} ${shortened(ids.join(" "), 300)}`}</pre>
        {command === "tag" && (
          <p class="controls">
            <input name="tags" aria-label="Tags" placeholder="paper,baseline" required />
            <label>
              <input type="checkbox" name="remove" /> take them off
            </label>
          </p>
        )}
        <p class="controls">
          <Button onClick={() => dialog.current?.close()}>Go back</Button>
          <button type="submit" class={command === "cancel" ? "danger" : "primary"}>
            {label} {counted(count, "run")}
          </button>
        </p>
      </form>
    </dialog>
  );
}

/** `whole` are ids that name just these runs, if there are such. */
export function Buttons({
  runs,
  whole,
}: {
  runs: [id: string, state: string][];
  whole?: string[];
}) {
  const [asked, setAsked] = useState<Request>();
  const offered = useMemo(
    () => COMMANDS.filter(([, , applies]) => runs.some(([, state]) => applies(state))),
    [runs],
  );
  const press = ([command, label, applies]: (typeof COMMANDS)[number]) => {
    const ids = runs.filter(([, state]) => applies(state)).map(([id]) => id);
    const request = { command, label, ids: whole ?? joinIds(ids), count: ids.length };
    if (command === "hold" || command === "release") carryOut(request);
    else setAsked(request);
  };
  return (
    <div class="controls actions">
      {offered.map((one) => (
        <Button key={one[0]} onClick={() => press(one)}>
          {one[1]}
        </Button>
      ))}
      {asked && <Confirmation request={asked} onClose={() => setAsked(undefined)} />}
    </div>
  );
}

/** For the ticked rows, or else all the runs that the filters leave. */
export function Actions({ workspace }: { workspace: Workspace }) {
  const { runs, shown, order, ticked, ids } = workspace;
  const view = useView();
  const targets = useMemo(() => {
    const rows = view.ticked
      ? ticked.flatMap((row) => runsOfRow(shown, row).map((id) => runs.rowOf(id)))
      : order;
    return rows.map((row): [string, string] => [runs.ids[row], runs.cell("state", row)]);
  }, [order, ticked]);
  const isWhole = !view.ticked && !view.where && order.length === runs.ids.length;
  return <Buttons runs={targets} whole={isWhole ? ids : undefined} />;
}
