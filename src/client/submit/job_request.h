/* What a platform is asked for on a run's behalf: a job of the run's size, or one of a worker's. */
#pragma once

#include "jobs/dispatch.h"

/* Refuses a run that could never start. */
int job_request_check(struct scheduler_cache *answers, const json_t *settings, struct error *err);
/* Runs whose words are equal can share an array, or a pool. There are none on this machine. */
void job_request_words(const json_t *settings, struct strvec *words);
/* As `describe` of a platform. For workers, `batch` gets their pool and their request. */
char *job_request_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                           struct batch *batch);
