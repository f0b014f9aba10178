#include "plugins/data/layer.h"

#include <ctype.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/loop.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "plugins/data/peers.h"
#include "plugins/data/stager.h"
#include "store/layout.h"

enum {
    FIRST_PROGRESS_SECONDS = 2,
    RAREST_PROGRESS_SECONDS = 60
};

struct staging {
    struct node_call *call;
    char *scratch;
    char *disk; /* The one that `root` is on. */
    char *root;
    char *why_no_scratch; /* If set, `root` is only in a temporary folder. */
    struct work_folder private;
    struct stager *stagers;
    size_t count;
    double progress_at;
    double progress_pause;
    double announce_at;
};

/* A private folder that a resident agent's last run has left empty. */
static struct {
    char *disk;
    char *root;
    struct work_folder folder;
} spare;

void data_layer_retire(void)
{
    work_folder_remove(&spare.folder);
    if (spare.root)
        cache_sweep(spare.root, NULL);
    string_replace(&spare.root, NULL);
    string_replace(&spare.disk, NULL);
}

static bool try_disk(struct staging *staging, const char *folder, struct error *err)
{
    string_replace(&staging->disk, xstrdup(folder));
    if (text_equal(spare.disk, folder) && spare.root) {
        string_replace(&staging->root, TAKE(spare.root));
        staging->private = (struct work_folder){TAKE(spare.folder.path), spare.folder.lock};
        return true;
    }
    string_replace(&staging->root, disk_open(folder, err));
    if (staging->root && work_folder_make(&staging->private, staging->root, err) < 0)
        string_replace(&staging->root, NULL);
    return staging->root;
}

/* $STINT_SCRATCH is always set: scripts write "rm -r $STINT_SCRATCH/..." without a check. */
static int open_scratch(struct staging *staging, struct error *err)
{
    const struct assignment *run = staging->call->run;
    AUTO_ERROR trouble = {0};

    staging->scratch = disk_scratch_setting(run, &staging->call->env, &trouble);
    if (staging->scratch && try_disk(staging, staging->scratch, &trouble))
        return 0;
    staging->why_no_scratch =
        xstrdup(trouble.message ? "the scratch disk cannot be used" : "no scratch disk is set");
    if (trouble.message) {
        error_wrap(&trouble, "scratch");
        AUTO_FREE char *printable = text_printable(trouble.message);
        node_note(staging->call, printable);
    }
    if (try_disk(staging, disk_temporary_folder(), NULL))
        return 0;
    /* The last resort takes no lock, which a shared file system may not have. */
    AUTO_FREE char *path =
        xformat("%s/" RUN_SCRATCH, run->records, staging->call->begin.attempt, staging->call->node);
    if (folder_make_private(path, err) < 0)
        return -1;
    staging->private = (struct work_folder){TAKE(path), -1};
    return 0;
}

static void start_stagers(struct staging *staging)
{
    const struct assignment *run = staging->call->run;
    json_t *sets = spec_data(run->settings);
    const char *name;
    json_t *written;

    json_object_foreach (sets, name, written) {
        struct stager *stager = APPEND(staging->stagers, staging->count);
        stager->call = staging->call;
        stager->set = dataset_new(name, written, run->params, plan_project(run->plan));
        const char *why_not = stager->set.stage ? staging->why_no_scratch : "stage is false";
        /* Archives are of no use in place, so they go to the temporary folder if need be. */
        struct stager_place place = {
            staging->why_no_scratch ? disk_temporary_folder() : staging->scratch,
            why_not && !stager->set.extract ? NULL : staging->root, why_not};
        stager_start(stager, &place);
        if (stager->set.extract && !place.root && !stager->problem)
            stager->problem = xstrdup("there is no disk to unpack it on; set scratch");
    }
    staging->progress_pause = FIRST_PROGRESS_SECONDS;
    staging->progress_at = clock_steady() + FIRST_PROGRESS_SECONDS;
}

static char *rate_in_words(long bytes, double seconds)
{
    return size_format((long)((double)bytes / MAX(seconds, 0.001)));
}

static long linked_bytes(const struct fill_counts *counts)
{
    return MAX(counts->bytes - counts->copied - counts->reused, 0);
}

