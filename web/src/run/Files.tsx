// A run's folder. HTML is shown as text, and SVG as an image, in which no script runs.
import { aboutRun, useAnswer } from "../data/answers";
import type { FileAnswer } from "../data/types";
import { change, useView } from "../data/view";
import { formatSize } from "../format";
import { Awaited, Button, Empty, Icon } from "../views/parts";

function Content({ file, path }: { file: FileAnswer; path: string }) {
  if (file.image) return <img src={file.image} alt={path} />;
  if (file.text !== undefined)
    return (
      <>
        <pre id="file">{file.text}</pre>
        {file.is_cut && <p class="quiet">Only the start of its {formatSize(file.size ?? 0)}.</p>}
      </>
    );
  if (!file.entries)
    return <Empty title="Neither text nor an image">{formatSize(file.size ?? 0)}</Empty>;
  if (!file.entries.length) return <Empty title="This folder is empty" />;
  const entries = file.entries.toSorted((a, b) => +(b.kind === "folder") - +(a.kind === "folder"));
  return (
    <div class="card entries">
      {entries.map(({ name, kind, size, target }) => (
        <button
          key={name}
          type="button"
          disabled={kind === "link"}
          onClick={() => change({ path: path ? `${path}/${name}` : name })}
        >
          <Icon icon={kind} />
          <span>{name}</span>
          <span class="quiet">{kind === "file" ? formatSize(size) : target}</span>
        </button>
      ))}
      {file.more ? <p class="quiet">and {file.more} more</p> : null}
    </div>
  );
}

export function Files({ id }: { id: string }) {
  const { path } = useView();
  const reply = useAnswer<FileAnswer>(aboutRun("file", id, { path }));
  const parts = path ? path.split("/") : [];
  return (
    <>
      <p class="crumbs">
        {[id, ...parts].map((name, i) => (
          <Button class="link" onClick={() => change({ path: parts.slice(0, i).join("/") })}>
            {name}
          </Button>
        ))}
      </p>
      {reply.answer ? <Content file={reply.answer} path={path} /> : <Awaited reply={reply} />}
    </>
  );
}
