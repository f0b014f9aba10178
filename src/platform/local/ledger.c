#include "platform/local/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "core/settings.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/local/machine.h"

/* Whose work outside the ledger keeps a run off a GPU. */
enum yield {
    TO_NOBODY,
    TO_OTHER_USERS,
    TO_EVERYONE
};

struct ledger {
    struct slots slots;
    int folder_fd;
    int fd;
    long submission;
    struct capacity capacity; /* Zeroed on a workstation. */
    bool knows_gpus;
    struct strvec gpus;
    json_t *gpu_types;
    struct strvec among; /* Those of the type that the run at hand wants. */
    json_t *gpu_users;   /* As machine_gpu_users gives them. */
    double ask_users_at;
    json_t *queues; /* While locked. */
    /* {process, submission, holds: [{process, cpus, places, gpus, share}],
     *  wants: {cpus, gpus, share, among, behind}} */
    json_t *mine;
};

static void close_ledger(struct slots *self)
{
    struct ledger *ledger = (struct ledger *)self;

    fd_close(&ledger->folder_fd);
    fd_close(&ledger->fd);
    strvec_free(&ledger->gpus);
    strvec_free(&ledger->among);
    json_decref(ledger->gpu_types);
    json_decref(ledger->gpu_users);
    json_decref(ledger->queues);
    json_decref(ledger->mine);
    free(ledger);
}

static bool is_alive(const json_t *entry)
{
    return process_liveness(json_object_get(entry, "process")) == PROCESS_ALIVE;
}

/* A dead queue's runs may live on. False once nothing is left of it. */
static bool prune(json_t *queue)
{
    json_t *holds = json_object_get(queue, "holds");

    if (is_alive(queue))
        return true;
    json_object_del(queue, "wants");
    for (size_t i = json_array_size(holds); i-- > 0;)
        if (!is_alive(json_array_get(holds, i)))
            json_array_remove(holds, i);
    return json_array_size(holds);
}

static void lock(struct slots *self)
{
    struct ledger *ledger = (struct ledger *)self;
    AUTO_STRBUF text = {0};
    bool listed = false;

    TEMP_FAILURE_RETRY(flock(ledger->fd, LOCK_EX));
    lseek(ledger->fd, 0, SEEK_SET);
    while (fd_read_some(ledger->fd, &text, 4000) > 0) {
    }
    AUTO_JSON *found = json_read(text.data, strcspn(strbuf_text(&text), "\n"));
    json_object_del(ledger->mine, "wants");
    ledger->queues = json_array();
    for (size_t i = 0; i < json_array_size(found); i++) {
        json_t *queue = json_array_get(found, i);
        bool is_mine =
            json_equal(json_object_get(queue, "process"), json_object_get(ledger->mine, "process"));
        if (is_mine || prune(queue))
            json_array_append(ledger->queues, is_mine ? ledger->mine : queue);
        listed = listed || is_mine;
    }
    if (!listed)
        json_array_append(ledger->queues, ledger->mine);
}

static void unlock(struct slots *self)
{
    struct ledger *ledger = (struct ledger *)self;
    AUTO_STRBUF text = {0};

    /* Only the first line counts, so what is left of a longer one does no harm. */
    json_write_line(&text, ledger->queues);
    json_decref(TAKE(ledger->queues));
    lseek(ledger->fd, 0, SEEK_SET);
    if (fd_write_all(ledger->fd, text.data, text.length) < 0)
        note("cannot write in /tmp, so other submissions may use the same CPUs and GPUs");
    flock(ledger->fd, LOCK_UN);
}

static long runs_of_submission(const struct ledger *ledger)
{
    long runs = 0;
    size_t i;
    json_t *queue;

    json_array_foreach (ledger->queues, i, queue)
        if (json_get_long(queue, "submission") == ledger->submission)
            runs += (long)json_array_size(json_object_get(queue, "holds"));
    return runs;
}

/* `loads` has the share of each GPU that is in use, by id. */
static void add_load(json_t *loads, const char *id, long share)
{
    json_set_long(loads, id, json_get_long(loads, id) + (share ?: WHOLE_GPU));
}

/* Adds to `loads`, and to `got` if that is given. A share fills up the fullest GPU that has room.
 */
