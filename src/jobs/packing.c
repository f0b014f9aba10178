#include "jobs/packing.h"

#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "jobs/allocation.h"

static long divide_up(long amount, long parts)
{
    return amount / parts + (amount % parts > 0);
}

static long runs_on_a_gpu(const struct shape *shape)
{
    return shape->gpu_share ? WHOLE_GPU / shape->gpu_share : 1;
}

struct packing packing_of(const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    bool is_given = platform_of(settings)->is_enclosing;
    long machines = MAX((long)json_array_size(spec_machines(settings)), 1);
    long most = spec_max_parallel(settings) ?: LONG_MAX;
    long slots = spec_slots(settings) ?: is_given ? LONG_MAX : runs_on_a_gpu(&shape);

    if (platform_of(settings)->is_shared)
        return (struct packing){MIN(spec_workers(settings) ?: machines, machines), 1, true};
    slots = MIN(slots, most);
    return (struct packing){
        is_given ? 1 : MIN(settings_number(settings, KEY(workers), 1), most / slots), slots, false};
}

long packing_slots_on(long slots, long nodes, long node)
{
    return node < nodes ? slots / nodes + (node < slots % nodes) : divide_up(slots, nodes);
}

/* "a100:0.5" to "a100:COUNT". */
static void set_gpus(json_t *request, const char *key, long count)
{
    const char *given = spec_gpus(request) ?: spec_gpus_per_node(request);
    const char *colon = given ? strrchr(given, ':') : NULL;
    AUTO_FREE char *text =
        xformat("%.*s%ld", colon ? (int)(colon + 1 - given) : 0, colon ? given : "", count);
    bool was_given = given;

    json_object_del(request, KEY(gpus));
    if (was_given)
        json_set_text(request, key, text);
}

static void scale_gres(json_t *request, long times)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, spec_gres(request) ?: "", ',');
    for (size_t i = 0; i < items.count; i++) {
        const char *item = items.items[i];
        const char *colon = strrchr(item, ':');
        const char *unit = colon ? colon + 1 : "";
        long count;
        string_replace(&items.items[i],
                       number_scan(&unit, &count) && strlen(unit) <= 1
                           ? xformat("%.*s:%ld%s", (int)(colon - item), item, count * times, unit)
                           : xformat("%s:%ld", item, times));
    }
    AUTO_FREE char *list = strvec_join(&items, ",");
    json_set_text(request, KEY(gres), items.count ? list : NULL);
}

void packing_scale(json_t *request, long slots, long nodes)
{
    struct shape shape = settings_shape(request);
    long on_a_node = shape.nodes > 1 ? 1 : divide_up(slots, nodes);
    long gpus = divide_up(on_a_node, runs_on_a_gpu(&shape)) * shape.gpus_per_node;
    long bytes;

    json_set_long(request, KEY(nodes), shape.nodes > 1 ? shape.nodes * slots : nodes);
    json_object_del(request, KEY(nproc_per_node));
    json_set_long(request, KEY(cpus_per_task),
                  on_a_node * shape.ranks_per_node * MAX(shape.cpus_per_rank, 1));
    set_gpus(request, KEY(gpus_per_node), gpus);
    scale_gres(request, on_a_node);
    if (size_parse(spec_mem(request) ?: "", &bytes)) {
        AUTO_FREE char *size = xformat("%ldM", divide_up(bytes, 1 << 20) * on_a_node);
        json_set_text(request, KEY(mem), size);
    }
}

long packing_share_of_time(const json_t *settings, long runs)
{
    enum {
        BETWEEN_RUNS = 1,
        START_AND_END = 60,
        LONGEST = 365 * 24 * 3600
    };
    struct packing packing = packing_of(settings);
    long limit = spec_time(settings);
    long turns = divide_up(divide_up(runs, packing.workers), packing.slots);

    return limit ? MIN(turns * (limit + BETWEEN_RUNS) + START_AND_END, LONGEST) : 0;
}

double packing_reserve(const json_t *settings, double length, double *lead)
{
    double limit = (double)spec_time(settings);

    *lead = settings_warning_lead(settings, limit > 0 ? MIN(limit, length) : length);
    return allocation_reserve(length, *lead);
}

bool packing_has_time(const json_t *settings, struct time_left time)
{
    double limit = (double)spec_time(settings);
    double lead;
    double usable = time.left - packing_reserve(settings, time.length, &lead);

    if (usable <= 0)
        return false;
    /* It should have at least as long to work as to save. */
    if (spec_resumable(settings))
        return time.is_first || usable > 2 * lead;
    if (limit > 0)
        return limit <= (time.is_first ? time.length : usable);
    return time.is_first || time.longest_run < usable - lead;
}
