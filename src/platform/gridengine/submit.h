/* Making jobs: for runs, for a check of the nodes, and for a shell. */
#pragma once

#include "jobs/dispatch.h"

char *grid_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                    struct batch *batch);
enum dispatch_result grid_submit(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                 job_recorder *record, void *context, struct error *err);
char *grid_submit_probe(const json_t *settings, const char *script, const char *const *words,
                        struct error *err);
void grid_in_new_job(const json_t *settings, const char *const *command, struct strvec *argv,
                     struct strvec *env);
