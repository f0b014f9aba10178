#include "worker/carriers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/pipeline.h"
#include "node/resident.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process_tree.h"
#include "store/records.h"
#include "supervise/attempts.h"

enum {
    MOST_RUNS_OF_A_CARRIER = 1000
};

struct carrier {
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
    const struct backend *backend = backend_beneath(run.settings);
    int status = grant->tenancy
                     ? backend->open_slot(&allocation, &run, grant, &err)
                     : backend->open_allocation(&allocation, &run, order->journal, grant, &err);

    allocation.has_terminal = grant->has_terminal;
    allocation.resident = grant->resident;
    if (status == 0)
        status = supervise_run(&run, order->journal, &allocation, &err);
    if (status < 0)
        note("run %s: %s", run.id, err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

/*
 * `cancel` signals the process that an open attempt names, so no carrier may go on to another run
 * once a cancel is in the journal. The worker sees to that, since it reads the journal after this
 * has recorded its run's end.
 */
static int act_as_carrier(const struct carriers *self, long index, struct grant grant, int orders)
{
    struct resident resident = {0};

    for (long carried = 1;; carried++) {
        double began = clock_steady();
        struct report report = {getpid(), carry_run(self->order, index, &grant)};
        if (clock_steady() > began + BRIEF_SECONDS || carried == MOST_RUNS_OF_A_CARRIER ||
            (report.status && report.status != EXIT_CONTINUE) ||
            fd_write_all(self->reports[1], &report, sizeof report) < 0 ||
            !fd_await(orders, 86400) || read(orders, &index, sizeof index) != sizeof index)
            return report.status;
        grant.resident = &resident;
        grant.is_first = grant.is_first && report.status;
    }
}

static struct carrier *start_carrier(struct carriers *self, long index, const struct grant *grant)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return NULL;
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_NAME, "stint");
        dup2(STDERR_FILENO, STDOUT_FILENO);
        self->slots->close(self->slots);
        close(ends[1]);
        close(self->reports[0]);
        for (size_t i = 0; i < self->count; i++)
            fd_close(&self->items[i].orders);
        _exit(act_as_carrier(self, index, *grant, ends[0]));
    }
    close(ends[0]);
    if (pid < 0) {
        close(ends[1]);
        return NULL;
    }
    struct carrier *carrier = APPEND(self->items, self->count);
    *carrier = (struct carrier){.pid = pid,
                                .orders = ends[1],
                                .edition = journal_edition(self->order->journal),
                                .grant = grant_copy(grant)};
    return carrier;
}

static void plan_sync(struct carriers *self)
{
    self->owes_sync = true;
    if (self->sync.fd < 0)
        self->sync_at = MIN(self->sync_at, clock_steady() + BRIEF_SECONDS);
}

static struct carrier *reuse_carrier(struct carriers *self, long index, const struct grant *grant)
{
    for (struct carrier *carrier = self->items; carrier && carrier < self->items + self->count;
         carrier++) {
        if (carrier->run || carrier->orders < 0 || !grant_equal(&carrier->grant, grant) ||
            carrier->edition != journal_edition(self->order->journal) ||
            fd_write_all(carrier->orders, &index, sizeof index) < 0)
            continue;
        carrier->shares_sync = true;
        plan_sync(self);
        return carrier;
    }
    return NULL;
}

static bool start(struct carriers *self, long index, const struct grant *grant)
{
    struct carrier *carrier =
        reuse_carrier(self, index, grant) ?: start_carrier(self, index, grant);

    if (!carrier)
        return false;
    carrier->run = index;
    carrier->round = round_of(self->order, index);
    carrier->began = clock_steady();
    self->slots->hold(self->slots, carrier->pid, grant);
    return true;
}

void carriers_dismiss_idle(struct carriers *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (!self->items[i].run)
            fd_close(&self->items[i].orders);
}

/* A run that has no room yet is not overtaken, or a large one might never start. */
bool carriers_fill(struct carriers *self)
{
    const struct order *order = self->order;
    enum room room = ROOM_NOW;

    self->slots->lock(self->slots);
    for (long index; room != ROOM_LATER && (index = source_next(self->source));) {
        AUTO_JSON *settings = plan_run_settings(order->plan, index);
        CLEANUP(grant_free)
        struct grant grant = {.tenancy = self->tenancy,
                              .is_first = self->tenancy && self->tenancy->is_new};
        journal_apply_overrides(order->journal, round_of(order, index), index, settings);
        if (!stage_is_housekeeping(plan_stage_of(order->plan, index)))
            room = self->slots->fit(self->slots, settings, &grant);
        if (room == ROOM_NOW && !start(self, index, &grant))
            room = ROOM_LATER;
        if (room != ROOM_LATER)
            source_take(self->source, index);
        if (room == ROOM_NEVER) {
            note("run %ld.%ld needs more GPUs than answer now", order->plan->id, index);
            if (self->ended)
                self->ended(self->context, index, EXIT_OWN_FAILURE, 0);
            source_ended(self->source, index, EXIT_OWN_FAILURE);
            room = ROOM_NOW;
        }
    }
    self->slots->unlock(self->slots);
    carriers_dismiss_idle(self);
    return room == ROOM_LATER;
}