static char *staging_progress(const struct stager *stager)
{
    const struct fill_counts *counts = stager->counts;
    double elapsed = clock_steady() - stager->began;
    AUTO_FREE char *moved = size_format(counts->moved);
    AUTO_FREE char *wanted = size_format(counts->wanted);
    AUTO_FREE char *rate = rate_in_words(counts->moved, elapsed);

    if (counts->phase == FILL_LISTING)
        return xformat("still listing %s", stager->set.from);
    if (counts->phase == FILL_QUEUED)
        return xformat("waiting for another job that is copying from %s", stager->set.from);
    return xformat("%s %s of %s at %s/s", counts->phase == FILL_UNPACKING ? "unpacked" : "copied",
                   moved, wanted, rate);
}

static char *staging_summary(const struct stager *stager)
{
    const struct fill_counts *counts = stager->counts;
    double elapsed = stager->ended - stager->began;
    AUTO_FREE char *copied = size_format(counts->copied);
    AUTO_FREE char *reused = size_format(counts->reused);
    AUTO_FREE char *linked = size_format(linked_bytes(counts));
    AUTO_FREE char *rate = rate_in_words(counts->copied, elapsed);
    AUTO_FREE char *time = elapsed < 10 ? xformat("%.2fs", elapsed) : duration_format(elapsed);
    AUTO_FREE char *speed = counts->copied ? xformat(" at %s/s", rate) : xstrdup("");

    return xformat("%ld file%s in %s: %s copied%s, %s reused, %s linked", counts->files,
                   plural(counts->files), time, copied, speed, reused, linked);
}

static json_t *staging_fact(const struct stager *stager)
{
    const struct fill_counts *counts = stager->counts;
    json_t *fact = json_pack("{sb}", "staged", stager->view != NULL);

    if (!stager->view)
        return fact;
    json_set_long(fact, "files", counts->files);
    json_set_long(fact, "copied", counts->copied);
    json_set_long(fact, "from_peers", counts->from_peers);
    json_set_long(fact, "reused", counts->reused);
    json_set_long(fact, "linked", linked_bytes(counts));
    json_set_double(fact, "seconds", (double)(long)((stager->ended - stager->began) * 1000) / 1000);
    return fact;
}

static void report_end(const struct stager *stager)
{
    if (!stager->path)
        return;
    AUTO_FREE char *summary = staging_summary(stager);
    AUTO_FREE char *key = xformat("data.%s", stager->set.name);
    if (stager->view)
        stager_note(stager, summary);
    node_tell_fact(stager->call, key, staging_fact(stager));
}

static void read_stager(void *context)
{
    struct stager *stager = context;

    stager_read(stager);
    if (!stager->pid)
        report_end(stager);
}

static bool any_at_work(const struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++)
        if (staging->stagers[i].pid)
            return true;
    return false;
}

static void log_progress(void *context)
{
    struct staging *staging = context;

    for (size_t i = 0; i < staging->count; i++) {
        const struct stager *stager = &staging->stagers[i];
        AUTO_FREE char *progress = stager->pid ? staging_progress(stager) : NULL;
        if (progress)
            stager_note(stager, progress);
    }
    staging->progress_pause = MIN(staging->progress_pause * 2, RAREST_PROGRESS_SECONDS);
    staging->progress_at =
        any_at_work(staging) ? clock_steady() + staging->progress_pause : INFINITY;
}

static void attend_stagers(struct staging *staging, struct loop *loop)
{
    for (size_t i = 0; i < staging->count; i++)
        loop_read(loop, &staging->stagers[i].channel.in, read_stager, &staging->stagers[i]);
    loop_timer(loop, &staging->progress_at, log_progress, staging);
}

static void announce(void *context)
{
    struct staging *staging = context;

    node_tell(staging->call, (struct message){.kind = MESSAGE_ACTIVE});
    staging->announce_at = clock_steady() + staging->call->begin.announce_every;
}

/* 1 when the program may start, and 0 if the attempt was stopped first. */
static int await_datasets(struct staging *staging, struct error *err)
{
    struct node_call *call = staging->call;
    AUTO_LOOP loop = {0};

    staging->announce_at = clock_steady() + call->begin.announce_every;
    if (call->begin.announce_every > 0)
        loop_timer(&loop, &staging->announce_at, announce, staging);
    attend_stagers(staging, &loop);
    loop_read(&loop, &call->channel.in, channel_on_readable, &call->channel);
    for (;;) {
        bool all_ready = true;
        for (size_t i = 0; i < staging->count; i++) {
            const struct stager *stager = &staging->stagers[i];
            bool in_background = stager->view && !stager->set.wait;
            if (stager->problem)
                return error_set(err, "data %s: %s", stager->set.name, stager->problem);
            all_ready = all_ready && (!stager->pid || in_background);
        }
        if (all_ready)
            return 1;
        if (node_must_stop(call))
            return 0;
        loop_turn(&loop);
    }
}

