#include "platform/gridengine/request.h"

#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "core/settings.h"
#include "platform/gridengine/client.h"
#include "platform/gridengine/site.h"
#include "platform/qsub/options.h"

enum {
    MEGABYTE = 1 << 20
};

static int add_resources(const json_t *settings, enum request_use use, struct strvec *words,
                         struct error *err)
{
    struct shape shape = settings_shape(settings);
    long nodes = MAX(spec_nodes(settings), 1);
    long cpus = shape.ranks_per_node * MAX(shape.cpus_per_rank, 1);
    long slots = cpus;
    long bytes = qsub_memory(settings, cpus, shape.gpus_per_node);
    struct site_resources site;

    if (nodes * cpus > 1) {
        const char *name = site_parallel_env(settings, nodes, &slots, err);
        if (!name)
            return -1;
        strvec_add(words, "-pe");
        add_option(words, name, "%ld", nodes * slots);
    }
    if (shape.gpus_per_node <= 0 && !bytes && !spec_exclusive(settings))
        return 0;
    if (site_resources(settings, &site, err) < 0)
        return -1;
    if ((shape.gpus_per_node > 0 && !site.gpu.name) || (bytes && !site.memory.name))
        return error_usage(err, "which resource of 'qconf -sc' counts %s here? Name it as %s",
                           bytes && !site.memory.name ? "memory" : "GPUs",
                           bytes && !site.memory.name ? KEY(mem_resource) : KEY(gpu_resource));
    if (shape.gpus_per_node > 0 && nodes > 1 && site.gpu.is_per_job)
        return error_usage(err,
                           "this site counts %s only on a job's first node, so a run with GPUs "
                           "must have one node",
                           site.gpu.name);
    if (spec_exclusive(settings) && !site.exclusive.name)
        return error_usage(err,
                           "this site has no resource for whole nodes; ask for all their CPUs");
    /* A share is rounded down, or the shares of a node would add up to more than was meant. */
    long millionths = shape.gpus_per_node * WHOLE_GPU / (site.gpu.is_per_slot ? slots : 1);
    if (shape.gpus_per_node > 0)
        add_option(words, "-l", "%s=%.9g", site.gpu.name, (double)millionths / WHOLE_GPU);
    if (bytes && (use != FOR_TRIAL || site.memory.is_consumable))
        add_option(words, "-l", "%s=%ldM", site.memory.name,
                   (bytes / (site.memory.is_per_slot ? slots : 1) + MEGABYTE - 1) / MEGABYTE);
    if (spec_exclusive(settings))
        add_option(words, "-l", "%s=true", site.exclusive.name);
    return 0;
}

/* Of two options for one thing, the later wins. */
int request_words(const json_t *settings, enum request_use use, struct strvec *words,
                  struct error *err)
{
    AUTO_STRVEC avoided = {0};

    if (use != FOR_QRSH) {
        strvec_add_all(words, WORDS("-r", "y"));
        qsub_add_mail(settings, words);
    }
    qsub_add_given(settings, words);
    strvec_add(words, "-hard");
    qsub_add_name(settings, words);
    if (spec_partition(settings))
        add_option(words, "-q", "%s", spec_partition(settings));
    if (spec_account(settings))
        add_option(words, "-P", "%s", spec_account(settings));
    if (spec_time(settings))
        add_option(words, "-l", "h_rt=%ld", spec_time(settings));
    hostlist_expand(&avoided, spec_exclude(settings) ?: "");
    AUTO_FREE char *hosts = strvec_join(&avoided, "|");
    if (avoided.count)
        add_option(words, "-l", "h=!(%s)", hosts);
    if (spec_constraint(settings))
        return error_usage(err,
                           "Grid Engine has no constraint; use the site's own resources, as in "
                           "--qsub '-l NAME=VALUE'");
    return qsub_refuse_foreign(settings, err) < 0 ? -1 : add_resources(settings, use, words, err);
}

int request_verify(const json_t *settings, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_RESULT result = {0};

    strvec_add(&argv, "qsub");
    if (request_words(settings, FOR_TRIAL, &argv, err) < 0)
        return -1;
    if (strvec_has(&argv, "-w"))
        return 0;
    strvec_add_all(&argv, WORDS("-w", "v"));
    struct command command = {
        .argv = strvec_words(&argv), .input = "true\n", .timeout = GRID_TIMEOUT};
    if (command_run(&command, &result, err) == 0)
        return 0;
    const char *said = strbuf_text(&result.err);
    /* It takes no measured value into account, so it knows of no queue that has one. */
    if (strstr(said, "requests unknown resource") && (spec_qsub(settings) || spec_script(settings)))
        return 0;
    if (result.cut_short || result.exit_code == 127 || strstr(said, "commlib"))
        return -1;
    if (!strstr(said, "no suitable queues"))
        return error_usage(err, "Grid Engine refuses the request: %.*s", (int)strcspn(said, "\n"),
                           said);
    AUTO_STRVEC lines = {0};
    const char *cause = "has no suitable queue";
    strvec_split(&lines, said, '\n');
    for (size_t i = 0; i < lines.count; i++)
        if (!strstr(lines.items[i], "not contained in"))
            cause = strstr(lines.items[i], "cannot run") ?: cause;
    return error_usage(err,
                       "Grid Engine would never start this job, which %s; see 'stint info', or "
                       "skip this check with --qsub '-w n'",
                       cause);
}
