#include "local/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "local/machine.h"
#include "model/settings.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"

struct ledger {
    struct slots slots;
    int folder_fd;
    int fd;
    long submission;
    bool knows_gpus;
    struct strvec gpus;
    json_t *queues; /* While locked. */
    /* {process, submission, holds: [{process, cpus, gpus}], wants: {cpus, gpus, among}} */
    json_t *mine;
};

static void close_ledger(struct slots *self)
{
    struct ledger *ledger = (struct ledger *)self;

    fd_close(&ledger->folder_fd);
    fd_close(&ledger->fd);
    strvec_free(&ledger->gpus);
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

/* Moves up to `count` free ids of `among` into `taken`, and into `got` if that is given. */
static void take_gpus(const struct strvec *among, long count, struct strvec *taken,
                      struct strvec *got)
{
    for (size_t i = 0; i < among->count && count > 0; i++) {
        if (strvec_has(taken, among->items[i]))
            continue;
        strvec_add(taken, among->items[i]);
        if (got)
            strvec_add(got, among->items[i]);
        count--;
    }
}

/* Beside what is held, and what earlier workers wait for. */
static bool has_room(const struct ledger *ledger, struct demand demand, struct strvec *gpus)
{
    AUTO_STRVEC taken = {0};
    long cpus = demand.cpus;
    size_t i;
    size_t j;
    json_t *queue;
    json_t *hold;

    json_array_foreach (ledger->queues, i, queue) {
        json_array_foreach (json_object_get(queue, "holds"), j, hold) {
            cpus += json_get_long(hold, "cpus");
            json_add_to_strvec(json_object_get(hold, "gpus"), &taken);
        }
    }
    for (i = 0; (queue = json_array_get(ledger->queues, i)) != ledger->mine; i++) {
        const json_t *wants = json_object_get(queue, "wants");
        AUTO_STRVEC theirs = {0};
        json_add_to_strvec(json_object_get(wants, "among"), &theirs);
        take_gpus(&theirs, json_get_long(wants, "gpus"), &taken, NULL);
        cpus += json_get_long(wants, "cpus");
    }
    take_gpus(&ledger->gpus, demand.gpus, &taken, gpus);
    return cpus <= machine_cpus() && (long)gpus->count >= demand.gpus;
}

static enum room fit(struct slots *self, const json_t *settings, struct grant *grant)
{
    struct ledger *ledger = (struct ledger *)self;

    /* nvidia-smi can take many seconds, which others need not wait. */
    if (!ledger->knows_gpus && demand_depends_on_gpus(settings)) {
        unlock(self);
        machine_gpus(&ledger->gpus);
        ledger->knows_gpus = true;
        lock(self);
    }
    struct demand demand = demand_of(settings, (long)ledger->gpus.count);
    grant->cpus = demand.cpus = ledger->submission ? demand.cpus : 0;
    grant->names_gpus = demand.gpus >= 0;
    if (ledger->submission &&
        runs_of_submission(ledger) >= settings_number(settings, "max_parallel", LONG_MAX))
        return ROOM_LATER;
    if (demand.gpus > (long)ledger->gpus.count)
        return ROOM_NEVER;
    if (has_room(ledger, demand, &grant->gpus))
        return ROOM_NOW;
    json_object_set_new(ledger->mine, "wants",
                        json_pack("{sIsIso}", "cpus", (json_int_t)demand.cpus, "gpus",
                                  (json_int_t)demand.gpus, "among",
                                  json_words(strvec_words(&ledger->gpus))));
    return ROOM_LATER;
}

static void hold(struct slots *self, pid_t pid, const struct grant *grant)
{
    json_array_append_new(json_object_get(((struct ledger *)self)->mine, "holds"),
                          json_pack("{sosIso}", "process", process_identity(pid), "cpus",
                                    (json_int_t)grant->cpus, "gpus",
                                    json_words(strvec_words(&grant->gpus))));
}

static void release(struct slots *self, pid_t pid)
{
    json_t *holds = json_object_get(((struct ledger *)self)->mine, "holds");

    for (size_t i = json_array_size(holds); i-- > 0;)
        if (json_get_long(json_object_get(json_array_get(holds, i), "process"), "pid") == pid)
            json_array_remove(holds, i);
}

struct slots *ledger_open(const struct store *store, long submission, struct error *err)
{
    /* Not $TMPDIR, which differs between terminals, nor $XDG_RUNTIME_DIR, which goes at logout. */
    AUTO_FREE char *folder = xformat("/tmp/stint-%u", geteuid());
    AUTO_FREE char *path = xformat("%s/queues-%.16s", folder, hash_text(store->home).hex);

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
                              .mine = json_pack("{sosIs[]}", "process", process_identity(getpid()),
                                                "submission", (json_int_t)submission, "holds")};
    /* systemd's cleaner passes over a folder that is locked. */
    flock(ledger->folder_fd, LOCK_SH);
    return &ledger->slots;
}
