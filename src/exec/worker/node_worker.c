#include "exec/worker/node_worker.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "exec/worker/pool.h"
#include "exec/worker/worker.h"
#include "jobs/lease.h"
#include "jobs/packing.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "platform/local/ledger.h"
#include "plugins/data/cache.h"
#include "plugins/data/disk.h"
#include "plugins/data/layer.h"
#include "plugins/environment/prelude.h"
#include "store/journal_file.h"
#include "store/run_load.h"

enum {
    LOAD_SECONDS = 10,
    NEW_SECONDS = 20,
    ASK_TIMEOUT = 3,
    MOST_RESTARTS = 100
};

struct node_worker {
    struct worker_info *info;
    struct slot slot;
    struct worker worker;
    struct load load;
    char *trouble;
    double began;
    double longest_run;
    bool is_closing; /* The job is being ended, or has been warned. */
    int input;
    double publish_at;
};

static bool has_time_for(void *context, long index)
{
    struct node_worker *self = context;
    const struct order *order = &self->info->order;
    const struct notice *job = &self->slot.notice;
    AUTO_JSON *settings = job->end > job->start ? plan_run_settings(order->plan, index) : NULL;
    struct time_left time = {job->end - job->start, job->end - clock_now(), self->longest_run,
                             self->slot.is_new};

    if (settings)
        journal_apply_overrides(order->journal, (long)order->journal->count, index, settings);
    if (!settings || packing_has_time(settings, time))
        return true;
    AUTO_FREE char *left = self->trouble ? NULL : duration_format(MAX(time.left, 0));
    if (left)
        self->trouble = xformat("run %ld.%ld may take %s, but the job had only %s left",
                                order->plan->id, index, spec_time_text(settings) ?: "longer", left);
    return false;
}

/* The run has been handed back, and the next would fare no better here. */
static bool leave_if_unfit(struct node_worker *self, long index)
{
    const struct order *order = &self->info->order;
    CLEANUP(attempts_free) struct attempts attempts = {0};

    if (!spec_health(plan_stage_of(order->plan, index)->settings))
        return false;
    attempts_load(&attempts, order->store, order->plan, order->journal, index, NULL);
    AUTO_FACTS facts = attempt_facts(attempts_last(&attempts));
    for (size_t i = 0; i < facts.bad_hosts.count; i++) {
        if (worker_info_deals_in_nodes(self->info)
                ? strvec_has(&self->info->job.place.hosts, facts.bad_hosts.items[i])
                : text_equal(self->info->job.own_host, facts.bad_hosts.items[i])) {
            string_replace(&self->trouble, xstrdup(facts.reason));
            return self->is_closing = true;
        }
    }
    return false;
}

static void on_run_ended(void *context, long index, int status, double seconds)
{
    struct node_worker *self = context;
    const struct order *order = &self->info->order;
    /* Another worker had claimed it first. */
    bool was_missed = status == EXIT_CONTINUE && seconds < BRIEF_SECONDS;

    if (status < 0)
        pool_close_killed(order, index, self->slot.lease);
    if (status == EXIT_OWN_FAILURE)
        string_replace(&self->trouble, xformat("run %ld.%ld could not be started; see %s",
                                               order->plan->id, index, self->info->job.log));
    if ((status == EXIT_CONTINUE && leave_if_unfit(self, index)) || was_missed ||
        status == EXIT_OWN_FAILURE)
        return;
    self->slot.is_new = false;
    self->load.runs++;
    self->load.busy += seconds;
    self->longest_run = status ? self->longest_run : MAX(self->longest_run, seconds);
}

static void on_signal(void *context, int number)
{
    struct node_worker *self = context;
    const struct allocation *job = &self->info->job;
    struct notice notice =
        number == SIGCONT ? job->scheduler->poll(job, ASK_TIMEOUT) : (struct notice){0};

    /* A suspension moves the job's end. */
    if (notice.answered && !notice.over && !notice.preempted)
        self->slot.notice = notice;
    else if (number != SIGCONT || notice.answered)
        self->is_closing = true;
}

/* The worker's leader has had USR1. The byte stays, for a node worker that starts again. */
static void on_input(void *context)
{
    struct node_worker *self = context;
    int waiting = 0;

    ioctl(self->input, FIONREAD, &waiting);
    self->input = -1;
    self->is_closing = self->is_closing || waiting;
    if (waiting)
        slot_processes_warn(&self->worker.processes);
}

static void on_child(void *context, pid_t pid, int status)
{
    slot_processes_reap(&((struct node_worker *)context)->worker.processes, pid, status);
}

static void publish_load(void *context)
{
    struct node_worker *self = context;
    struct load load = self->load;
    double now = clock_steady();

    load.seconds = now - self->began;
    load.busy += slot_processes_busy_seconds(&self->worker.processes);
    load.runs += (long)self->worker.processes.count;
    load.trouble = self->trouble;
    worker_publish_load(&self->info->workers, self->slot.lease, &load);
    source_share_ends(self->worker.processes.source);
    self->publish_at = now + MIN(LOAD_SECONDS + load.seconds / 20, 10 * LOAD_SECONDS);
}

static bool is_closing(void *context)
{
    struct node_worker *self = context;

    self->slot.is_new = self->slot.is_new && clock_steady() < self->began + NEW_SECONDS;
    /* Until the guard hears of it, others would take each new run for lost, and repeat it. */
    self->is_closing =
        self->is_closing || lease_is_gone(self->info->workers.folder, self->slot.lease);
    return self->is_closing;
}

