#include "local/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"

int ledger_open(struct ledger *ledger, const char *home, long submission, struct error *err)
{
    /* Not $TMPDIR, which differs between terminals, nor $XDG_RUNTIME_DIR, which goes at logout. */
    AUTO_FREE char *folder = xformat("/tmp/stint-%u", geteuid());
    AUTO_FREE char *path = xformat("%s/queues-%.16s", folder, hash_text(home).hex);

    *ledger = (struct ledger){.folder_fd = -1, .fd = -1};
    if (folder_make_private(folder, err) < 0)
        return -1;
    /* systemd's cleaner passes over a folder that is locked. */
    ledger->folder_fd = file_open(folder, O_RDONLY | O_DIRECTORY, 0);
    flock(ledger->folder_fd, LOCK_SH);
    ledger->fd = file_open(path, O_RDWR | O_CREAT, 0600);
    if (ledger->fd < 0)
        return error_errno(err, "cannot open %s", path);
    ledger->mine = json_pack("{sosIs[]}", "process", process_identity(getpid()), "submission",
                             (json_int_t)submission, "holds");
    return 0;
}

void ledger_close(struct ledger *ledger)
{
    fd_close(&ledger->folder_fd);
    fd_close(&ledger->fd);
    json_decref(TAKE(ledger->queues));
    json_decref(TAKE(ledger->mine));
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

void ledger_lock(struct ledger *ledger)
{
    AUTO_STRBUF text = {0};
    bool listed = false;

    TEMP_FAILURE_RETRY(flock(ledger->fd, LOCK_EX));
    lseek(ledger->fd, 0, SEEK_SET);
    while (fd_read_some(ledger->fd, &text, 4000) > 0) {
    }
    AUTO_JSON *found = json_read(text.data, strcspn(strbuf_text(&text), "\n"));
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

void ledger_save_and_unlock(struct ledger *ledger)
{
    AUTO_STRBUF text = {0};

    /* Only the first line counts, so what is left of a longer one does no harm. */
    json_write_line(&text, ledger->queues);
    json_decref(TAKE(ledger->queues));
    lseek(ledger->fd, 0, SEEK_SET);
    if (fd_write_all(ledger->fd, text.data, text.length) < 0)
        note("cannot write in /tmp, so other submissions may use the same CPUs and GPUs");
    flock(ledger->fd, LOCK_UN);
}

long ledger_runs_of_submission(const struct ledger *ledger)
{
    long runs = 0;
    size_t i;
    json_t *queue;

    json_array_foreach (ledger->queues, i, queue)
        if (json_get_long(queue, "submission") == json_get_long(ledger->mine, "submission"))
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

bool ledger_fits(const struct ledger *ledger, struct demand demand, const struct strvec *among,
                 struct strvec *gpus)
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
    take_gpus(among, demand.gpus, &taken, gpus);
    return cpus <= machine_cpus() && (long)gpus->count >= demand.gpus;
}

void ledger_hold(struct ledger *ledger, pid_t pid, struct demand demand, const struct strvec *gpus)
{
    json_array_append_new(json_object_get(ledger->mine, "holds"),
                          json_pack("{sosIso}", "process", process_identity(pid), "cpus",
                                    (json_int_t)demand.cpus, "gpus",
                                    json_words(strvec_words(gpus))));
}

void ledger_want(struct ledger *ledger, const struct demand *demand, const struct strvec *among)
{
    json_object_del(ledger->mine, "wants");
    if (demand)
        json_object_set_new(ledger->mine, "wants",
                            json_pack("{sIsIso}", "cpus", (json_int_t)demand->cpus, "gpus",
                                      (json_int_t)demand->gpus, "among",
                                      json_words(strvec_words(among))));
}

void ledger_release(struct ledger *ledger, pid_t pid)
{
    json_t *holds = json_object_get(ledger->mine, "holds");

    for (size_t i = json_array_size(holds); i-- > 0;)
        if (json_get_long(json_object_get(json_array_get(holds, i), "process"), "pid") == pid)
            json_array_remove(holds, i);
}
