#include "local/allocation.h"

#include <unistd.h>

#include "node/node.h"
#include "os/process.h"

static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    (void)self;
    return node_fork(run, run->shape.first_node + number, in, out, err);
}

int local_open_allocation(struct allocation *self, struct assignment *run,
                          const struct journal *journal, const struct grant *grant,
                          struct error *err)
{
    size_t share = grant->gpus.count / (size_t)run->shape.own_nodes;
    long runs = run->plan->run_count;
    long port;
    AUTO_FREE char *master = settings_master(run->settings, &port);

    (void)journal;
    (void)err;
    *self = (struct allocation){.place.job.backend = "local",
                                .place.source = process_identity(getpid()),
                                .host_list = host_name(),
                                .master = "127.0.0.1",
                                .nodes_on_machine =
                                    run->shape.own_nodes *
                                    MIN(runs, settings_number(run->settings, "max_parallel", runs)),
                                .launches = run->shape.own_nodes,
                                .launch = launch};
    self->place.job.process = self->place.source;
    self->place.job.job_id = allocation_keep(self, xformat("local-%d", getpid()));
    for (long node = 0; node < run->shape.nodes; node++) {
        long own = node - run->shape.first_node;
        bool here = own >= 0 && own < run->shape.own_nodes;
        struct strvec part = {here && share ? grant->gpus.items + (size_t)own * share : NULL,
                              .count = here ? share : 0};
        /* Every machine must name node 0 alike, since per_host goes by it. */
        strvec_add(&self->place.hosts, node == 0 && master ? master
                                       : here              ? host_name()
                                                           : "elsewhere");
        if (grant->names_gpus)
            strvec_add_owned(&self->place.gpus, strvec_join(&part, ","));
    }
    /* The machine's GPUs may have been divided for a run that named no number. */
    if (grant->names_gpus && run->shape.gpus_per_node < 0) {
        AUTO_FREE char *count = xformat("%zu", share);
        json_set_text(run->settings, "gpus_per_node", count);
        run->shape = settings_shape(run->settings);
    }
    return 0;
}
