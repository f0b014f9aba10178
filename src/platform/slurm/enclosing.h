/*
 * `-P allocation`: the Slurm job that this shell is in. Its one worker is a detached process here,
 * which reaches the job's nodes as any worker does.
 */
#pragma once

#include "jobs/dispatch.h"

int enclosing_check(struct scheduler_cache *answers, const json_t *settings, struct error *err);
void enclosing_request(const json_t *settings, struct strvec *words);
char *enclosing_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                         struct batch *batch);
enum dispatch_result enclosing_submit(struct scheduler_cache *answers,
                                      const struct dispatch *dispatch, job_recorder *record,
                                      void *context, struct error *err);
void enclosing_query(struct scheduler_cache *answers, const struct job_ref *refs,
                     struct job_status *statuses, size_t count);
int enclosing_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                     bool whole, struct error *err);
