#include "plugins/environment/cache.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/signals.h"
#include "os/spawn.h"

enum {
    NAME_LENGTH = 8,
    HEARTBEAT_SECONDS = 5,
    /* Longer than NFS caches a file's times. */
    SILENCE_SECONDS = 120
};
static const double poll_seconds = 0.1;

struct slot {
    char *folder;
    char *ready;
    char *building;
};

static void slot_free(struct slot *slot)
{
    string_replace(&slot->folder, NULL);
    string_replace(&slot->ready, NULL);
    string_replace(&slot->building, NULL);
}

static void touch(const char *path)
{
    utimensat(AT_FDCWD, path, NULL, 0);
}

/* The folder that a record names, or NULL. */
static char *named_folder(const struct slot *slot, const json_t *record)
{
    const char *name = json_get_text_or(record, "folder", "");
    bool is_ours = strlen(name) == NAME_LENGTH && strspn(name, "0123456789abcdef") == NAME_LENGTH;

    return is_ours ? path_join(slot->folder, name) : NULL;
}

static char *ready_prefix(const struct slot *slot)
{
    if (!file_exists(slot->ready))
        return NULL;
    AUTO_JSON *record = json_file_first_line(slot->ready);
    AUTO_FREE char *prefix = named_folder(slot, record);
    if (prefix && file_is_folder(prefix))
        return TAKE(prefix);
    unlink(slot->ready);
    return NULL;
}

static int claim(const char *path, const char *name, struct error *err)
{
    AUTO_JSON *record = json_pack("{ssso}", "folder", name, "builder", process_identity(getpid()));
    AUTO_STRBUF line = {0};

    json_write_line(&line, record);
    return file_claim(path, &line, err);
}

static void remove_build(const char *prefix)
{
    AUTO_FREE char *work = xformat("%s.work", prefix);

    tree_remove(prefix, NULL);
    tree_remove(work, NULL);
}

/* Returns when the builder has finished, failed or died. */
static void await_builder(const struct slot *slot, const char *what)
{
    AUTO_JSON *record = json_file_first_line(slot->building);
    const json_t *builder = json_object_get(record, "builder");
    double heard_at = clock_steady();
    time_t beat = 0;
    enum liveness liveness = PROCESS_GONE;

    for (struct stat info; builder; clock_sleep(liveness == PROCESS_ALIVE ? poll_seconds : 1)) {
        AUTO_JSON *current = json_file_first_line(slot->building);
        if (!json_equal(current, record) || stat(slot->building, &info) < 0)
            return;
        liveness = process_liveness(builder);
        if (liveness == PROCESS_GONE || liveness == PROCESS_REBOOTED)
            break;
        if (!beat)
            note("waiting for process %ld on %s, which is building the environment for %s",
                 json_get_long(builder, "pid"), json_get_text_or(builder, "host", "?"), what);
        heard_at = info.st_mtime == beat ? heard_at : clock_steady();
        beat = info.st_mtime;
        if (clock_steady() - heard_at > SILENCE_SECONDS)
            break;
    }
    /* Only now is it certain that a dead builder will not declare its folder ready. */
    AUTO_FREE char *whole = ready_prefix(slot);
    AUTO_FREE char *partial = named_folder(slot, record);
    if (partial && !whole && (liveness == PROCESS_GONE || liveness == PROCESS_REBOOTED))
        remove_build(partial);
    AUTO_JSON *current = json_file_first_line(slot->building);
    if (!current || json_equal(current, record))
        unlink(slot->building);
}

static int wait_beating(pid_t pid, const struct slot *slot)
{
    int status = 0;

    do {
        touch(slot->building);
        touch(slot->folder);
    } while (!child_ends_within(pid, HEARTBEAT_SECONDS, &status));
    return status_to_exit_code(status);
}

static int run_build(const struct slot *slot, const char *prefix,
                     const struct environment_build *build, struct error *err)
{
    AUTO_FREE char *work = xformat("%s.work", prefix);
    AUTO_FREE char *steps_path = path_join(work, "steps");
    AUTO_FREE char *script =
        folder_make(work, err) < 0 ? NULL : build->script(prefix, work, build->context, err);

    if (!script)
        return -1;
    AUTO_CLOSE steps = file_open(steps_path, O_WRONLY | O_CREAT, 0600);
    if (steps < 0)
        return error_errno(err, "cannot write %s", steps_path);
    note("building the environment for %s, once, in %s", build->what, prefix);
    struct spawn how = {.argv = WORDS("bash", "-c", script),
                        .env = build->env,
                        .cwd = work,
                        .out = STDERR_FILENO,
                        .err = STDIO_INHERIT,
                        .extra = steps,
                        .dies_with_us = true};
    pid_t pid = spawn(&how, err);
    if (pid < 0)
        return -1;
    int code = wait_beating(pid, slot);
    AUTO_FREE char *taken = file_read_text(steps_path);
    const char *last = taken && strrchr(taken, '\n') ? strrchr(taken, '\n') + 1 : taken;
    if (code || !file_is_folder(prefix))
        return error_usage(err,
                           "cannot build the environment for %s: %s exited %d, with the output "
                           "above; nothing was submitted",
                           build->what, last ? last : "bash", code);
    /* Installers do not sync, and `ready` must not reach the disk before their files. */
    if (syncfs(steps) < 0)
        return error_errno(err, "cannot write %s", prefix);
    fd_close(&steps);
    tree_remove(work, NULL);
    return 0;
}

static int build_and_publish(const struct slot *slot, const char *name,
                             const struct environment_build *build, struct error *err)
{
    AUTO_FREE char *prefix = path_join(slot->folder, name);

    if (file_exists(slot->ready))
        return 0;
    if (run_build(slot, prefix, build, err) < 0) {
        remove_build(prefix);
        return -1;
    }
    int won = claim(slot->ready, name, err);
    if (won == 0)
        remove_build(prefix);
    return won < 0 ? -1 : 0;
}

char *environment_obtain(const struct store *store, const struct hash *key,
                         const struct environment_build *build, struct error *err)
{
    CLEANUP(slot_free)
    struct slot slot = {store_path(store, STORE_ENVIRONMENT, key->hex),
                        store_path(store, STORE_ENVIRONMENT_READY, key->hex),
                        store_path(store, STORE_ENVIRONMENT_BUILDING, key->hex)};

    /* So that a gc running now leaves it. */
    touch(slot.folder);
    for (;;) {
        char *prefix = ready_prefix(&slot);
        if (prefix)
            return prefix;
        AUTO_FREE char *name = unique_token(NAME_LENGTH);
        int ours = folder_make_durable(slot.folder, err) < 0 ? -1 : claim(slot.building, name, err);
        if (ours < 0)
            return NULL;
        if (!ours) {
            await_builder(&slot, build->what);
            clock_sleep(poll_seconds);
            continue;
        }
        int result = build_and_publish(&slot, name, build, err);
        unlink(slot.building);
        if (result < 0)
            return NULL;
    }
}
