/* Starting workers, and telling from the shared folder what has become of them. */
#pragma once

#include "jobs/dispatch.h"

char *machines_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                        struct batch *batch);
enum dispatch_result machines_submit(struct scheduler_cache *answers,
                                     const struct dispatch *dispatch, job_recorder *record,
                                     void *context, struct error *err);
void machines_query(struct scheduler_cache *answers, const struct job_ref *refs,
                    struct job_status *statuses, size_t count);
int machines_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                    bool whole, struct error *err);
int machines_in_job(const struct visit *visit, struct strvec *argv, struct strvec *env,
                    struct error *err);