static void take_gpus(const struct strvec *among, long count, long share, json_t *loads,
                      struct strvec *got)
{
    for (; count > 0; count--) {
        const char *best = NULL;
        for (size_t i = 0; i < among->count; i++) {
            long load = json_get_long(loads, among->items[i]);
            if (load + (share ?: WHOLE_GPU) <= WHOLE_GPU &&
                (!best || load > json_get_long(loads, best)))
                best = among->items[i];
        }
        if (!best)
            return;
        add_load(loads, best, share);
        if (got)
            strvec_add(got, best);
    }
}

static void take_places(const struct ledger *ledger, const bool *is_taken, struct grant *grant)
{
    for (long place = 0, left = grant->cpus; left && place < ledger->capacity.places; place++) {
        if (!is_taken[place]) {
            ranges_add(&grant->places, place);
            left--;
        }
    }
}

/* Beside what is held, and what earlier workers wait for. */
static bool has_room(const struct ledger *ledger, struct demand demand, enum yield yield,
                     struct grant *grant)
{
    AUTO_JSON *loads = json_object();
    AUTO_FREE bool *is_taken = xcalloc((size_t)ledger->capacity.places, sizeof *is_taken);
    long cpus = demand.cpus;
    size_t i;
    size_t j;
    json_t *queue;
    json_t *hold;

    json_array_foreach (ledger->queues, i, queue) {
        json_array_foreach (json_object_get(queue, "holds"), j, hold) {
            const json_t *gpus = json_object_get(hold, KEY(gpus));
            AUTO_RANGES places = {0};
            cpus += json_get_long(hold, "cpus");
            for (size_t k = 0; k < json_array_size(gpus); k++)
                add_load(loads, json_text_at(gpus, k), json_get_long(hold, "share"));
            ranges_parse(&places, json_get_text_or(hold, "places", ""));
            RANGES_FOREACH (&places, place)
                if (place < ledger->capacity.places)
                    is_taken[place] = true;
        }
    }
    /* In a container, our own runs look like a stranger's. */
    for (i = 0; yield != TO_NOBODY && i < ledger->gpus.count; i++) {
        const char *user = json_get_text(ledger->gpu_users, ledger->gpus.items[i]);
        if (user && (*user || yield == TO_EVERYONE) && !json_get_long(loads, ledger->gpus.items[i]))
            add_load(loads, ledger->gpus.items[i], WHOLE_GPU);
    }
    for (i = 0; (queue = json_array_get(ledger->queues, i)) != ledger->mine; i++) {
        const json_t *wants = json_object_get(queue, "wants");
        AUTO_STRVEC theirs = {0};
        json_add_to_strvec(json_object_get(wants, "among"), &theirs);
        take_gpus(&theirs, json_get_long(wants, "gpus"), json_get_long(wants, "share"), loads,
                  NULL);
        cpus += json_get_long(wants, "cpus");
    }
    grant_free(grant);
    take_gpus(&ledger->among, demand.gpus, demand.gpu_share, loads, &grant->gpus);
    take_places(ledger, is_taken, grant);
    return cpus <= (ledger->capacity.places ?: machine_cpus()) &&
           (long)grant->gpus.count >= demand.gpus;
}

/* In a job, `exclusive` was for the job, and the scheduler has counted the CPUs. */
static struct demand demand_in(const struct ledger *ledger, const json_t *settings)
{
    struct demand demand = demand_of(settings, (long)ledger->gpus.count);
    struct shape shape = settings_shape(settings);

    if (ledger->capacity.of_nodes)
        return (struct demand){.cpus = shape.nodes, .gpus = -1};
    if (ledger->capacity.job_id)
        demand.cpus =
            MIN(shape.ranks_per_node * MAX(shape.cpus_per_rank, 1), ledger->capacity.places);
    demand.cpus = ledger->submission ? demand.cpus : 0;
    return demand;
}

/* nvidia-smi can take many seconds, which others need not wait. */
static void ask_gpu_users(struct ledger *ledger)
{
    double began = clock_steady();

    unlock(&ledger->slots);
    json_decref(ledger->gpu_users);
    ledger->gpu_users = machine_gpu_users();
    lock(&ledger->slots);
    ledger->ask_users_at = clock_steady() + 2 + 5 * (clock_steady() - began);
}