/* Where waiting costs nothing, it waits: a machine may be lost, or a stage become ready. */
static bool stands_by(void *context)
{
    const struct node_worker *self = context;

    if (!platform_of(self->info->request.settings)->is_shared)
        return false;
    AUTO_RANGES carried = source_carried_elsewhere(self->worker.processes.source);
    return carried.count;
}

static int work(struct node_worker *self, struct error *err)
{
    AUTO_CLOSE signals =
        signals_open((const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGCONT, 0});
    AUTO_LOOP loop = {0};

    if (slot_processes_open(&self->worker.processes, &loop, err) < 0)
        return -1;
    loop_signals(&loop, &signals, on_signal, on_child, self);
    loop_read(&loop, &self->input, on_input, self);
    loop_timer(&loop, &self->publish_at, publish_load, self);
    worker_work(&self->worker, &loop);
    publish_load(self);
    return 0;
}

/* What this node has for runs; or, where each run has several, the job's nodes. */
static struct capacity capacity_of(const struct worker_info *info)
{
    const struct shape *run = &info->sample.shape;
    const struct strvec *hosts = &info->job.place.hosts;
    long slots = packing_of(info->request.settings).slots;
    long cpus_of_a_run = run->ranks_per_node * MAX(run->cpus_per_rank, 1);
    bool is_given = platform_of(info->request.settings)->is_enclosing;
    long nodes = is_given ? (long)hosts->count : settings_shape(info->request.settings).nodes;
    long node = MAX(words_find(strvec_words(hosts), info->job.own_host), 0);
    struct capacity capacity = {.job_id = info->job.place.plain_job_id,
                                .of_nodes = worker_info_deals_in_nodes(info)};

    if (capacity.of_nodes) {
        capacity.places = (long)hosts->count;
        capacity.slots = MIN(slots, capacity.places / run->nodes);
        return capacity;
    }
    capacity.slots = slots == LONG_MAX ? slots : packing_slots_on(slots, nodes, node);
    AUTO_STRVEC env = {0};
    struct allotment share = {0};
    env_inherit(&env);
    if (is_given && platform_of(info->request.settings)->allotment)
        platform_of(info->request.settings)->allotment(&env, &info->request, &share);
    capacity.places = is_given ? share.cpus ?: cpu_count() : capacity.slots * cpus_of_a_run;
    capacity.slots = MIN(capacity.slots, MAX(capacity.places / cpus_of_a_run, 1));
    return capacity;
}

static bool has_work(void *context)
{
    struct node_worker *self = context;
    struct run_source *source = self->worker.processes.source;

    if (self->input >= 0 && fd_await(self->input, 0))
        on_input(self);
    if (!source_next(source))
        source_look_around(source, LOOK_AT_ALL);
    return !self->is_closing && source_next(source);
}

static int work_under_lease(void *context)
{
    struct node_worker *self = context;
    struct worker_info *info = self->info;
    const struct platform *platform = platform_of(info->request.settings);
    struct capacity capacity = capacity_of(info);
    AUTO_ERROR err = {0};

    prctl(PR_SET_NAME, "stint-worker");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    journal_load(info->order.store, info->order.plan->id, info->order.journal, NULL);
    AUTO_FREE char *lease = worker_jobs_path(&info->workers, self->slot.lease);
    setenv(WORKER_LEASE_VARIABLE, lease, true);
    self->load.slots = platform->is_shared ? 0 : capacity.slots;
    self->slot.cpus = capacity.places;
    self->worker.processes = (struct slot_processes){
        .order = &info->order,
        .source = source_open(&info->order),
        .slots = platform->is_shared
                     ? platform->open_slots(info->order.store, info->order.plan->id, &err)
                     : ledger_open_in_job(info->order.store, info->order.plan->id, capacity, &err),
        .slot = &self->slot,
        .most_runs = self->load.slots,
        .ended = on_run_ended,
        .context = self};
    source_filter(self->worker.processes.source, has_time_for, self);
    /* The runs of a shared worker need not be alike. */
    if (capacity.slots && !platform->is_shared)
        prelude_share(&info->sample, has_work, self);
    self->began = clock_steady();
    self->publish_at = self->began + BRIEF_SECONDS;
    int status = !self->worker.processes.slots ? -1 : capacity.slots ? work(self, &err) : 0;
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

static void sweep_data(const struct assignment *run)
{
    AUTO_STRVEC env = {0};

    env_inherit(&env);
    AUTO_FREE char *scratch = disk_scratch_setting(run, &env, NULL);
    data_release(scratch, NULL);
}

int node_worker_run(struct worker_info *info, struct notice notice, struct error *err)
{
    int status = 128 + SIGKILL;

    /* If it is killed, as for memory, the node is cleared and goes on. */
    for (int start = 0; status == 128 + SIGKILL && start < MOST_RESTARTS; start++) {
        AUTO_FREE char *lease = lease_create(info->workers.folder, info->number, err);
        if (!lease)
            return -1;
        struct node_worker self = {
            .info = info,
            .worker = {.pause = 1, is_closing, stands_by},
            .input = STDIN_FILENO,
            .slot = {&info->job, notice, lease,
                     .is_new = !start && !platform_of(info->request.settings)->is_enclosing}};
        status = lease_guard(&info->job, (struct lease){info->workers.folder, .name = lease},
                             work_under_lease, &self);
        lease_release(info->workers.folder, lease);
    }
    sweep_data(&info->sample);
    return status;
}
