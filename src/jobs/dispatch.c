#include "jobs/dispatch.h"

void scheduler_cache_forget_jobs(struct scheduler_cache *answers)
{
    if (answers->jobs)
        answers->free_jobs(TAKE(answers->jobs));
}

void scheduler_cache_free(struct scheduler_cache *answers)
{
    scheduler_cache_forget_jobs(answers);
    json_decref(answers->site);
    strvec_free(&answers->gpus);
    *answers = (struct scheduler_cache){0};
}

const char *dispatch_refusal(enum dispatch_result result, const struct error *err)
{
    return result == DISPATCH_FULL ? "the site's limit on jobs was reached" : err->message;
}
