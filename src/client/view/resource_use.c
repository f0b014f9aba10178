#include "client/view/resource_use.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "core/settings.h"
#include "store/records.h"

enum {
    TELLING_SECONDS = 60, /* A shorter attempt is mostly start-up. */
    FAR = 4,              /* A request this many times the use is far too large. */
    IDLE_LOAD = 2,
    LOW_LOAD = 30,
    SPARE_CPUS = 3,
    SPARE_GIBIBYTES = 4,
    GIBIBYTE = 1 << 30
};

/* The node with the highest `key` stands for all, with what it was given. */
static void keep_peak(json_t *sum, const json_t *node, const char *key, const char *given)
{
    if (!json_object_get(node, key) || json_get_double(node, key) < json_get_double(sum, key))
        return;
    json_object_set(sum, key, json_object_get(node, key));
    if (given && json_object_get(node, given))
        json_object_set(sum, given, json_object_get(node, given));
}

static void add_node(json_t *sum, const json_t *node)
{
    keep_peak(sum, node, "seconds", NULL);
    keep_peak(sum, node, "peak_memory", "memory");
    keep_peak(sum, node, "gpu_peak_memory", "gpu_memory");
    for (const char *const *key = WORDS("cpu_seconds", "cpus", "gpus"); *key; key++)
        if (json_is_number(json_object_get(node, *key)))
            json_set_double(sum, *key, json_get_double(sum, *key) + json_get_double(node, *key));
    json_array_extend(json_object_get(sum, "gpu_loads"), json_object_get(node, "gpu_loads"));
    json_set_long(sum, "nodes", json_get_long(sum, "nodes") + 1);
}

json_t *use_of_attempt(const struct attempt_facts *facts, long attempt, const char *records)
{
    json_t *sum = json_object();

    for (const char *const *key =
             WORDS("nodes", "seconds", "cpu_seconds", "cpus", "peak_memory", "memory", "gpus",
                   "gpu_peak_memory", "gpu_memory", "gpu_hours");
         *key; key++)
        json_object_set_new(sum, *key, json_null());
    json_object_set_new(sum, "gpu_loads", json_array());
    for (size_t i = 0; i < facts->hosts.count; i++) {
        json_t *told = json_object_get(json_array_get(facts->nodes, i), "usage");
        AUTO_FREE char *path = told ? NULL : usage_path(records, attempt, (long)i);
        AUTO_JSON *node = told ? json_incref(told) : json_file_first_line(path);
        if (json_is_object(node))
            add_node(sum, node);
    }
    if (!json_get_long(sum, "nodes")) {
        json_decref(sum);
        return json_null();
    }
    /* The GPUs are held while data is staged too, and a node that died has held its share. */
    double held = MAX(facts->ended - facts->started, json_get_double(sum, "seconds"));
    double gpus = json_get_double(sum, "gpus") / json_get_double(sum, "nodes") *
                  (double)((long)facts->hosts.count + facts->spare_nodes);
    json_set_double(sum, "gpu_hours", round(gpus * held / 3600 * 1e6) / 1e6);
    return sum;
}

static double cpus_used(const json_t *use)
{
    return json_get_double(use, "cpu_seconds") / MAX(json_get_double(use, "seconds"), 0.001);
}

static double mean_load(const json_t *use)
{
    const json_t *loads = json_object_get(use, "gpu_loads");
    double sum = 0;

    for (size_t i = 0; i < json_array_size(loads); i++)
        sum += json_number_value(json_array_get(loads, i));
    return json_array_size(loads) ? sum / (double)json_array_size(loads) : NAN;
}

static void add_share(struct strbuf *line, long used, long given)
{
    AUTO_FREE char *part = size_format(used);
    AUTO_FREE char *whole = size_format(given);

    strbuf_format(line, "%s%s%s", part, given ? " of " : "", given ? whole : "");
}

