/* When a run has ended for good: lets go of the data that its nodes have cached for it. */
#include "exec/supervise/hooks.h"
#include "exec/supervise/placement.h"
#include "os/environment.h"
#include "os/pool.h"
#include "os/process.h"
#include "os/spawn.h"
#include "plugins/data/disk.h"
#include "plugins/data/hold.h"
#include "plugins/data/layer.h"
#include "plugins/data/peers.h"

enum {
    STEP_SECONDS = 60,
    SSH_SECONDS = 20,
    HURRIED_SECONDS = 3, /* The scheduler's KILL is on its way. */
};

/* Every part of this is a courtesy. What it misses goes when the node's next job sweeps. */
struct release {
    const struct supervisor *self;
    const char *const *words;
    struct strvec hosts;
};

static void release_in_step(const struct release *release, const struct assignment *run)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    release->self->allocation->step(run, &argv, &env);
    strvec_add(&argv, own_program());
    strvec_add_all(&argv, release->words);

    command_run(
        &(struct command){.argv = strvec_words(&argv), .env = &env, .timeout = STEP_SECONDS},
        &result, NULL);
}

static void release_in_allocation(const struct release *release)
{
    struct assignment on_spares = *release->self->run;
    AUTO_STRVEC spares = {0};

    release_in_step(release, release->self->run);
    placement_idle_spares(release->self, &spares);
    AUTO_FREE char *hosts = strvec_join(&spares, ",");
    on_spares.shape.hosts = hosts;
    on_spares.shape.nodes = (long)spares.count;
    if (spares.count)
        release_in_step(release, &on_spares);
}

static void release_over_ssh(size_t item, size_t worker, void *context)
{
    const struct release *release = context;
    double timeout = release->self->terminated_at > 0 ? HURRIED_SECONDS : SSH_SECONDS;
    AUTO_STRVEC argv = {0};
    AUTO_RESULT result = {0};

    (void)worker;
    peer_command(release->hosts.items[item], release->words, &argv);
    command_run(&(struct command){.argv = strvec_words(&argv), .timeout = timeout}, &result, NULL);
}

static bool uses_peers(json_t *sets)
{
    const char *name;
    json_t *set;

    json_object_foreach (sets, name, set)
        if (json_array_size(json_object_get(set, "peers")))
            return true;
    return false;
}

/* The nodes that the run has used, less those that are reached in another way. */
static void add_distant_hosts(const struct supervisor *self, bool by_step, struct strvec *hosts)
{
    for (size_t i = 0; i < self->attempts.count; i++) {
        AUTO_FACTS facts = attempt_facts(&self->attempts.items[i]);
        for (size_t j = 0; j < facts.hosts.count; j++) {
            int node =
                words_find(strvec_words(&self->allocation->place.hosts), facts.hosts.items[j]);
            if (node < 0 || (node > 0 && !by_step))
                strvec_add_unique(hosts, facts.hosts.items[j]);
        }
    }
}

static void release_data(struct supervisor *self)
{
    json_t *sets = spec_data(self->run->settings);
    AUTO_STRVEC env = {0};

    if (!json_object_size(sets))
        return;
    env_inherit(&env);
    assignment_export(self->run, &env);
    AUTO_FREE char *scratch = disk_scratch_setting(self->run, &env, NULL);
    struct hash owner = hold_owner(self->run);
    struct release release = {
        .self = self, .words = WORDS("internal-data-release", scratch ? scratch : "", owner.hex)};
    /* A job that is being ended can start no step. */
    bool by_step = self->allocation->step &&
                   self->run->shape.nodes + self->run->shape.spare_nodes > 1 &&
                   self->terminated_at == 0;

    data_release(scratch, owner.hex);
    if (by_step)
        release_in_allocation(&release);
    if (self->allocation->step && uses_peers(sets))
        add_distant_hosts(self, by_step, &release.hosts);
    pool_run(release.hosts.count, POOL_MOST_WORKERS, release_over_ssh, &release);
    strvec_free(&release.hosts);
}

const struct hook data_hook = {.tidy = release_data};
