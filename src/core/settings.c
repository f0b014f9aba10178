#include "core/settings.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/forms.h"
#include "os/signals.h"

const char *const memory_settings[] = {KEY(mem), KEY(mem_per_cpu), KEY(mem_per_gpu), NULL};
const char *const gpu_settings[] = {KEY(gpus), KEY(gpus_per_node), KEY(gres), NULL};
static const char *const objective_settings[] = {KEY(minimize), KEY(maximize), NULL};
static const char *const python_settings[] = {KEY(conda), KEY(venv), KEY(uv), KEY(pixi), NULL};
static const char *const merged_by_name[] = {KEY(env), KEY(params), NULL};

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
        } else if (text_equal(key, KEY(pass_as))) {
            json_object_set_new(settings, key, forms_merge(earlier, value));
        } else if (earlier && words_find(merged_by_name, key) >= 0) {
            json_t *merged = json_copy(earlier);
            json_object_update(merged, value);
            json_object_set_new(settings, key, merged);
        } else {
            json_object_set(settings, key, value);
        }
    }
}

void settings_merge_flags(json_t *flags, const json_t *more)
{
    const char *key;
    json_t *value;

    settings_merge(flags, more);
    json_object_foreach ((json_t *)more, key, value)
        if (json_is_null(value))
            json_object_set(flags, key, value);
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

const char *settings_host(const json_t *settings)
{
    const char *host = spec_host(settings);

    return text_equal(host, "local") ? NULL : host;
}

const struct platform *platform_of(const json_t *settings)
{
    return platform_named(spec_backend(settings)) ?: platforms[0];
}

bool settings_in_workers(const json_t *settings)
{
    return platform_of(settings)->is_enclosing || platform_of(settings)->is_shared ||
           (spec_workers(settings) > 0 && platform_of(settings)->is_cluster);
}

int settings_refuse_launcher(const json_t *settings, struct error *err)
{
    bool has_mpi = spec_mpi(settings) && !text_equal(spec_mpi(settings), "none");

    return spec_spare_nodes(settings) || has_mpi
               ? error_usage(err, "%s does not work on %s; leave it out",
                             has_mpi ? KEY(mpi) : KEY(spare_nodes), platform_of(settings)->title)
               : 0;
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
    const char *total = spec_gpus(settings);
    const char *per_node = spec_gpus_per_node(settings);
    struct shape shape = {
        .nodes = MAX(spec_nodes(settings) ?: 1, 1),
        .spare_nodes = spec_spare_nodes(settings),
        .ranks_per_node = settings_number(settings, KEY(nproc_per_node), 1),
        .cpus_per_rank = spec_cpus_per_task(settings),
        .distributed = SPEC_HAS(settings, nodes) || spec_nproc_per_node(settings),
    };

    shape.first_node = spec_node_rank(settings);
    shape.own_nodes = SPEC_HAS(settings, node_rank) ? 1 : shape.nodes;
    if (total)
        shape.gpus_per_node = (gpu_request_count(total) + shape.nodes - 1) / shape.nodes;
    else if (per_node)
        shape.gpus_per_node = gpu_request_count(per_node);
    else
        shape.gpus_per_node = gpus_in_gres(spec_gres(settings) ?: "");
    shape.gpu_share = gpu_request_share(total ?: per_node ?: "");
    if (text_equal(json_get_text(settings, KEY(nproc_per_node)), "gpu"))
        shape.ranks_per_node = MAX(shape.gpus_per_node, 1);
    if (spec_script(settings)) {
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
    const char *master = spec_master(settings) ?: "";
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
    return spec_script(settings) && !SPEC_HAS(settings, warn) && !SPEC_HAS(settings, warn_signal);
}

double settings_warning_lead(const json_t *settings, double limit)
{
    enum {
        SHORTEST = 60,
        LONGEST = 15 * 60
    };

    if (SPEC_HAS(settings, warn) || is_never_warned(settings))
        return (double)spec_warn(settings);
    /* A tenth of the limit, within bounds that leave most of a short limit for work. */
    return MIN(MAX(limit / 10, MIN(limit / 4, SHORTEST)), LONGEST);
}

int settings_warning_signal(const json_t *settings)
{
    const char *name = spec_warn_signal(settings);

    return name ? signal_parse(name) : is_never_warned(settings) ? 0 : SIGUSR1;
}

double settings_teardown_time(const json_t *settings)
{
    const long usual = 60;

    if (!json_array_size(spec_teardown(settings)))
        return 0;
    return (double)(spec_teardown_time(settings) ?: usual);
}

const char *const notify_event_names[] = {"ended", "failed", "nan", "stalled", "preempted", NULL};
