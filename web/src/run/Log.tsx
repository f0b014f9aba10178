// The end of a run's log as it grows, or the lines of all of it that have some text.
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { aboutRun, useAnswer } from "../data/answers";
import type { LogExcerpt } from "../data/types";
import { withoutEscapes } from "../format";
import { Awaited, Button, Empty } from "../views/parts";

const [FIRST_LINES, MOST_LINES] = [1000, 100_000];

function marked(text: string, wanted: string) {
  if (!wanted) return text;
  const pattern = new RegExp(`(${wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  return text.split(pattern).map((part, i) => (i % 2 ? <mark>{part}</mark> : part));
}

export function Log({ id }: { id: string }) {
  const [find, setFind] = useState("");
  const [lines, setLines] = useState(FIRST_LINES);
  const reply = useAnswer<LogExcerpt>(aboutRun("log", id, { lines, find }));
  const box = useRef<HTMLPreElement>(null);
  const follows = useRef(true);
  const typing = useRef(0);
  const log = reply.answer;

  useLayoutEffect(() => {
    if (follows.current && !find) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [log]);
  return (
    <>
      <div class="controls">
        <input
          type="search"
          name="find"
          placeholder="Find in the whole log"
          aria-label="Find in the whole log"
          autocomplete="off"
          onInput={({ currentTarget: { value } }) => {
            clearTimeout(typing.current);
            typing.current = setTimeout(() => setFind(value), 250);
          }}
        />
        {log?.is_cut && (
          <span class="quiet">{`The ${find ? "first" : "last"} ${lines} lines`}</span>
        )}
        {log?.is_cut && lines < MOST_LINES && (
          <Button onClick={() => setLines(lines * 10)}>Show more</Button>
        )}
      </div>
      {!log ? (
        <Awaited reply={reply} />
      ) : !log.text ? (
        <Empty title={find ? "No line has that" : "It has printed nothing yet"} />
      ) : (
        <pre
          id="log"
          ref={box}
          onScroll={({ currentTarget: { scrollTop, scrollHeight, clientHeight } }) => {
            follows.current = scrollTop + clientHeight > scrollHeight - 20;
          }}
        >
          {marked(withoutEscapes(log.text), find)}
        </pre>
      )}
    </>
  );
}
