#include "platform/machines/shares.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "core/settings.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/machines/allocation.h"
#include "platform/machines/roster.h"
#include "plugins/data/cache.h"
#include "store/layout.h"

enum {
    LONGEST_PAUSE = 30
};

/* What a run has beyond this machine. */
struct claim {
    pid_t supervisor;
    char *turn;
    struct roster others;
};

struct shares {
    struct slots slots;
    struct slots *ledger;
    const struct store *store;
    long submission;
    const char *lease; /* Its path. */
    struct claim next; /* From `fit` until `hold`. */
    struct claim *claims;
    size_t count;
    long turns_taken;
    double ask_others_at;
    double pause;
};

static void claim_free(struct claim *claim)
{
    while (claim->others.count)
        connection_close(&claim->others.connections[--claim->others.count]);
    free(claim->others.connections);
    free(claim->turn);
    *claim = (struct claim){0};
}

static void give_back(struct claim *claim)
{
    if (claim->turn)
        unlink(claim->turn);
    claim_free(claim);
}

/* A turn is a file named NUMBER.LEASE, and counts for as long as that lease does. */
static long count_turns(const struct shares *self, const char *folder)
{
    AUTO_FREE char *leases = path_parent(self->lease);
    AUTO_STRVEC names = {0};
    long count = 0;

    folder_look_afresh(folder);
    folder_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        const char *dot = strchr(names.items[i], '.');
        AUTO_FREE char *lease = path_join(leases, dot ? dot + 1 : "");
        count += dot && !file_is_absent(lease);
    }
    return count;
}

/* Each writes before it counts, so of two that race at least one sees the other, and steps back. */
static bool take_turn(struct shares *self, long most)
{
    AUTO_FREE char *folder = most ? path_join(env_own(JOB_FOLDER), RECORDS_TURNS) : NULL;

    if (!most)
        return true;
    if (count_turns(self, folder) >= most || folder_make(folder, NULL) < 0)
        return false;
    self->next.turn = xformat("%s/%ld.%s", folder, ++self->turns_taken, path_name(self->lease));
    return file_write(self->next.turn, "", 0, 0644, NULL) == 0 && count_turns(self, folder) <= most;
}

static json_t *share_of_one_node(const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    const char *given = spec_gpus(settings) ?: spec_gpus_per_node(settings) ?: "";
    const char *colon = strrchr(given, ':');
    AUTO_FREE char *gpus = xformat("%.*s%ld", colon ? (int)(colon + 1 - given) : 0, given,
                                   MAX(shape.gpus_per_node, 0));
    json_t *share =
        json_pack("{sssI}", KEY(gpus), shape.gpu_share ? given : gpus, KEY(cpus_per_task),
                  (json_int_t)shape.ranks_per_node * MAX(shape.cpus_per_rank, 1));

    json_object_set(share, KEY(exclusive), json_object_get(settings, KEY(exclusive)));
    json_object_set(share, KEY(slots), json_object_get(settings, KEY(slots)));
    return share;
}

/* It asks them all, and lets go of those that it does not need. */
static bool take_others(struct shares *self, const json_t *settings, json_t *share,
                        struct grant *grant)
{
    size_t nodes = (size_t)settings_shape(settings).nodes;
    struct roster *others = &self->next.others;
    AUTO_STRVEC names = {0};

    machines_listed(settings, &names);
    for (size_t i = 0; i < names.count; i++)
        if (!machine_is_own(names.items[i]))
            *APPEND(others->connections, others->count) =
                connection_open(names.items[i], own_program());
    AUTO_JSON *answers = roster_ask_all(
        others,
        json_pack("{sOsosIso}", "hold", share, "home", json_text(self->store->home), "submission",
                  (json_int_t)self->submission, "lease", json_text(self->lease)));
    strvec_add(&grant->hosts, env_own(JOB_HOST));
    for (size_t i = 0; i < others->count; i++) {
        const json_t *gpus = json_object_get(json_array_get(answers, i), "gpus");
        if (!json_is_array(gpus) || grant->hosts.count == nodes) {
            connection_close(&others->connections[i]);
            continue;
        }
        strvec_add(&grant->hosts, others->connections[i].machine);
        json_add_to_strvec(gpus, &grant->gpus);
    }
    return grant->hosts.count == nodes;
}

