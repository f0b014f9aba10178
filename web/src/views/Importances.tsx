// Which parameters mattered, for each objective of the first submission that is shown.
import { useAnswer } from "../data/answers";
import { hostOf } from "../data/ids";
import type { Importance } from "../data/types";
import { counted } from "../format";

const percent = (share: number) => `${Math.round(100 * share)}%`;

export function Importances({ ids }: { ids: string[] }) {
  const first = ids.slice(0, 1);
  const host = first.length ? hostOf(first[0]) : undefined;
  const { answer = [] } = useAnswer<Importance[]>({ what: "importance", host, ids: first });
  return (
    <>
      {answer.map(({ objective, runs, explained, params, doubt }) => (
        <figure key={objective} class="card importance">
          <figcaption>
            <span>
              <b>What mattered</b> <span class="quiet">for {objective}</span>
            </span>
          </figcaption>
          {params.map(({ name, share }) => (
            <p key={name} class="share">
              <span>{name}</span>
              <progress value={share} aria-label={name} />
              <span>{percent(share)}</span>
            </p>
          ))}
          <p class="quiet">
            {doubt ??
              `They explain ${percent(explained ?? 0)} of its variance in ${counted(runs, "run")}.`}
          </p>
        </figure>
      ))}
    </>
  );
}
