#include "backend/backend.h"

#include "model/settings.h"
#include "slurm/queue.h"

void scheduler_cache_forget_jobs(struct scheduler_cache *answers)
{
    slurm_queue_free(TAKE(answers->queue));
}

void scheduler_cache_free(struct scheduler_cache *answers)
{
    scheduler_cache_forget_jobs(answers);
    json_decref(answers->site);
    strvec_free(&answers->gpus);
    *answers = (struct scheduler_cache){0};
}

const struct backend *backend_of(const json_t *object)
{
    return settings_on_slurm(object) ? &slurm_backend : &local_backend;
}