static void choose_among(struct ledger *ledger, const json_t *settings)
{
    AUTO_FREE char *wanted = ledger->capacity.heeds_types ? gpu_type_wanted(settings) : NULL;

    strvec_free(&ledger->among);
    for (size_t i = 0; i < ledger->gpus.count; i++)
        if (gpu_is_of_type(json_get_text(ledger->gpu_types, ledger->gpus.items[i]), wanted))
            strvec_add(&ledger->among, ledger->gpus.items[i]);
}

static enum room fit(struct slots *self, const json_t *settings, struct grant *grant)
{
    struct ledger *ledger = (struct ledger *)self;
    long most = ledger->capacity.job_id ? ledger->capacity.slots
                                        : MIN(spec_max_parallel(settings) ?: LONG_MAX,
                                              (spec_slots(settings) ?: LONG_MAX));

    if (ledger->submission && runs_of_submission(ledger) >= most)
        return ROOM_LATER;
    /* nvidia-smi can take many seconds, which others need not wait. */
    if (!ledger->knows_gpus && !ledger->capacity.of_nodes && demand_depends_on_gpus(settings)) {
        unlock(self);
        machine_gpus(&ledger->gpus, NULL);
        ledger->gpu_types = ledger->capacity.heeds_types ? machine_gpu_types() : NULL;
        ledger->knows_gpus = true;
        lock(self);
        return fit(self, settings, grant);
    }
    struct demand demand = demand_in(ledger, settings);
    grant->cpus = demand.cpus;
    grant->gpu_share = demand.gpu_share;
    grant->names_gpus = demand.gpus >= 0;
    choose_among(ledger, settings);
    if (demand.gpus > (long)ledger->among.count)
        return ROOM_NEVER;
    bool has_turn = has_room(ledger, demand, TO_NOBODY, grant);
    bool is_ours_alone = demand.gpus <= 0 || ledger->capacity.job_id ||
                         json_get_text(spec_env(settings), "CUDA_VISIBLE_DEVICES");
    bool must_ask = has_turn && !is_ours_alone && clock_steady() >= ledger->ask_users_at;
    if (has_turn && !must_ask &&
        (is_ours_alone || has_room(ledger, demand, TO_EVERYONE, grant) ||
         has_room(ledger, demand, TO_OTHER_USERS, grant)))
        return ROOM_NOW;
    json_object_set_new(ledger->mine, "wants",
                        json_pack("{sIsIsIsosO*}", "cpus", (json_int_t)demand.cpus, "gpus",
                                  (json_int_t)demand.gpus, "share", (json_int_t)demand.gpu_share,
                                  "among", json_words(strvec_words(&ledger->among)), "behind",
                                  has_turn ? ledger->gpu_users : NULL));
    if (!must_ask)
        return ROOM_LATER;
    ask_gpu_users(ledger);
    return fit(self, settings, grant);
}

static void hold(struct slots *self, pid_t pid, const struct grant *grant)
{
    AUTO_FREE char *places = ranges_format(&grant->places);

    json_array_append_new(json_object_get(((struct ledger *)self)->mine, "holds"),
                          json_pack("{sosIsssosI}", "process", process_identity(pid), "cpus",
                                    (json_int_t)grant->cpus, "places", places, "gpus",
                                    json_words(strvec_words(&grant->gpus)), "share",
                                    (json_int_t)grant->gpu_share));
}

static void release(struct slots *self, pid_t pid)
{
    json_t *holds = json_object_get(((struct ledger *)self)->mine, "holds");

    for (size_t i = json_array_size(holds); i-- > 0;)
        if (json_get_long(json_object_get(json_array_get(holds, i), "process"), "pid") == pid)
            json_array_remove(holds, i);
}

/* Not $TMPDIR, which differs between terminals, nor $XDG_RUNTIME_DIR, which goes at logout. */
static char *path_of(const struct store *store, struct capacity capacity)
{
    return capacity.job_id
               ? xformat("/tmp/stint-%u/%s-of-job-%s-on-%s", geteuid(),
                         capacity.of_nodes ? "nodes" : "cpus", capacity.job_id, host_name())
               : xformat("/tmp/stint-%u/queues-%.16s", geteuid(), hash_text(store->home).hex);
}

