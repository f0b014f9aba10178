#include "jobs/lease.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jobs/heartbeat.h"
#include "jobs/task_signals.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/loop.h"
#include "os/path.h"
#include "os/process_tree.h"
#include "os/publish.h"
#include "os/signals.h"
#include "protocol/node_call.h"
#include "store/journal_file.h"

/* In seconds. The first three count from the last confirmation. */
enum {
    RENEW_AFTER = 10,
    ASK_AFTER = 15,
    PAUSE_AFTER = LEASE_SECONDS - 5,
    ASK_TIMEOUT = 10,
    TRY_AGAIN = 3
};

/* A background call's answer. None means that it does not know. */
enum word {
    WORD_HOLDS = 'h',
    WORD_CANCELLED = 'c', /* It holds, but the run is to stop. */
    WORD_OVER = 'o',
};

struct source {
    struct background_call background;
    double began;
    double next_at;
};

struct guard {
    const struct allocation *allocation;
    struct lease lease;
    struct source store;
    struct source scheduler;
    double confirmed_at;
    double touched_at;
    double asked_at; /* Of the last question to the scheduler that has ended, even unanswered. */
    double back_at;  /* The first confirmation since the pause. */
    bool cancelled;
    bool paused;
    pid_t child;
    pid_t heartbeat;
    int status; /* -1 until the guard is to leave. */
};

char *lease_create(const char *folder, long number, struct error *err)
{
    /* Of two jobs that race for an attempt, the loser must not bring the winner's lease back. */
    AUTO_FREE char *token = unique_token(12);
    AUTO_FREE char *name = xformat(LEASE_PREFIX "%ld-%s", number, token);
    AUTO_FREE char *path = path_join(folder, name);

    return folder_make(folder, err) < 0 || file_write(path, "", 0, 0644, err) < 0 ? NULL
                                                                                  : TAKE(name);
}

/* A lease is also missing from a disk that is not mounted, and that must not kill anything. */
static char *revocation_path(const char *folder, const char *name)
{
    return xformat("%s/" LEASE_REVOCATION, folder, path_name(name));
}

static bool remove_file(const char *folder, const char *name)
{
    AUTO_FREE char *path = name ? path_join(folder, path_name(name)) : NULL;

    return !path || unlink(path) == 0 || errno == ENOENT;
}

void lease_release(const char *folder, const char *name)
{
    remove_file(folder, name);
}

bool lease_revoke(const char *folder, const char *name)
{
    AUTO_FREE char *revocation = name ? revocation_path(folder, name) : NULL;

    if (revocation)
        file_write(revocation, "", 0, 0644, NULL);
    return remove_file(folder, name);
}

bool lease_is_gone(const char *folder, const char *name)
{
    AUTO_FREE char *path = name ? path_join(folder, path_name(name)) : NULL;

    return path && file_is_absent(path);
}

static bool is_cancelled(const struct assignment *run)
{
    CLEANUP(journal_free) struct journal journal = {0};

    journal_load(run->store, run->plan->id, &journal, NULL);
    return journal_cancels(&journal, run->round, run->index);
}

static void ask_store(void *context, struct strbuf *answer)
{
    const struct lease *lease = &((struct guard *)context)->lease;
    AUTO_FREE char *path = path_join(lease->folder, lease->name);
    AUTO_FREE char *revocation = revocation_path(lease->folder, lease->name);

    if (utimensat(AT_FDCWD, path, NULL, 0) == 0) {
        strbuf_add_char(answer,
                        lease->run && is_cancelled(lease->run) ? WORD_CANCELLED : WORD_HOLDS);
        return;
    }
    folder_look_afresh(lease->folder);
    if (file_exists(revocation))
        strbuf_add_char(answer, WORD_OVER);
}

static void hear_store(void *context)
{
    struct guard *guard = context;
    char word = *strbuf_text(&guard->store.background.answer);

    guard->cancelled = guard->cancelled || word == WORD_CANCELLED;
    if (word == WORD_OVER)
        guard->status = 1;
    else if (word)
        guard->touched_at = guard->store.began;
    if (!guard->cancelled)
        guard->confirmed_at = MAX(guard->confirmed_at, guard->touched_at);
    guard->store.next_at = guard->store.began + (word ? RENEW_AFTER : TRY_AGAIN);
}

static void ask_scheduler(void *context, struct strbuf *answer)
{
    const struct guard *guard = context;
    const struct allocation *allocation = guard->allocation;
    struct notice notice = allocation->scheduler->poll(allocation, ASK_TIMEOUT);
    bool is_fenced = guard->lease.run &&
                     notice.fenced >= strtol(guard->lease.name + strlen(LEASE_PREFIX), NULL, 10);

    if (notice.answered && !notice.is_assumed)
        strbuf_add_char(answer, notice.over || is_fenced ? WORD_OVER : WORD_HOLDS);
}

