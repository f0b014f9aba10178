#include "backend/backend.h"

#include "backend/slurm_queue.h"
#include "model/settings.h"

void inquiry_forget_jobs(struct inquiry *inquiry)
{
    slurm_queue_free(TAKE(inquiry->queue));
}

void inquiry_free(struct inquiry *inquiry)
{
    inquiry_forget_jobs(inquiry);
    json_decref(inquiry->site);
    strvec_free(&inquiry->gpus);
    *inquiry = (struct inquiry){0};
}

const struct backend *backend_of(const json_t *object)
{
    return settings_on_slurm(object) ? &slurm_backend : &local_backend;
}
