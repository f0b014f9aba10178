#include "exec/worker/slot_processes.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/pipeline.h"
#include "exec/supervise/attempts.h"
#include "jobs/worker_slot.h"
#include "node/resident.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process_tree.h"
#include "os/system.h"
#include "store/journal_file.h"
#include "store/records.h"

enum {
    MOST_RUNS_OF_A_PROCESS = 1000
};

struct slot_process {
    pid_t pid;
    int orders; /* -1 once it has been dismissed. */
    long run;   /* 0 while it has none. */
    long round;
    long edition; /* Of the journal, when it was started. */
    double began;
    bool was_told_to_stop;
    bool shares_sync;
    struct grant grant;
};

struct report {
    pid_t pid;
    int status;
};

static long round_of(const struct order *order, long index)
{
    return order->pool ? journal_ticket(order->journal, index).round->number : order->round;
}

int carry_run(const struct order *order, long index, const struct grant *grant)
{
    AUTO_ASSIGNMENT run =
        assignment_new(order->store, order->plan, order->journal, round_of(order, index), index);
    AUTO_ALLOCATION allocation = {0};
    AUTO_ERROR err = {0};
    int status =
        grant->slot
            ? worker_slot_open(&allocation, &run, grant, &err)
            : platform_of(run.settings)->enter(&allocation, &run, order->journal, grant, &err);

    allocation.has_terminal = grant->has_terminal;
    allocation.resident = grant->resident;
    if (status == 0)
        status = supervise_run(&run, order->journal, &allocation, &err);
    if (status < 0)
        note("run %s: %s", run.id, err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

/*
 * `cancel` signals the process that an open attempt names, so no slot process may go on to another
 * run once a cancel is in the journal. The worker sees to that, since it reads the journal after
 * this has recorded its run's end.
 */
static int carry_runs(const struct slot_processes *self, long index, struct grant grant, int orders)
{
    struct resident resident = {0};

    for (long carried = 1;; carried++) {
        double began = clock_steady();
        struct report report = {getpid(), carry_run(self->order, index, &grant)};
        if (clock_steady() > began + BRIEF_SECONDS || carried == MOST_RUNS_OF_A_PROCESS ||
            (report.status && report.status != EXIT_CONTINUE) ||
            fd_write_all(self->reports[1], &report, sizeof report) < 0 ||
            !fd_await(orders, 86400) || read(orders, &index, sizeof index) != sizeof index)
            return report.status;
        grant.resident = &resident;
        grant.is_first = grant.is_first && report.status;
    }
}

static struct slot_process *start_process(struct slot_processes *self, long index,
                                          const struct grant *grant)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_NAME, "stint");
        /* Nothing may run on under a lease whose guard is gone. */
        if (self->slot)
            prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(STDERR_FILENO, STDOUT_FILENO);
        self->slots->close(self->slots);
        close(ends[1]);
        close(self->reports[0]);
        for (size_t i = 0; i < self->count; i++)
            fd_close(&self->items[i].orders);
        _exit(carry_runs(self, index, *grant, ends[0]));
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return NULL;
    }
    struct slot_process *process = APPEND(self->items, self->count);
    *process = (struct slot_process){.pid = pid,
                                     .orders = ends[1],
                                     .edition = journal_edition(self->order->journal),
                                     .grant = grant_copy(grant)};
    return process;
}

static void plan_sync(struct slot_processes *self)
{
    self->owes_sync = true;
    if (self->sync.fd < 0)
        self->sync_at = MIN(self->sync_at, clock_steady() + BRIEF_SECONDS);
}

static struct slot_process *reuse_process(struct slot_processes *self, long index,
                                          const struct grant *grant)
{
    for (struct slot_process *process = self->items; process && process < self->items + self->count;
         process++) {
        if (process->run || process->orders < 0 || !grant_equal(&process->grant, grant) ||
            process->edition != journal_edition(self->order->journal) ||
            fd_write_all(process->orders, &index, sizeof index) < 0)
            continue;
        process->shares_sync = true;
        plan_sync(self);
        return process;
    }
    return NULL;
}

static bool start(struct slot_processes *self, long index, const struct grant *grant)
{
    struct slot_process *process =
        reuse_process(self, index, grant) ?: start_process(self, index, grant);

    if (!process)
        return false;
    process->run = index;
    process->round = round_of(self->order, index);
    process->began = clock_steady();
    self->slots->hold(self->slots, process->pid, grant);
    return true;
}

void slot_processes_dismiss_idle(struct slot_processes *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (!self->items[i].run)
            fd_close(&self->items[i].orders);
}

static bool has_most_runs(const struct slot_processes *self)
{
    long runs = 0;

    for (size_t i = 0; i < self->count; i++)
        runs += self->items[i].run != 0;
    return self->most_runs && runs >= self->most_runs;
}