/*
 * This machine's share is held meanwhile, by this process. Workers that want each other's both
 * fail, and their pauses differ.
 */
static bool span_machines(struct shares *self, const json_t *settings, json_t *share,
                          struct grant *grant)
{
    struct slots *ledger = self->ledger;

    ledger->hold(ledger, getpid(), grant);
    ledger->unlock(ledger);
    bool has_all = take_others(self, settings, share, grant);
    ledger->lock(ledger);
    ledger->release(ledger, getpid());
    self->pause = has_all ? 0 : MIN(1 + 1.5 * self->pause, LONGEST_PAUSE);
    self->ask_others_at =
        clock_steady() + self->pause * 2 * (double)(((long)(clock_now() * 1e6)) % 97) / 97;
    return has_all;
}

static enum room fit(struct slots *slots, const json_t *settings, struct grant *grant)
{
    struct shares *self = (struct shares *)slots;
    AUTO_JSON *share = share_of_one_node(settings);
    AUTO_STRVEC names = {0};
    bool spans = settings_shape(settings).nodes > 1;

    machines_listed(settings, &names);
    if (!strvec_has(&names, env_own(JOB_HOST)))
        return ROOM_ELSEWHERE;
    if (spans && clock_steady() < self->ask_others_at)
        return ROOM_LATER;
    enum room room = self->ledger->fit(self->ledger, share, grant);
    if (room != ROOM_NOW)
        return room == ROOM_NEVER ? ROOM_ELSEWHERE : room;
    if (take_turn(self, spec_max_parallel(settings)) &&
        (!spans || span_machines(self, settings, share, grant)))
        return ROOM_NOW;
    give_back(&self->next);
    return ROOM_LATER;
}

static void hold(struct slots *slots, pid_t supervisor, const struct grant *grant)
{
    struct shares *self = (struct shares *)slots;
    AUTO_STRVEC own = {0};
    struct grant here = *grant;

    for (size_t i = 0; i < grant->gpus.count / MAX(grant->hosts.count, 1); i++)
        strvec_add(&own, grant->gpus.items[i]);
    here.gpus = own;
    self->ledger->hold(self->ledger, supervisor, &here);
    self->next.supervisor = supervisor;
    *APPEND(self->claims, self->count) = self->next;
    self->next = (struct claim){0};
}

static void release(struct slots *slots, pid_t supervisor)
{
    struct shares *self = (struct shares *)slots;

    self->ledger->release(self->ledger, supervisor);
    for (size_t i = self->count; i-- > 0;) {
        if (self->claims[i].supervisor != supervisor)
            continue;
        give_back(&self->claims[i]);
        self->claims[i] = self->claims[--self->count];
    }
}

static void lock(struct slots *slots)
{
    struct slots *ledger = ((struct shares *)slots)->ledger;

    ledger->lock(ledger);
}

static void unlock(struct slots *slots)
{
    struct shares *self = (struct shares *)slots;

    self->ledger->unlock(self->ledger);
    give_back(&self->next);
}

static void close_shares(struct slots *slots)
{
    AUTO_FREE struct shares *self = (struct shares *)slots;

    claim_free(&self->next);
    while (self->count)
        claim_free(&self->claims[--self->count]);
    free(self->claims);
    self->ledger->close(self->ledger);
}

struct slots *shares_open(const struct store *store, long submission, struct error *err)
{
    struct slots *ledger = machine_ledger(store, submission, err);

    if (!ledger)
        return NULL;
    struct shares *self = xcalloc(1, sizeof *self);
    *self = (struct shares){{lock, unlock, fit, hold, release, close_shares},
                            ledger,
                            store,
                            submission,
                            .lease = env_own(WORKER_LEASE_VARIABLE)};
    return &self->slots;
}
