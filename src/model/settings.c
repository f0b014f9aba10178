#include "model/settings.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "os/signals.h"

const char *const memory_settings[] = {"mem", "mem_per_cpu", "mem_per_gpu", NULL};
const char *const gpu_settings[] = {"gpus", "gpus_per_node", "gres", NULL};
const char *const objective_settings[] = {"minimize", "maximize", NULL};
static const char *const python_settings[] = {"conda", "venv", "uv", "pixi", NULL};
static const char *const merged_by_name[] = {"env", "params", NULL};

static void drop_group_if_set(json_t *settings, const json_t *over, const char *const *group)
{
    bool is_set = false;

    for (const char *const *key = group; *key; key++)
        is_set = is_set || json_object_get(over, *key);
    for (const char *const *key = group; is_set && *key; key++)
        json_object_del(settings, *key);
}

void settings_merge(json_t *settings, const json_t *over)
{
    const char *key;
    json_t *value;

    drop_group_if_set(settings, over, memory_settings);
    drop_group_if_set(settings, over, gpu_settings);
    drop_group_if_set(settings, over, objective_settings);
    drop_group_if_set(settings, over, python_settings);
    json_object_foreach ((json_t *)over, key, value) {
        json_t *earlier = json_object_get(settings, key);
        if (json_is_null(value)) {
            json_object_del(settings, key);
        } else if (earlier && words_find(merged_by_name, key) >= 0) {
            json_t *merged = json_copy(earlier);
            json_object_update(merged, value);
            json_object_set_new(settings, key, merged);
        } else {
            json_object_set(settings, key, value);
        }
    }
}

long settings_seconds(const json_t *settings, const char *key)
{
    long seconds;

    return duration_parse(json_get_text_or(settings, key, ""), &seconds) ? seconds : 0;
}

long settings_number(const json_t *settings, const char *key, long fallback)
{
    return json_is_integer(json_object_get(settings, key)) ? json_get_long(settings, key)
                                                           : fallback;
}

const json_t *settings_script(const json_t *settings)
{
    return json_object_get(settings, "script");
}

const char *settings_host(const json_t *settings)
{
    const char *host = json_get_text(settings, "host");

    return text_equal(host, "local") ? NULL : host;
}

bool settings_are_strict(const json_t *settings)
{
    return !json_is_false(json_object_get(settings, "strict"));
}

bool settings_on_slurm(const json_t *settings)
{
    return text_equal(json_get_text(settings, "backend"), "slurm") ||
           settings_in_allocation(settings);
}

bool settings_in_allocation(const json_t *settings)
{
    return text_equal(json_get_text(settings, "backend"), "allocation");
}

bool settings_in_workers(const json_t *settings)
{
    return settings_in_allocation(settings) ||
           (settings_number(settings, "workers", 0) > 0 && settings_on_slurm(settings));
}

/* 0 unless it is a fraction from 0.01 up to, but not with, 1. */
static long gpu_request_share(const char *request)
{
    const char *colon = strrchr(request, ':');
    const char *amount = colon ? colon + 1 : request;
    const char *digits = text_after(amount + (*amount == '0'), ".");
    long share = digits && !digits[strspn(digits, "0123456789")]
                     ? lround(strtod(amount, NULL) * WHOLE_GPU)
                     : 0;

    return share >= WHOLE_GPU / 100 && share < WHOLE_GPU ? share : 0;
}

long gpu_request_count(const char *request)
{
    const char *colon = strrchr(request, ':');
    long count;

    if (colon == request)
        return -1;
    return number_parse(colon ? colon + 1 : request, &count) ? count
           : gpu_request_share(request) ? 1
                                        : -1;
}

/* "gpu", "gpu:2", "gpu:a100" or "gpu:a100:2", among other resources. */
static long gpus_in_gres(const char *gres)
{
    AUTO_STRVEC items = {0};
    long total = -1;

    strvec_split(&items, gres, ',');
    for (size_t i = 0; i < items.count; i++) {
        if (text_equal(items.items[i], "gpu") || text_after(items.items[i], "gpu:")) {
            long count = gpu_request_count(items.items[i]);
            total = MAX(total, 0) + (count < 0 ? 1 : count);
        }
    }
    return total;
}

struct shape settings_shape(const json_t *settings)
{
    const char *total = json_get_text(settings, "gpus");
    const char *per_node = json_get_text(settings, "gpus_per_node");
    struct shape shape = {
        .nodes = MAX(settings_number(settings, "nodes", 1), 1),
        .spare_nodes = settings_number(settings, "spare_nodes", 0),
        .ranks_per_node = settings_number(settings, "nproc_per_node", 1),
        .cpus_per_rank = settings_number(settings, "cpus_per_task", 0),
        .distributed =
            json_object_get(settings, "nodes") || json_object_get(settings, "nproc_per_node"),
    };

    shape.first_node = settings_number(settings, "node_rank", 0);
    shape.own_nodes = json_object_get(settings, "node_rank") ? 1 : shape.nodes;
    if (total)
        shape.gpus_per_node = (gpu_request_count(total) + shape.nodes - 1) / shape.nodes;
    else if (per_node)
        shape.gpus_per_node = gpu_request_count(per_node);
    else
        shape.gpus_per_node = gpus_in_gres(json_get_text_or(settings, "gres", ""));
    shape.gpu_share = gpu_request_share(total ?: per_node ?: "");
    if (text_equal(json_get_text(settings, "nproc_per_node"), "gpu"))
        shape.ranks_per_node = MAX(shape.gpus_per_node, 1);
    if (settings_script(settings)) {
        shape.nodes = shape.own_nodes = shape.ranks_per_node = 1;
        shape.distributed = false;
        shape.own_steps = true;
    }
    return shape;
}

char *settings_master(const json_t *settings, long *port)
{
    enum {
        TORCH_PORT = 29500,
        LAST_PORT = 65535
    };
    const char *master = json_get_text_or(settings, "master", "");
    bool bracketed = *master == '[';
    size_t length = strcspn(master + bracketed, bracketed ? "]" : ":");
    const char *rest = master + bracketed + length;

    *port = TORCH_PORT;
    if (!length || (bracketed && *rest++ != ']') ||
        (*rest &&
         (*rest != ':' || !number_parse(rest + 1, port) || *port < 1 || *port > LAST_PORT)))
        return NULL;
    return xstrndup(master + bracketed, length);
}

static bool is_never_warned(const json_t *settings)
{
    return settings_script(settings) && !json_object_get(settings, "warn") &&
           !json_object_get(settings, "warn_signal");
}

double settings_warning_lead(const json_t *settings, double limit)
{
    enum {
        SHORTEST = 60,
        LONGEST = 15 * 60
    };

    if (json_object_get(settings, "warn") || is_never_warned(settings))
        return (double)settings_seconds(settings, "warn");
    /* A tenth of the limit, within bounds that leave most of a short limit for work. */
    return MIN(MAX(limit / 10, MIN(limit / 4, SHORTEST)), LONGEST);
}

int settings_warning_signal(const json_t *settings)
{
    const char *name = json_get_text(settings, "warn_signal");

    return name ? signal_parse(name) : is_never_warned(settings) ? 0 : SIGUSR1;
}

double settings_teardown_time(const json_t *settings)
{
    const long usual = 60;

    if (!json_array_size(json_object_get(settings, "teardown")))
        return 0;
    return (double)(settings_seconds(settings, "teardown_time") ?: usual);
}
