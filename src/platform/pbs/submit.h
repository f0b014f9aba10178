/* Making jobs: for runs, and for a shell. */
#pragma once

#include "jobs/dispatch.h"

char *pbs_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                   struct batch *batch);
enum dispatch_result pbs_submit(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                job_recorder *record, void *context, struct error *err);
void pbs_in_new_job(const json_t *settings, const char *const *command, struct strvec *argv,
                    struct strvec *env);
