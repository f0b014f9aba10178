#include "platform/pbs/request.h"

#include <string.h>

#include "base/text.h"
#include "core/settings.h"
#include "platform/qsub/options.h"

enum {
    MEGABYTE = 1 << 20
};

const char *pbs_gpu_resource(const json_t *settings)
{
    return spec_gpu_resource(settings) ?: "ngpus";
}

/* PBS refuses a select statement beside another, or beside resources for the whole job. */
static bool has_own_chunks(const json_t *settings)
{
    AUTO_STRVEC given = {0};

    qsub_add_given(settings, &given);
    for (size_t i = 0; i < given.count; i++) {
        AUTO_FREE char *list = xformat(",%s", text_after(given.items[i], "-l") ?: given.items[i]);
        if (text_contains_any(list, WORDS(",select=", ",nodes=", ",ncpus=", ",mem=", ",ngpus=")))
            return true;
    }
    return false;
}

struct chunk pbs_chunk(const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    struct chunk chunk = {MAX(spec_nodes(settings), 1),
                          shape.ranks_per_node * MAX(shape.cpus_per_rank, 1),
                          .gpus = MAX(shape.gpus_per_node, 0)};

    chunk.memory = qsub_memory(settings, chunk.cpus, chunk.gpus);
    bool is_plain =
        chunk.nodes * chunk.cpus == 1 && !chunk.gpus && !chunk.memory && !spec_constraint(settings);
    return is_plain || has_own_chunks(settings) ? (struct chunk){0} : chunk;
}

static void add_select(const json_t *settings, struct strvec *words)
{
    struct chunk chunk = pbs_chunk(settings);
    AUTO_STRBUF select = {0};
    AUTO_STRVEC features = {0};

    if (!chunk.nodes)
        return;
    /* Or OMP_NUM_THREADS would give each rank the whole node's. */
    strbuf_format(&select, "select=%ld:ncpus=%ld:ompthreads=%ld", chunk.nodes, chunk.cpus,
                  chunk.cpus / settings_shape(settings).ranks_per_node);
    if (chunk.gpus)
        strbuf_format(&select, ":%s=%ld", pbs_gpu_resource(settings), chunk.gpus);
    if (chunk.memory)
        strbuf_format(&select, ":%s=%ldmb", spec_mem_resource(settings) ?: "mem",
                      (chunk.memory + MEGABYTE - 1) / MEGABYTE);
    strvec_split(&features, spec_constraint(settings) ?: "", ',');
    for (size_t i = 0; i < features.count; i++)
        strbuf_format(&select, ":%s", features.items[i]);
    add_option(words, "-l", "%s", select.data);
}

static void add_place(const json_t *settings, struct strvec *words)
{
    bool scatters = pbs_chunk(settings).nodes > 1;

    for (size_t i = 0; i < words->count; i++)
        if (strstr(words->items[i], "place="))
            return;
    if (scatters || spec_exclusive(settings))
        add_option(words, "-l", "place=%s%s", scatters ? "scatter" : "free",
                   spec_exclusive(settings) ? ":exclhost" : "");
}

/* Of two options for one thing, the later wins. */
void pbs_request(const json_t *settings, struct strvec *words)
{
    qsub_add_mail(settings, words);
    qsub_add_given(settings, words);
    add_place(settings, words);
    add_select(settings, words);
    qsub_add_name(settings, words);
    if (spec_partition(settings))
        add_option(words, "-q", "%s", spec_partition(settings));
    if (spec_account(settings))
        add_option(words, "-A", "%s", spec_account(settings));
    if (spec_time(settings))
        add_option(words, "-l", "walltime=%ld", spec_time(settings));
}
