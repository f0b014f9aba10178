/*
 * Answers to the page's questions, about this machine. Each question is a line of JSON on standard
 * input, whose `what` is one of these; web/src/data/types.ts has the answers.
 *
 *     history {count}           the latest submissions, and the known hosts
 *     table   {ids, options}    runs, by the options of `ls`; with `rows` also other machines'
 *     rows    {ids, options}    the same as `ls --json`, for another machine's table
 *     importance {ids}          which parameters mattered
 *     run     {id}
 *     curves  {id, buckets, axis, zoom}
 *     log     {id, lines, find}
 *     file    {id, path}
 *
 * Each answer is a line "COST EDITION JSON". The cost is seconds of CPU. It is -1 if the answer is
 * final, as for a question that has a `stamp` of a run that has ended. A question whose `known` is
 * the edition gets no JSON; edition 0 is never known.
 */
#pragma once

#include "client/cli/cli.h"

/* Until the input ends. */
int answer_questions(struct invocation *call, struct error *err);