/* A run that has no room yet is not overtaken, or a large one might never start. */
bool slot_processes_fill(struct slot_processes *self)
{
    const struct order *order = self->order;
    enum room room = has_most_runs(self) ? ROOM_LATER : ROOM_NOW;

    /* It reads no run's records then, but must hear of cancels. */
    if (room == ROOM_LATER)
        journal_refresh(order->store, order->plan->id, order->journal);
    self->slots->lock(self->slots);
    for (long index; room != ROOM_LATER && (index = source_next(self->source));) {
        AUTO_JSON *settings = plan_run_settings(order->plan, index);
        CLEANUP(grant_free)
        struct grant grant = {.slot = self->slot, .is_first = self->slot && self->slot->is_new};
        journal_apply_overrides(order->journal, round_of(order, index), index, settings);
        if (!stage_is_housekeeping(plan_stage_of(order->plan, index)))
            room = self->slots->fit(self->slots, settings, &grant);
        if (room == ROOM_NOW && !start(self, index, &grant))
            room = ROOM_LATER;
        if (room != ROOM_LATER)
            source_take(self->source, index);
        if (room == ROOM_ELSEWHERE)
            source_ended(self->source, index, EXIT_CONTINUE);
        if (room == ROOM_NEVER) {
            note("run %ld.%ld needs more GPUs than answer now", order->plan->id, index);
            if (self->ended)
                self->ended(self->context, index, EXIT_OWN_FAILURE, 0);
            source_ended(self->source, index, EXIT_OWN_FAILURE);
        }
        room = room == ROOM_LATER || has_most_runs(self) ? ROOM_LATER : ROOM_NOW;
    }
    self->slots->unlock(self->slots);
    slot_processes_dismiss_idle(self);
    return room == ROOM_LATER;
}

static struct slot_process *process_of(const struct slot_processes *self, pid_t pid)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].pid == pid)
            return &self->items[i];
    return NULL;
}

static void end_run(struct slot_processes *self, struct slot_process *process, int status)
{
    if (!process->run)
        return;
    if (self->ended)
        self->ended(self->context, process->run, status, clock_steady() - process->began);
    source_ended(self->source, process->run, status);
    self->slots->release(self->slots, process->pid);
    process->run = 0;
    if (process->shares_sync)
        plan_sync(self);
}

static void read_reports(void *context)
{
    struct slot_processes *self = context;
    struct report reports[64];
    ssize_t got = read(self->reports[0], reports, sizeof reports);

    for (ssize_t i = 0; i < got / (ssize_t)sizeof *reports; i++) {
        struct slot_process *process = process_of(self, reports[i].pid);
        if (process)
            end_run(self, process, reports[i].status);
    }
}

static void kill_strays(const struct slot_processes *self)
{
    AUTO_FREE pid_t *spared = xcalloc(self->count + 1, sizeof *spared);

    for (size_t i = 0; i < self->count; i++)
        spared[i] = self->items[i].pid;
    spared[self->count] = self->sync.fd < 0 ? 0 : self->sync.pid;
    process_tree_kill(spared, self->count + 1);
}

void slot_processes_reap(void *context, pid_t pid, int status)
{
    struct slot_processes *self = context;
    struct slot_process *process = process_of(self, pid);

    if (!process)
        return;
    /* Its CPUs and GPUs are free only when what it left behind is gone. */
    if (WIFSIGNALED(status))
        kill_strays(self);
    end_run(self, process, WIFEXITED(status) ? WEXITSTATUS(status) : -1);
    fd_close(&process->orders);
    grant_free(&process->grant);
    *process = self->items[--self->count];
}

void slot_processes_pass_on_cancels(struct slot_processes *self)
{
    for (struct slot_process *process = self->items; process && process < self->items + self->count;
         process++) {
        if (!process->run || process->was_told_to_stop ||
            !journal_cancels(self->order->journal, process->round, process->run))
            continue;
        kill(process->pid, SIGTERM);
        process->was_told_to_stop = true;
    }
}

void slot_processes_warn(const struct slot_processes *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].run)
            kill(self->items[i].pid, SIGUSR1);
}

double slot_processes_busy_seconds(const struct slot_processes *self)
{
    double seconds = 0;

    for (size_t i = 0; i < self->count; i++)
        seconds += self->items[i].run ? clock_steady() - self->items[i].began : 0;
    return seconds;
}

static void sync_records(void *context, struct strbuf *answer)
{
    AUTO_FREE char *records = records_folder(((struct slot_processes *)context)->order->plan, 0);

    (void)answer;
    disk_sync(records, NULL);
}

static void begin_sync(void *context)
{
    struct slot_processes *self = context;

    self->owes_sync = false;
    self->sync_began = clock_steady();
    background_call_start(&self->sync);
}

/* A disk that others keep busy is not flushed all the time. */
static void finish_sync(void *context)
{
    struct slot_processes *self = context;
    double now = clock_steady();

    if (self->owes_sync)
        self->sync_at = now + MAX(BRIEF_SECONDS, 10 * (now - self->sync_began));
}

int slot_processes_open(struct slot_processes *self, struct loop *loop, struct error *err)
{
    if (pipe2(self->reports, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start runs");
    self->sync =
        (struct background_call){.work = sync_records, .done = finish_sync, .context = self};
    self->sync_at = INFINITY;
    process_tree_adopt_orphans();
    loop_read(loop, &self->reports[0], read_reports, self);
    loop_background_call(loop, &self->sync);
    loop_timer(loop, &self->sync_at, begin_sync, self);
    return 0;
}

void slot_processes_close(struct slot_processes *self)
{
    self->slots->close(self->slots);
    if (self->owes_sync || self->sync.fd >= 0)
        sync_records(self, NULL);
    background_call_stop(&self->sync);
    fd_close(&self->reports[0]);
    fd_close(&self->reports[1]);
    free(self->items);
}