void use_in_words(const json_t *use, struct strvec *lines)
{
    double cpus = json_get_double(use, "cpus");
    double gpus = json_get_double(use, "gpus");
    AUTO_STRBUF line = {0};

    if (!json_is_object(use))
        return;
    strbuf_format(&line, "used %.1f", cpus_used(use));
    if (cpus > 0)
        strbuf_format(&line, " of %.0f", cpus);
    strbuf_format(&line, " CPU%s on average, and ", cpus == 1 ? "" : "s");
    add_share(&line, json_get_long(use, "peak_memory"), json_get_long(use, "memory"));
    strbuf_format(&line, " memory at the peak%s",
                  json_get_long(use, "nodes") > 1 ? " on one node" : "");
    strvec_add_owned(lines, strbuf_take(&line));
    if (gpus == 0)
        return;
    strbuf_format(&line, "%.0f GPU%s: ", gpus, gpus == 1 ? "" : "s");
    if (isnan(mean_load(use)))
        strbuf_add_text(&line, "load not measured, ");
    else
        strbuf_format(&line, "%.0f%% load on average, ", mean_load(use));
    if (json_get_long(use, "gpu_memory")) {
        add_share(&line, json_get_long(use, "gpu_peak_memory"), json_get_long(use, "gpu_memory"));
        strbuf_add_text(&line, " memory at the peak, ");
    }
    strbuf_format(&line, "%.2f GPU-hours", json_get_double(use, "gpu_hours"));
    strvec_add_owned(lines, strbuf_take(&line));
}

static void advise_on_gpus(const json_t *use, struct strvec *advice)
{
    const json_t *loads = json_object_get(use, "gpu_loads");
    size_t count = json_array_size(loads);
    double cpus = json_get_double(use, "cpus");
    size_t idle = 0;

    for (size_t i = 0; i < count; i++)
        idle += json_number_value(json_array_get(loads, i)) < IDLE_LOAD;
    if (idle && idle == count)
        strvec_format(advice, "%s sat idle; check that the program uses CUDA, or ask for no GPU",
                      count > 1 ? "every GPU" : "the GPU");
    else if (idle)
        strvec_format(advice,
                      "%zu of %zu GPUs sat idle; ask for fewer, or start a rank on each with "
                      "--nproc-per-node gpu",
                      idle, count);
    else if (mean_load(use) < LOW_LOAD)
        strvec_format(advice, "GPU load was only %.0f%%; %s", mean_load(use),
                      cpus > 0 && cpus_used(use) > 0.8 * cpus
                          ? "the CPUs were all busy, so try a higher --cpus-per-task"
                          : "try more loader workers, staged data or a larger batch");
}

static void advise_on_cpus(const json_t *use, double most_used, const json_t *settings,
                           struct strvec *advice)
{
    double given = json_get_double(use, "cpus");
    double ranks = json_get_double(use, "nodes") * (double)settings_shape(settings).ranks_per_node;
    double enough = MAX(ceil(1.5 * most_used / ranks), 1);

    if (given >= FAR * most_used && given - enough * ranks >= SPARE_CPUS &&
        enough < (double)settings_shape(settings).cpus_per_rank)
        strvec_format(advice, "it had %.0f CPUs and used %.1f; --cpus-per-task %.0f would do",
                      given, most_used, enough);
}

static void advise_on_memory(const json_t *use, long peak, struct strvec *advice)
{
    long given = json_get_long(use, "memory");
    long enough = (long)ceil(1.5 * (double)peak / GIBIBYTE);
    AUTO_FREE char *had = size_format(given);
    AUTO_FREE char *used = size_format(peak);

    if (given / FAR >= peak && given / GIBIBYTE - enough >= SPARE_GIBIBYTES)
        strvec_format(advice,
                      "it had %s of memory and used %s; --mem %ldG would do, and may start sooner",
                      had, used, MAX(enough, 1));
}

void use_advise(const json_t *attempts, const json_t *settings, struct strvec *advice)
{
    const json_t *latest = NULL;
    double most_cpus = 0;
    long peak = 0;
    bool ran_out = false;

    for (size_t i = 0; i < json_array_size(attempts); i++) {
        const json_t *attempt = json_array_get(attempts, i);
        const json_t *use = json_object_get(attempt, "usage");
        ran_out = ran_out || text_equal(json_get_text(attempt, "ended_by"), "out_of_memory");
        peak = MAX(peak, json_get_long(use, "peak_memory"));
        if (json_get_double(use, "seconds") >= TELLING_SECONDS) {
            latest = use;
            most_cpus = MAX(most_cpus, cpus_used(use));
        }
    }
    /* Of an existing script, only what runs on the batch host is seen. */
    if (!latest || spec_script(settings))
        return;
    advise_on_gpus(latest, advice);
    /* Whole nodes come with whatever they have. */
    if (spec_exclusive(settings))
        return;
    advise_on_cpus(latest, most_cpus, settings, advice);
    if (!ran_out)
        advise_on_memory(latest, peak, advice);
}

double use_gpu_hours(const json_t *attempts)
{
    double hours = 0;

    for (size_t i = 0; i < json_array_size(attempts); i++)
        hours +=
            json_get_double(json_object_get(json_array_get(attempts, i), "usage"), "gpu_hours");
    return hours;
}
