#include "worker/local_queue.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "local/ledger.h"
#include "model/settings.h"
#include "os/file.h"
#include "os/process_tree.h"
#include "os/signals.h"

struct progress {
    const struct local_queue *queue;
    struct ledger ledger;
    struct strvec gpus;
    bool has_gpus;
    long position; /* Of the next run to start. */
    long total;
    pid_t *children;
    size_t child_count;
    int signals;
};

static void release_submitter(void)
{
    dup2(STDERR_FILENO, STDOUT_FILENO);
}

static bool start_run(struct progress *progress, long index, struct demand demand,
                      const struct strvec *gpus)
{
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_NAME, "stint");
        release_submitter();
        ledger_close(&progress->ledger);
        fd_close(&progress->signals);
        _exit(progress->queue->supervise(index, demand.gpus < 0 ? NULL : gpus,
                                         progress->queue->context));
    }
    if (pid > 0) {
        *APPEND(progress->children, progress->child_count) = pid;
        ledger_hold(&progress->ledger, pid, demand, gpus);
    }
    return pid > 0;
}

static void start_what_fits(struct progress *progress)
{
    const struct local_queue *queue = progress->queue;

    ledger_want(&progress->ledger, NULL, NULL);
    for (; progress->position < progress->total; progress->position++) {
        long index = ranges_at(queue->runs, progress->position);
        AUTO_JSON *settings = NULL;
        AUTO_STRVEC gpus = {0};
        enum turn turn = queue->turn_of(index, !progress->child_count, &settings, queue->context);
        if (turn == TURN_WAIT)
            return;
        if (turn == TURN_SKIP || (turn == TURN_START_AT_ONCE &&
                                  start_run(progress, index, (struct demand){.gpus = -1}, &gpus)))
            continue;
        if (ledger_runs_of_submission(&progress->ledger) >=
            settings_number(settings, "max_parallel", progress->total + (1L << 30)))
            return;
        if (!progress->has_gpus && demand_depends_on_gpus(settings)) {
            machine_gpus(&progress->gpus);
            progress->has_gpus = true;
        }
        struct demand demand = demand_of(settings, (long)progress->gpus.count);
        if (demand.gpus > (long)progress->gpus.count) {
            note("run %ld.%ld needs %ld GPUs, and only %zu answer now", queue->submission, index,
                 demand.gpus, progress->gpus.count);
        } else if (!ledger_fits(&progress->ledger, demand, &progress->gpus, &gpus) ||
                   !start_run(progress, index, demand, &gpus)) {
            ledger_want(&progress->ledger, &demand, &progress->gpus);
            return;
        }
    }
}

static void reap(struct progress *progress)
{
    int status;

    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        for (size_t i = 0; i < progress->child_count; i++) {
            if (progress->children[i] != pid)
                continue;
            progress->children[i] = progress->children[--progress->child_count];
            /* Its CPUs and GPUs are free only when what it left behind is gone. */
            if (WIFSIGNALED(status))
                process_tree_kill(progress->children, progress->child_count);
            ledger_release(&progress->ledger, pid);
        }
    }
}

int local_queue_run(const struct local_queue *queue, struct error *err)
{
    /* Other queues cannot wake this one, so while it waits for them it looks again this often. */
    const double look_again = 0.25;
    struct progress progress = {.queue = queue, .total = ranges_size(queue->runs)};

    prctl(PR_SET_NAME, QUEUE_PROCESS_NAME);
    process_tree_adopt_orphans();
    progress.signals = signals_open((const int[]){SIGCHLD, SIGHUP, 0});
    int result = ledger_open(&progress.ledger, queue->home, queue->submission, err);
    for (bool first = true; result == 0; first = false) {
        ledger_lock(&progress.ledger);
        start_what_fits(&progress);
        ledger_save_and_unlock(&progress.ledger);
        if (first)
            release_submitter();
        bool waiting = progress.position < progress.total;
        if (!waiting && !progress.child_count)
            break;
        signals_wait(progress.signals, waiting ? look_again : 3600);
        reap(&progress);
    }
    ledger_close(&progress.ledger);
    fd_close(&progress.signals);
    strvec_free(&progress.gpus);
    free(progress.children);
    return result;
}
