#include "jobs/backend.h"

#include "base/text.h"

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

const struct backend *backend_named(const char *name)
{
    extern const struct backend workers_backend;

    if (text_equal(name, WORKERS_BACKEND))
        return &workers_backend;
    return (platform_named(name) ?: platforms[0])->backend;
}

const struct backend *backend_of(const json_t *settings)
{
    return settings_in_workers(settings) ? backend_named(WORKERS_BACKEND)
                                         : backend_beneath(settings);
}

const struct backend *backend_beneath(const json_t *settings)
{
    return backend_named(spec_backend(settings));
}
