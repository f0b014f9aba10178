// Components ask, and are drawn again as the answers change.
import { useLayoutEffect, useReducer, useRef } from "preact/hooks";
import { hostOf } from "./ids";
import { answerFromReport, report } from "./report";
import { ask, replyTo } from "./server";
import type { Question, Reply } from "./types";

const subjectOf = ({ what, host, id, ids, path }: Question) =>
  JSON.stringify([what, host, id, ids, path]);

/** While a question is put in other terms, its subject keeps the answer that it had. */
export function useAnswers<T>(questions: Question[]): Reply<T>[] {
  const keys = questions.map((question) => JSON.stringify(question));
  const [, redraw] = useReducer<number, void>((count) => count + 1, 0);
  const earlier = useRef(new Map<string, T | undefined>());

  useLayoutEffect(() => {
    const ends = report ? [] : keys.map((key) => ask(key, redraw));
    return () => {
      for (const end of ends) end();
    };
  }, [keys.join()]);

  const replies = questions.map((question, i) => {
    const reply = (report ? answerFromReport(report, question) : replyTo(keys[i])) as Reply<T>;
    return reply.answer || reply.error
      ? reply
      : { ...reply, isEarlier: true, answer: earlier.current.get(subjectOf(question)) };
  });
  earlier.current = new Map(questions.map((one, i) => [subjectOf(one), replies[i].answer]));
  return replies;
}

export const useAnswer = <T>(question: Question | undefined): Reply<T> =>
  useAnswers<T>(question ? [question] : [])[0] ?? {};

export const aboutRun = (what: Question["what"], id: string, more = {}): Question => ({
  what,
  host: hostOf(id),
  id,
  ...more,
});