static struct carrier *carrier_of(const struct carriers *self, pid_t pid)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].pid == pid)
            return &self->items[i];
    return NULL;
}

static void end_run(struct carriers *self, struct carrier *carrier, int status)
{
    if (!carrier->run)
        return;
    if (self->ended)
        self->ended(self->context, carrier->run, status, clock_steady() - carrier->began);
    source_ended(self->source, carrier->run, status);
    self->slots->release(self->slots, carrier->pid);
    carrier->run = 0;
    if (carrier->shares_sync)
        plan_sync(self);
}

static void read_reports(void *context)
{
    struct carriers *self = context;
    struct report reports[64];
    ssize_t got = read(self->reports[0], reports, sizeof reports);

    for (ssize_t i = 0; i < got / (ssize_t)sizeof *reports; i++) {
        struct carrier *carrier = carrier_of(self, reports[i].pid);
        if (carrier)
            end_run(self, carrier, reports[i].status);
    }
}

static void kill_strays(const struct carriers *self)
{
    AUTO_FREE pid_t *spared = xcalloc(self->count + 1, sizeof *spared);

    for (size_t i = 0; i < self->count; i++)
        spared[i] = self->items[i].pid;
    spared[self->count] = self->sync.fd < 0 ? 0 : self->sync.pid;
    process_tree_kill(spared, self->count + 1);
}

void carriers_reap(void *context, pid_t pid, int status)
{
    struct carriers *self = context;
    struct carrier *carrier = carrier_of(self, pid);

    if (!carrier)
        return;
    /* Its CPUs and GPUs are free only when what it left behind is gone. */
    if (WIFSIGNALED(status))
        kill_strays(self);
    end_run(self, carrier, WIFEXITED(status) ? WEXITSTATUS(status) : -1);
    fd_close(&carrier->orders);
    grant_free(&carrier->grant);
    *carrier = self->items[--self->count];
}

void carriers_pass_on_cancels(struct carriers *self)
{
    for (struct carrier *carrier = self->items; carrier && carrier < self->items + self->count;
         carrier++) {
        if (!carrier->run || carrier->was_told_to_stop ||
            !journal_cancels(self->order->journal, carrier->round, carrier->run))
            continue;
        kill(carrier->pid, SIGTERM);
        carrier->was_told_to_stop = true;
    }
}

void carriers_warn(const struct carriers *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i].run)
            kill(self->items[i].pid, SIGUSR1);
}

double carriers_busy_seconds(const struct carriers *self)
{
    double seconds = 0;

    for (size_t i = 0; i < self->count; i++)
        seconds += self->items[i].run ? clock_steady() - self->items[i].began : 0;
    return seconds;
}

static void sync_records(void *context, struct strbuf *answer)
{
    AUTO_FREE char *records = records_folder(((struct carriers *)context)->order->plan, 0);
    AUTO_CLOSE folder = file_open(records, O_RDONLY | O_DIRECTORY, 0);

    (void)answer;
    syncfs(folder);
}

static void begin_sync(void *context)
{
    struct carriers *self = context;

    self->owes_sync = false;
    self->sync_began = clock_steady();
    errand_start(&self->sync);
}

/* A disk that others keep busy is not flushed all the time. */
static void finish_sync(void *context)
{
    struct carriers *self = context;
    double now = clock_steady();

    if (self->owes_sync)
        self->sync_at = now + MAX(BRIEF_SECONDS, 10 * (now - self->sync_began));
}

int carriers_open(struct carriers *self, struct loop *loop, struct error *err)
{
    if (pipe2(self->reports, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start runs");
    self->sync = (struct errand){.work = sync_records, .done = finish_sync, .context = self};
    self->sync_at = INFINITY;
    process_tree_adopt_orphans();
    loop_read(loop, &self->reports[0], read_reports, self);
    loop_errand(loop, &self->sync);
    loop_timer(loop, &self->sync_at, begin_sync, self);
    return 0;
}

void carriers_close(struct carriers *self)
{
    self->slots->close(self->slots);
    if (self->owes_sync || self->sync.fd >= 0)
        sync_records(self, NULL);
    errand_stop(&self->sync);
    fd_close(&self->reports[0]);
    fd_close(&self->reports[1]);
    free(self->items);
}