static void export_variables(const struct staging *staging)
{
    struct node_call *call = staging->call;
    long free_bytes = disk_free_bytes(staging->private.path);

    for (size_t i = 0; i < staging->count; i++) {
        const struct stager *stager = &staging->stagers[i];
        AUTO_FREE char *variable = xformat("STINT_DATA_%s", stager->set.name);
        for (char *c = variable; *c; c++)
            *c = (char)toupper((unsigned char)*c);
        env_set(&call->env, variable, stager->path);
        /* The whole view, since a mount of one file would not follow a link's swap for a copy. */
        strvec_add_unique(&call->mounts, stager->view ? stager->view : stager->path);
        if (stager->source)
            strvec_add_unique(&call->mounts, stager->source);
        if (stager->pid)
            free_bytes -= stager->counts->wanted - stager->counts->moved;
    }
    env_set(&call->env, "STINT_SCRATCH", staging->private.path);
    env_set_number(&call->env, "STINT_SCRATCH_FREE_GB", MAX(free_bytes, 0) >> 30);
    strvec_add(&call->mounts, staging->private.path);
}

static void stop_stagers(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++) {
        struct stager *stager = &staging->stagers[i];
        if (!stager->pid)
            continue;
        stager_stop(stager);
        report_end(stager);
    }
}

static void pass_signal_on(void *context, int number)
{
    kill(*(pid_t *)context, number);
}

/* The agent ends all its descendants, so it must not be the stagers' parent. */
static int run_beside_stagers(struct staging *staging)
{
    process_tree_adopt_orphans();
    pid_t agent = fork();
    int status = 0;

    if (agent == 0)
        _exit(node_next_layer(staging->call));
    if (agent < 0) {
        stop_stagers(staging);
        return node_next_layer(staging->call);
    }
    AUTO_CLOSE signals = signals_open((const int[]){SIGCHLD, SIGTERM, 0});
    AUTO_LOOP loop = {0};
    attend_stagers(staging, &loop);
    loop_signals(&loop, &signals, pass_signal_on, NULL, &agent);
    while (waitpid(agent, &status, WNOHANG) == 0)
        loop_turn(&loop);
    stop_stagers(staging);
    if (!WIFEXITED(status))
        process_tree_kill(NULL, 0);
    return status_to_exit_code(status);
}

static void staging_end(struct staging *staging)
{
    for (size_t i = 0; i < staging->count; i++)
        stager_free(&staging->stagers[i]);
    if (staging->call->stays && staging->root && work_folder_is_unused(&staging->private)) {
        data_layer_retire();
        spare.disk = TAKE(staging->disk);
        spare.root = TAKE(staging->root);
        spare.folder = (struct work_folder){TAKE(staging->private.path), staging->private.lock};
    }
    work_folder_remove(&staging->private);
    if (staging->root)
        cache_sweep(staging->root, NULL);
    free(staging->stagers);
    free(staging->scratch);
    free(staging->disk);
    free(staging->root);
    free(staging->why_no_scratch);
}

int data_layer(struct node_call *call)
{
    CLEANUP(staging_end) struct staging staging = {.call = call};
    AUTO_ERROR err = {0};
    int ready = open_scratch(&staging, &err);

    if (ready == 0) {
        start_stagers(&staging);
        ready = await_datasets(&staging, &err);
    }
    if (ready <= 0) {
        stop_stagers(&staging);
        return node_give_up(call, 1, err.message);
    }
    export_variables(&staging);
    return any_at_work(&staging) ? run_beside_stagers(&staging) : node_next_layer(call);
}

void data_release(const char *scratch, const char *owner)
{
    const char *folders[] = {scratch, disk_temporary_folder()};

    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        AUTO_FREE char *root = folders[i] && *folders[i] ? disk_find(folders[i]) : NULL;
        if (root)
            cache_sweep(root, owner);
    }
}

int data_internal_main(const char *const *argv)
{
    bool has_two_words = argv[1] && argv[2];

    if (has_two_words && text_equal(argv[0], "internal-data-serve"))
        return peer_serve(argv[1], argv[2]);
    if (!has_two_words || !text_equal(argv[0], "internal-data-release"))
        return -1;
    data_release(argv[1], argv[2]);
    return 0;
}