char *ledger_describe_blockers(const struct store *store, const json_t *process)
{
    AUTO_FREE char *path = path_of(store, (struct capacity){0});
    AUTO_JSON *queues = json_file_first_line(path);
    struct strbuf words = {0};
    const char *id;
    size_t i;
    json_t *queue;
    json_t *user;

    json_array_foreach (queues, i, queue) {
        if (!json_equal(json_object_get(queue, "process"), process))
            continue;
        json_object_foreach (json_object_get(json_object_get(queue, "wants"), "behind"), id, user)
            if (json_string_length(user))
                strbuf_format(&words, "; %s has GPU %s", json_string_value(user), id);
    }
    return strbuf_take(&words);
}

json_t *ledger_describe_holds(const struct store *store)
{
    AUTO_FREE char *path = path_of(store, (struct capacity){0});
    AUTO_JSON *queues = json_file_first_line(path);
    json_t *held = json_pack("{s{}}", "gpus");
    size_t i;
    size_t j;
    json_t *queue;
    json_t *hold;

    json_array_foreach (queues, i, queue) {
        long submission = json_get_long(queue, "submission");
        AUTO_FREE char *who =
            submission ? xformat("your submission %ld", submission) : xstrdup("your shell");
        json_array_foreach (json_object_get(queue, "holds"), j, hold) {
            const json_t *gpus = json_object_get(hold, KEY(gpus));
            if (!is_alive(hold))
                continue;
            json_set_long(held, "cpus", json_get_long(held, "cpus") + json_get_long(hold, "cpus"));
            for (size_t k = 0; k < json_array_size(gpus); k++)
                json_set_text(json_object_get(held, "gpus"), json_text_at(gpus, k), who);
        }
    }
    return held;
}

int ledger_await_gpus(struct slots *slots, const struct store *store, const json_t *settings,
                      struct strvec *ids, struct error *err)
{
    AUTO_JSON *own = process_identity(getpid());
    CLEANUP(grant_free) struct grant grant = {0};
    long count = settings_shape(settings).gpus_per_node;
    enum room room = ROOM_LATER;

    for (bool first = true; room == ROOM_LATER; first = false) {
        lock(slots);
        if ((room = fit(slots, settings, &grant)) == ROOM_NOW)
            hold(slots, getpid(), &grant);
        unlock(slots);
        AUTO_FREE char *blockers =
            first && room == ROOM_LATER ? ledger_describe_blockers(store, own) : NULL;
        if (blockers)
            note("waiting for %ld free GPU%s%s; Ctrl-C gives up", count, plural(count), blockers);
        clock_sleep(room == ROOM_LATER ? 0.25 : 0);
    }
    strvec_add_all(ids, strvec_words(&grant.gpus));
    return room == ROOM_NOW ? 0 : error_set(err, "fewer than %ld GPUs answer", count);
}

struct slots *ledger_open(const struct store *store, long submission, struct error *err)
{
    return ledger_open_in_job(store, submission, (struct capacity){0}, err);
}

struct slots *ledger_open_in_job(const struct store *store, long submission,
                                 struct capacity capacity, struct error *err)
{
    AUTO_FREE char *path = path_of(store, capacity);
    AUTO_FREE char *folder = path_parent(path);

    if (folder_make_private(folder, err) < 0)
        return NULL;
    int fd = file_open(path, O_RDWR | O_CREAT, 0600);
    if (fd < 0)
        return error_errno(err, "cannot open %s", path), NULL;
    struct ledger *ledger = xcalloc(1, sizeof *ledger);
    *ledger = (struct ledger){{lock, unlock, fit, hold, release, close_ledger},
                              .folder_fd = file_open(folder, O_RDONLY | O_DIRECTORY, 0),
                              .fd = fd,
                              .submission = submission,
                              .capacity = capacity,
                              .mine = json_pack("{sosIs[]}", "process", process_identity(getpid()),
                                                "submission", (json_int_t)submission, "holds")};
    /* systemd's cleaner passes over a folder that is locked. */
    flock(ledger->folder_fd, LOCK_SH);
    return &ledger->slots;
}