/* After a cancel, a scheduler that can be reached is left to end the job in its own time. */
static void hear_scheduler(void *context)
{
    struct guard *guard = context;
    char word = *strbuf_text(&guard->scheduler.background.answer);
    double began = guard->scheduler.began;

    if (word)
        guard->confirmed_at =
            MAX(guard->confirmed_at, word == WORD_OVER ? MIN(began, guard->touched_at) : began);
    /* The job was given up while this node was away, and its run may be shown as ended. */
    if (word == WORD_OVER && guard->paused)
        guard->status = 1;
    guard->asked_at = began;
    guard->scheduler.next_at = clock_steady() + TRY_AGAIN;
}

/* Gives the time at which it next wants to ask. */
static double ask_when_due(struct source *source, double not_before)
{
    double due = MAX(source->next_at, not_before);

    if (source->background.fd < 0 && clock_steady() >= due) {
        source->began = clock_steady();
        background_call_start(&source->background);
    }
    return source->background.fd < 0 ? due : INFINITY;
}

static void set_paused(struct guard *guard, bool paused)
{
    pid_t calls[] = {guard->store.background.fd < 0 ? 0 : guard->store.background.pid,
                     guard->scheduler.background.fd < 0 ? 0 : guard->scheduler.background.pid,
                     guard->heartbeat};
    AUTO_PROCESS_TREE tree = process_tree_read(getpid(), calls, COUNT_OF(calls));

    for (size_t i = 0; i < tree.count; i++) {
        int stop = strcmp(tree.members[i].name, DAEMON_CLIENT_PROCESS_NAME) ? SIGSTOP : SIGTSTP;
        kill(tree.members[i].pid, paused ? stop : SIGCONT);
    }
    guard->paused = paused;
}

static void on_child_exit(void *context, pid_t pid, int status)
{
    struct guard *guard = context;

    if (!task_signals_take(pid, status) && pid == guard->child)
        guard->status = status_to_exit_code(status);
}

/* Acts on what is known, and gives the time at which to look again. */
static double enforce(struct guard *guard)
{
    double next = MIN(ask_when_due(&guard->store, -INFINITY),
                      ask_when_due(&guard->scheduler,
                                   guard->paused ? -INFINITY : guard->confirmed_at + ASK_AFTER));
    bool is_confirmed = clock_steady() < guard->confirmed_at + PAUSE_AFTER;

    guard->back_at =
        guard->paused && is_confirmed ? MIN(guard->back_at, guard->confirmed_at) : INFINITY;
    /* What was paused goes on only once the scheduler has had its say too. */
    bool in_doubt = !is_confirmed || (guard->paused && guard->asked_at < guard->back_at);

    if (!is_confirmed && guard->cancelled)
        guard->status = 1;
    /* Again and again, since a process may have forked meanwhile, or been sent CONT. */
    else if (guard->child && (in_doubt || guard->paused))
        set_paused(guard, in_doubt);
    return MIN(next, in_doubt ? clock_steady() + 1 : guard->confirmed_at + PAUSE_AFTER);
}

int lease_guard(const struct allocation *allocation, struct lease lease, int (*work)(void *context),
                void *context)
{
    struct guard guard = {
        allocation,
        lease,
        .store.background = {.work = ask_store, .done = hear_store, .context = &guard},
        .scheduler.background = {.work = ask_scheduler, .done = hear_scheduler, .context = &guard},
        .scheduler.next_at = clock_steady() + ASK_AFTER,
        .confirmed_at = -INFINITY,
        .touched_at = -INFINITY,
        .status = -1};
    AUTO_CLOSE held = signals_open(node_held_signals + 1);
    /* A wait does not run on while a process is stopped, so CONT must wake us. */
    AUTO_CLOSE signals = signals_open((const int[]){SIGCHLD, SIGCONT, 0});
    AUTO_LOOP loop = {0};
    double wake_at;

    process_tree_adopt_orphans();
    /* This program and this folder are on the shared disk, which may be just what has gone. */
    mlockall(MCL_CURRENT);
    if (chdir("/") < 0)
        note("cannot leave the shared disk: %m");
    if (lease.run && heartbeats_are_sent(lease.run))
        guard.heartbeat = heartbeat_start(lease.node);
    loop_background_call(&loop, &guard.store.background);
    loop_background_call(&loop, &guard.scheduler.background);
    loop_signals(&loop, &signals, NULL, on_child_exit, &guard);
    loop_timer(&loop, &wake_at, NULL, NULL);
    struct task_signals task = {allocation->site, allocation->warning_signal, .held = held};
    task_signals_open(&task, &loop);
    while (guard.status < 0) {
        if (!guard.child && clock_steady() < guard.confirmed_at + PAUSE_AFTER) {
            guard.child = fork();
            if (guard.child == 0) {
                prctl(PR_SET_PDEATHSIG, UNGUARDED_SIGNAL);
                close_other_descriptors();
                _exit(work(context));
            }
            guard.status = guard.child < 0 ? 1 : -1;
        }
        wake_at = enforce(&guard);
        if (guard.status < 0)
            loop_turn(&loop);
    }
    background_call_stop(&guard.store.background);
    background_call_stop(&guard.scheduler.background);
    process_tree_kill(NULL, 0);
    return guard.status;
}
