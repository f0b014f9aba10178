// The line to `stint ui`: one request at a time, which waits for news of all open questions.
import { Store } from "./store";
import type { Reply } from "./types";

const PATIENCE = 25_000;
const RETRY_PAUSE = 1500;

interface Open {
  stamp: string;
  reply: Reply<unknown>;
  listeners: Set<() => void>;
}

type News = [position: number, stamp: string, answer: { error?: unknown } | null, trouble?: string];

/** Why the server is not answering, or "". */
export const serverTrouble = new Store("");

const open = new Map<string, Open>();
let current: AbortController | undefined;
let timer = 0;

async function post<T>(path: string, body: string, signal?: AbortSignal): Promise<T> {
  const response = await fetch(path, { method: "POST", body, signal }).catch(() => {
    throw new Error("stint ui is not answering. This page goes on once it is started again.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

function take(question: Open, [, stamp, answer, trouble]: News) {
  question.stamp = stamp;
  // A metric may be named "error" too, but is no text.
  question.reply =
    typeof answer?.error === "string"
      ? { error: answer.error, trouble }
      : { answer: answer ?? question.reply.answer, trouble };
  for (const listener of question.listeners) listener();
}

async function watch() {
  current?.abort();
  current = undefined;
  for (const [key, question] of open) if (!question.listeners.size) open.delete(key);
  // A page that nobody sees costs nothing.
  if (document.hidden || !open.size) return;
  const request = new AbortController();
  const asked = [...open];
  // After trouble, any answer is welcome news.
  if (serverTrouble.value) asked[0][1].stamp = "";
  const body = `[${asked.map(([key, { stamp }]) => `[${key},"${stamp}"]`)}]`;
  const giveUp = setTimeout(() => request.abort(), PATIENCE);
  current = request;
  try {
    for (const news of await post<News[]>("watch", body, request.signal))
      take(asked[news[0]][1], news);
    serverTrouble.set("");
    watchSoon(0);
  } catch (error) {
    if (current !== request) return;
    serverTrouble.set((error as Error).message);
    watchSoon(RETRY_PAUSE);
  } finally {
    clearTimeout(giveUp);
  }
}

function watchSoon(pause: number) {
  clearTimeout(timer);
  timer = setTimeout(watch, pause);
}

/** `key` is the question as JSON. It stays open until the result is called. */
export function ask(key: string, listener: () => void) {
  const question = open.get(key) ?? { stamp: "", reply: {}, listeners: new Set() };
  if (!open.has(key)) watchSoon(0);
  open.set(key, question);
  question.listeners.add(listener);
  return () => void question.listeners.delete(listener);
}

export const replyTo = (key: string) => open.get(key)?.reply ?? {};

export interface Outcome {
  status: number;
  text: string;
}

/** Runs a command; src/client/ui/actions.h has them. */
export const act = (action: object) =>
  post<Outcome>("do", JSON.stringify(action)).catch(
    (error): Outcome => ({ status: 1, text: error.message }),
  );

document.addEventListener("visibilitychange", () => watchSoon(0));
