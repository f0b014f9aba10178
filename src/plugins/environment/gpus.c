#include "plugins/environment/gpus.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"

#define CUDA "CUDA_VISIBLE_DEVICES"
#define ROCR "ROCR_VISIBLE_DEVICES"
#define LEVEL_ZERO "ZE_AFFINITY_MASK"

/* On AMD, the first two and the last count among those that ROCR shows. */
const char *const gpu_variables[] = {"HIP_VISIBLE_DEVICES", CUDA, ROCR, LEVEL_ZERO,
                                     "GPU_DEVICE_ORDINAL",  NULL};

static long property_in(const char *properties, const char *name)
{
    const char *line = strstr(properties, name);

    return line ? strtol(line + strlen(name), NULL, 10) : 0;
}

void gpus_of_amd(struct strvec *folders)
{
    for (long node = 0;; node++) {
        AUTO_FREE char *folder = xformat("/sys/class/kfd/kfd/topology/nodes/%ld", node);
        if (!file_exists(folder))
            return;
        AUTO_FREE char *path = path_join(folder, "properties");
        /* A CPU has no such units, and a GPU outside our control group cannot be read. */
        AUTO_FREE char *properties = file_read_text(path);
        if (properties && property_in(properties, "simd_count "))
            strvec_format(folders, "/sys/class/drm/renderD%ld/device",
                          property_in(properties, "drm_render_minor "));
    }
}

static bool is_amd(const struct strvec *env)
{
    AUTO_STRVEC folders = {0};

    gpus_of_amd(&folders);
    AUTO_FREE char *other = folders.count ? path_search("nvidia-smi", env_get(env, "PATH")) : NULL;
    return folders.count && !other;
}

static const char *deciding_variable(const struct strvec *env)
{
    const char *const *name = gpu_variables;

    while (*name && !env_get(env, *name))
        name++;
    return *name;
}

const char *gpus_visible(const struct strvec *env)
{
    const char *name = deciding_variable(env);

    return name ? env_get(env, name) : NULL;
}

static void assign_of_machine(struct strvec *env, const char *ids)
{
    AUTO_FREE char *nvidia = path_search("nvidia-smi", env_get(env, "PATH"));
    AUTO_FREE char *intel = path_search("xpu-smi", env_get(env, "PATH"));

    if (*ids && is_amd(env)) {
        env_set(env, ROCR, ids);
    } else if (*ids && intel && !nvidia) {
        env_set(env, LEVEL_ZERO, ids);
        /* So that the numbers are those of cards, and not of their tiles. */
        env_set(env, "ZE_FLAT_DEVICE_HIERARCHY", "COMPOSITE");
        env_set(env, "ZE_ENABLE_PCI_ID_DEVICE_ORDER", "1");
    } else {
        env_set(env, CUDA, ids);
        /* CUDA would put the fastest first. */
        if (*ids)
            env_set(env, "CUDA_DEVICE_ORDER", "PCI_BUS_ID");
    }
}

/* A scheduler gives all the variables the same list, and they must go on agreeing. */
void gpus_assign(struct strvec *env, const char *ids)
{
    AUTO_FREE char *before = xstrdup(gpus_visible(env));
    bool is_layered = before && text_equal(env_get(env, ROCR), before) && is_amd(env);
    AUTO_STRBUF from_zero = {0};
    AUTO_STRVEC each = {0};

    if (!before) {
        assign_of_machine(env, ids);
        return;
    }
    strvec_split(&each, ids, ',');
    for (size_t i = 0; i < each.count; i++)
        strbuf_format(&from_zero, "%s%zu", i ? "," : "", i);
    for (const char *const *name = gpu_variables; *name; name++) {
        bool is_inner = is_layered && !text_equal(*name, ROCR);
        if (text_equal(env_get(env, *name), before))
            env_set(env, *name, is_inner ? strbuf_text(&from_zero) : ids);
    }
    if (!*ids)
        env_set(env, CUDA, "");
}

void gpus_narrow(struct strvec *env, const char *all, const char *some)
{
    AUTO_STRVEC every = {0};
    AUTO_STRVEC wanted = {0};
    AUTO_STRVEC shown = {0};

    strvec_split(&every, all ?: "", ',');
    strvec_split(&wanted, some ?: "", ',');
    strvec_split(&shown, gpus_visible(env) ?: "", ',');
    /* With another count, the user has chosen. */
    if (!wanted.count || text_equal(all, some) || shown.count != every.count)
        return;
    for (size_t i = every.count; i-- > 0;)
        if (!strvec_has(&wanted, every.items[i]))
            strvec_remove(&shown, i);
    AUTO_FREE char *list = strvec_join(&shown, ",");
    gpus_assign(env, list);
}
