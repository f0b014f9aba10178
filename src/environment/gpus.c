#include "environment/gpus.h"

#include "os/environment.h"

const char *const gpu_variables[] = {"CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                                     "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK", NULL};

void gpus_narrow(struct strvec *env, const char *all, const char *some)
{
    AUTO_STRVEC every = {0};
    AUTO_STRVEC wanted = {0};

    if (!all || !some)
        return;
    strvec_split(&every, all, ',');
    strvec_split(&wanted, some, ',');
    for (const char *const *name = gpu_variables; *name; name++) {
        AUTO_STRVEC shown = {0};
        strvec_split(&shown, env_get(env, *name) ?: "", ',');
        /* Otherwise the user has chosen. */
        if (shown.count != every.count)
            continue;
        for (size_t i = every.count; i-- > 0;)
            if (!strvec_has(&wanted, every.items[i]))
                strvec_remove(&shown, i);
        AUTO_FREE char *list = strvec_join(&shown, ",");
        env_set(env, *name, list);
    }
}
