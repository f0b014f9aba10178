#include "local/machine.h"

#include <stdlib.h>

#include "base/text.h"
#include "model/settings.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/spawn.h"

long machine_cpus(void)
{
    long chosen = env_own_number("STINT_LOCAL_CPUS", 0);

    return chosen ? chosen : cpu_count();
}

void machine_gpus(struct strvec *ids)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    struct command query = {
        .argv = WORDS("nvidia-smi", "--query-gpu=index", "--format=csv,noheader"), .timeout = 30};
    AUTO_RESULT result = {0};
    AUTO_STRVEC found = {0};
    long number;

    if (visible)
        strvec_split(&found, visible, ',');
    else if (command_run(&query, &result, NULL) == 0)
        strvec_split(&found, strbuf_text(&result.out), '\n');
    /* Like CUDA, stop at the first id that is not one: "-1" hides them all. */
    for (size_t i = 0; i < found.count; i++) {
        const char *id = text_trim(found.items[i]);
        if (!number_parse(id, &number) && !text_after(id, "GPU-") && !text_after(id, "MIG-"))
            break;
        strvec_add_unique(ids, id);
    }
}

bool machine_may_have_gpus(void)
{
    return getenv("CUDA_VISIBLE_DEVICES") ? env_own("CUDA_VISIBLE_DEVICES") != NULL
                                          : file_exists("/dev/nvidiactl");
}

static bool divides_all_gpus(const json_t *settings, const struct shape *shape)
{
    return shape->gpus_per_node < 0 &&
           (shape->own_nodes > 1 || text_equal(json_get_text(settings, "nproc_per_node"), "gpu"));
}

bool demand_depends_on_gpus(const json_t *settings)
{
    struct shape shape = settings_shape(settings);

    return shape.gpus_per_node > 0 || divides_all_gpus(settings, &shape);
}

struct demand demand_of(const json_t *settings, long machine_gpu_count)
{
    struct shape shape = settings_shape(settings);
    struct demand demand = {.gpus = shape.gpus_per_node < 0 ? -1
                                                            : shape.gpus_per_node * shape.own_nodes,
                            .gpu_share = shape.gpu_share};

    if (divides_all_gpus(settings, &shape) && machine_gpu_count >= shape.own_nodes)
        demand.gpus = machine_gpu_count / shape.own_nodes * shape.own_nodes;
    demand.cpus = shape.own_nodes * shape.ranks_per_node * MAX(shape.cpus_per_rank, 1);
    /* One that wants more than there is gets all there is, and so runs alone. */
    if (json_get_bool(settings, "exclusive") || demand.cpus > machine_cpus())
        demand.cpus = machine_cpus();
    return demand;
}
