#include "os/process.h"
#include "platform/local/backend.h"
#include "platform/local/machine.h"

static json_t *local_info(struct scheduler_cache *answers, struct error *err)
{
    AUTO_STRVEC gpus = {0};
    AUTO_ERROR problem = {0};

    (void)answers;
    (void)err;
    if (machine_gpus(&gpus, &problem) < 0)
        note("%s", problem.message);
    return json_pack("{sssosIso}", "backend", "local", "host", json_text(host_name()), "cpus",
                     (json_int_t)machine_cpus(), "gpu_ids", json_words(strvec_words(&gpus)));
}

const struct platform local_platform = {
    .name = "local",
    .title = "this machine",
    .backend = &local_backend,
    .info = local_info,
};
