// Small things that many views use.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { Reply } from "../data/types";
import { change, useView, type View } from "../data/view";

const ICONS = {
  close: "M4 4l8 8M12 4l-8 8",
  enlarge: "M9.5 2.5h4v4M6.5 13.5h-4v-4M13.5 2.5L9 7M2.5 13.5L7 9",
  file: "M4 2h5l3 3v9H4zM9 2v3h3",
  folder: "M2 4h4l1.5 1.5H14V13H2z",
  link: "M3 13L13 3M7 3h6v6",
  menu: "M2.5 4h11M2.5 8h11M2.5 12h11",
  save: "M8 2.5v8M4.5 7L8 10.5 11.5 7M3 13.5h10",
  theme: "M13.5 9.5A5.7 5.7 0 1 1 6.5 2.5a4.8 4.8 0 0 0 7 7z",
};

export const Icon = ({ icon }: { icon: keyof typeof ICONS }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
    <path d={ICONS[icon]} />
  </svg>
);

export const IconButton = (props: { icon: keyof typeof ICONS; label: string; onClick(): void }) => (
  <button
    type="button"
    class={`plain ${props.icon}`}
    title={props.label}
    aria-label={props.label}
    onClick={props.onClick}
  >
    <Icon icon={props.icon} />
  </button>
);

export const Button = (props: { children: ComponentChildren; class?: string; onClick(): void }) => (
  <button type="button" {...props} />
);

export const Swatch = ({ colour }: { colour: string }) => (
  <i class="swatch" style={{ background: colour }} />
);

export const State = ({ state, text = state }: { state: string; text?: string }) => (
  <span class={`state ${state}`}>{text}</span>
);

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <h2>{title}</h2>
    <p class="quiet">{children}</p>
  </div>
);

export const Problem = ({ children }: { children: ComponentChildren }) => (
  <p class="problem" role="alert">
    {children}
  </p>
);

/** In place of an answer that is not there. */
export const Awaited = ({ reply: { error, trouble } }: { reply: Reply<unknown> }) =>
  error || trouble ? (
    <Problem>{error ?? trouble}</Problem>
  ) : (
    <p class="loading" role="status">
      Loading
    </p>
  );

/** The controls below each show and change one part of the view. */
interface Control {
  name: keyof View;
  label: string;
}

export type Choice = [value: string, label: string];

export function Select({ name, label, choices }: Control & { choices: Choice[] }) {
  const value = useView()[name];
  const all = choices.some(([one]) => one === value) ? choices : [...choices, [value, value]];
  return (
    <label>
      {label}
      <select name={name} value={value} onChange={(e) => change({ [name]: e.currentTarget.value })}>
        {all.map(([one, text]) => (
          <option key={one} value={one}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Toggle({ name, label }: Control) {
  const isOn = useView()[name] !== "";
  return (
    <button type="button" aria-pressed={isOn} onClick={() => change({ [name]: isOn ? "" : "1" })}>
      {label}
    </button>
  );
}

/** With `onEnter`, half a text means nothing. What is being typed outlives new data. */
export function Field({ name, label, onEnter }: Control & { onEnter?: boolean }) {
  const value = useView()[name];
  const input = useRef<HTMLInputElement>(null);
  const take = () => change({ [name]: input.current?.value });
  useLayoutEffect(() => {
    if (input.current && input.current.value !== value) input.current.value = value;
  }, [value]);
  return (
    <input
      ref={input}
      type="search"
      name={name}
      placeholder={label}
      aria-label={label}
      autocomplete="off"
      spellcheck={false}
      onInput={() => (!onEnter || !input.current?.value) && take()}
      onChange={take}
    />
  );
}

export function Tabs({
  name,
  label,
  choices,
  shown,
}: Control & { choices: Choice[]; shown: string }) {
  return (
    <div class="tabs" role="tablist" aria-label={label}>
      {choices.map(([value, text]) => (
        <button
          key={value}
          type="button"
          role="tab"
          aria-selected={value === shown}
          onClick={() => change({ [name]: value })}
        >
          {text}
        </button>
      ))}
    </div>
  );
}

/** A short table of texts. Columns that are empty are left out. */
export function Grid({ heads, rows }: { heads: string[]; rows: ComponentChildren[][] }) {
  const filled = heads.flatMap((_, i) => (rows.some((row) => row[i]) ? [i] : []));
  return (
    <div class="card scrolls">
      <table class="grid">
        <thead>
          <tr>
            {filled.map((i) => (
              <th key={i}>{heads[i]}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr>
              {filled.map((i) => (
                <td key={i}>{row[i]}</td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
