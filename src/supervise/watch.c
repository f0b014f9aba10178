#include "supervise/watch.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "model/script.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/signals.h"
#include "slurm/sbatch.h"
#include "store/records.h"
#include "supervise/allocation.h"
#include "supervise/fleet.h"
#include "supervise/progress.h"
#include "supervise/steps.h"

enum {
    ROUTINE_PROBE = 300,
    PROBE_RETRY = 15,
    PROBE_LEAD = 3,
    JOURNAL_CHECK = 30,
    STOP_GRACE = 5,
    TERM_LAG = 2,
    SILENCE_PATIENCE = 20
};

/*
 * After a failure: first let the ranks that it brings down exit by themselves, then TERM, then
 * KILL.
 */
static const double failure_pause = 0.25;
static const double failure_grace = 0.5;

struct watch {
    struct supervisor *self;
    struct findings *found;
    struct fleet fleet;
    struct steps steps;
    bool aborting;
    bool warning_sent;
    bool stopping;
    bool term_handled;
    double stop_at;
    double give_up_at;
    double check_journal_at;

    int probe_fd; /* A child asks Slurm, so that a dead controller never delays the warning. */
    double probe_began;
    bool wants_probe;
    bool probe_failed;

    double stall;
    double active_at;
    double check_progress_at;
    struct hash progress;
};

static void stop(struct watch *watch, double grace, bool diagnose)
{
    json_t *message = message_new("stop");

    json_set_double(message, "grace", grace);
    json_set_bool(message, "diagnose", diagnose);
    /* Slurm's TERM for the ranks may still be on its way. */
    if (watch->self->on_slurm && watch->self->terminated_at > 0)
        json_set_double(message, "patience", MIN(grace / 2, TERM_LAG));
    fleet_broadcast(&watch->fleet, message);
    watch->stopping = true;
    watch->stop_at = INFINITY;
    /* An agent on a dead node never answers. */
    if (watch->self->on_slurm)
        watch->give_up_at = MIN(watch->give_up_at, clock_now() + grace + SILENCE_PATIENCE);
}

json_t *begin_message(const struct supervisor *self)
{
    const struct assignment *run = &self->run;
    const char *partition = self->on_slurm ? env_own("SLURM_JOB_PARTITION") : NULL;
    long side_by_side = MIN(run->plan->run_count,
                            settings_number(run->settings, "max_parallel", run->plan->run_count));
    json_t *message = message_new("begin");

    json_set_long(message, "attempt", attempts_last(&self->attempts)->number);
    json_set_long(message, "deadline",
                  isfinite(self->times.deadline) ? (long)self->times.deadline : 0);
    json_set_text(message, "hosts", self->host_list);
    json_set_text(message, "first_host", self->hosts.items[0]);
    json_set_text(message, "job_id", self->job_id);
    json_set_text(message, "partition", partition ? partition : "local");
    json_set_long(message, "nodes_on_machine",
                  self->on_slurm ? 1 : run->shape.own_nodes * side_by_side);
    json_set_double(message, "announce_every",
                    (double)settings_seconds(run->settings, "stall") / 10);
    if (self->gpus)
        json_object_set(message, "gpus", self->gpus);
    return message;
}

static void add_master(const struct watch *watch, json_t *message)
{
    const struct supervisor *self = watch->self;
    const char *master = self->on_slurm ? watch->found->master : "127.0.0.1";
    long port;
    AUTO_FREE char *given = settings_master(self->run.settings, &port);

    if (given || !master || text_after(master, "localhost"))
        master = self->hosts.items[0];
    json_set_text(message, "master", master);
    json_set_long(message, "port", given ? port : watch->found->port);
}

/* Every agent is ready: for the first step, or again after one. */
static void next_step(struct watch *watch)
{
    json_t *message = steps_next(&watch->steps, watch->self, watch->found);

    if (!message) {
        stop(watch, failure_grace, false);
        return;
    }
    add_master(watch, message);
    fleet_broadcast(&watch->fleet, message);
    watch->stop_at = INFINITY;
    watch->aborting = false;
    watch->active_at = clock_now();
}

/* A failed trial ends only itself. */
static void stop_after_failure(struct watch *watch)
{
    if (watch->steps.current != STEP_TRIAL) {
        stop(watch, failure_grace, false);
        return;
    }
    fleet_broadcast(&watch->fleet, message_new("abort"));
    watch->stop_at = INFINITY;
    watch->aborting = true;
}

static void send_warning(struct watch *watch)
{
    AUTO_JSON *event = json_pack("{sssf}", "event", "warning", "warned_at", clock_now());

    fleet_broadcast(&watch->fleet, message_new("warn"));
    watch->warning_sent = watch->found->stop_file_appeared = true;
    watch->found->end.warned =
        watch->found->end.warned || json_get_bool(watch->self->run.settings, "resumable");
    supervisor_record(watch->self, event);
}

static void begin_probe(struct watch *watch)
{
    int ends[2];

    watch->wants_probe = false;
    watch->probe_began = clock_now();
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    if (fork() == 0) {
        for (size_t i = 0; i < watch->fleet.count; i++)
            channel_close(&watch->fleet.links[i].channel);
        struct job_probe probe = slurm_probe(watch->self->job_id, PROBE_TIMEOUT);
        _exit(fd_write_all(ends[1], &probe, sizeof probe) < 0);
    }
    close(ends[1]);
    watch->probe_fd = ends[0];
}

/* Recorded at once, in case Slurm's KILL comes before the verdict. */
static void record_cause(struct watch *watch, enum ended_by cause)
{
    AUTO_JSON *event =
        json_pack("{ssss}", "event", "interrupted", "ended_by", ended_by_name(cause));

    attempt_end_add(&watch->found->end, cause);
    supervisor_record(watch->self, event);
}

static void finish_probe(struct watch *watch)
{
    struct job_probe probe = {0};

    if (read(watch->probe_fd, &probe, sizeof probe) != sizeof probe)
        probe.answered = false;
    fd_close(&watch->probe_fd);
    watch->probe_failed = !probe.answered;
    allocation_learn(watch->self, probe);
    if (probe.preempted && !watch->found->end.preempted)
        record_cause(watch, ENDED_PREEMPTED);
}

/* Rarely, and just before acting on the time limit, which an administrator may have changed. */
static double next_probe(const struct watch *watch)
{
    const struct timetable *times = &watch->self->times;
    double next = watch->probe_began + (watch->probe_failed ? PROBE_RETRY : ROUTINE_PROBE);

    if (!watch->self->on_slurm || watch->probe_fd >= 0 || watch->stopping)
        return INFINITY;
    if (watch->wants_probe)
        return 0;
    if (times->warn_at - PROBE_LEAD > watch->probe_began)
        next = MIN(next, times->warn_at - PROBE_LEAD);
    return times->deadline - PROBE_LEAD > watch->probe_began
               ? MIN(next, times->deadline - PROBE_LEAD)
               : next;
}

static void on_term(struct watch *watch)
{
    struct supervisor *self = watch->self;

    watch->term_handled = true;
    /* Slurm's KILL follows, and before it the verdict must be written and the run handed on. */
    stop(watch, self->on_slurm ? MAX(self->kill_wait - 5, self->kill_wait / 3) : STOP_GRACE, false);
    if (self->on_slurm)
        watch->give_up_at = self->terminated_at + MAX(self->kill_wait - 4, self->kill_wait / 2);
    record_cause(watch, allocation_interruption(self));
}

/* `scancel --batch --signal` is meant for the script. False if this is no such signal. */
static bool pass_on_to_script(struct watch *watch, int number)
{
    const json_t *settings = watch->self->run.settings;
    int chosen = settings_warning_signal(settings);
    bool warns =
        chosen ? number == chosen : number == SIGUSR1 && json_get_bool(settings, "resumable");

    if (!settings_script(settings) || !watch->self->on_slurm || number == SIGCHLD ||
        number == SIGTERM || number == SLURM_NUDGE_SIGNAL)
        return false;
    json_t *message = message_new("signal");
    json_set_long(message, "number", number);
    json_set_bool(message, "warns", warns);
    fleet_broadcast(&watch->fleet, message);
    watch->found->end.warned = watch->found->end.warned || warns;
    return true;
}

static void read_signals(struct watch *watch)
{
    for (int number; (number = signals_next(watch->self->signals));) {
        if (pass_on_to_script(watch, number))
            continue;
        allocation_note_signal(watch->self, number);
        watch->wants_probe = watch->wants_probe || number == SLURM_NUDGE_SIGNAL;
        if (number == SIGUSR1 && !watch->warning_sent)
            send_warning(watch);
    }
    if (watch->self->terminated_at > 0 && !watch->term_handled)
        on_term(watch);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        if (fleet_reaped(&watch->fleet, pid) && status && !watch->stopping)
            stop(watch, failure_grace, false);
}

static void read_messages(struct watch *watch, struct channel *channel)
{
    struct findings *found = watch->found;
    double now = clock_now();

    channel_fill(channel);
    for (json_t *message; (message = channel_next(channel)); json_decref(message)) {
        findings_take(found, message, now);
        watch->active_at = now;
        watch->wants_probe = watch->wants_probe ||
                             (message_is(message, "terminated") && !watch->self->probe.preempted);
    }
    if (watch->stopping)
        return;
    if (found->problem)
        stop(watch, failure_grace, false);
    else if (found->ready_count == found->shape.own_nodes)
        next_step(watch);
    else if (found->failure.rank >= 0 && !findings_all_ranks_ended(found) &&
             !findings_ranks_are_leaving(found) && !watch->aborting)
        watch->stop_at = MIN(watch->stop_at, now + failure_pause);
}

static void check_progress(struct watch *watch, double now)
{
    struct hash progress = progress_stamp(&watch->self->run);

    if (!hash_equal(&progress, &watch->progress))
        watch->active_at = now;
    watch->progress = progress;
    /* Agents announce output only so often, so allow for some that has not been announced. */
    double stalls_at = watch->active_at + watch->stall * 1.1;
    watch->check_progress_at = MIN(now + watch->stall / 4, stalls_at);
    if (now >= stalls_at) {
        watch->found->end.stalled = true;
        stop(watch, STOP_GRACE, true);
    }
}

static void check_journal(struct watch *watch)
{
    struct supervisor *self = watch->self;
    AUTO_FREE char *next =
        attempt_path(self->run.records, attempts_last(&self->attempts)->number + 1, "jsonl");

    if (file_exists(next)) {
        /* Slurm gave this node up for dead, and has started the run elsewhere. */
        watch->found->end.node_failed = true;
        stop(watch, 0, false);
    } else if (allocation_is_cancelled(self)) {
        watch->found->end.cancelled = true;
        stop(watch, STOP_GRACE, false);
    }
}

/* Runs what is due, and returns when the next thing will be. */
static double run_timers(struct watch *watch, double now)
{
    const struct timetable *times = &watch->self->times;
    struct findings *found = watch->found;

    if (now >= next_probe(watch))
        begin_probe(watch);
    if (now >= watch->stop_at && findings_ranks_are_leaving(found))
        watch->stop_at = INFINITY;
    if (now >= watch->stop_at)
        stop_after_failure(watch);
    if (!watch->stopping && steps_preflight_failed(&watch->steps, watch->self, found, now))
        stop(watch, failure_grace, false);
    /*
     * A run whose ranks have all ended in time is not cut off by a limit that passes during
     * clean-up.
     */
    if (watch->stopping || isfinite(watch->stop_at) ||
        (findings_all_ranks_ended(found) && !found->outside_term))
        return MIN(watch->stop_at, watch->give_up_at);

    if (now >= times->warn_at && !watch->warning_sent)
        send_warning(watch);
    double stop_at = times->left_to_slurm ? INFINITY : times->deadline;
    if (now >= stop_at) {
        found->end.time_limit = true;
        stop(watch, times->grace, false);
    } else if (now >= watch->check_progress_at) {
        check_progress(watch, now);
    } else if (now >= watch->check_journal_at) {
        watch->check_journal_at = now + JOURNAL_CHECK;
        check_journal(watch);
    }
    double next = MIN(MIN(stop_at, next_probe(watch)),
                      MIN(watch->check_progress_at, watch->check_journal_at));
    next = MIN(next, watch->steps.due_at);
    return watch->warning_sent ? next : MIN(next, times->warn_at);
}

static void wait_and_act(struct watch *watch, struct pollfd *entries)
{
    double next = run_timers(watch, clock_now());
    double before = clock_now();
    int timeout = clock_poll_ms(MIN(next - before, JOURNAL_CHECK));

    entries[0] = (struct pollfd){.fd = watch->self->signals, .events = POLLIN};
    entries[1] = (struct pollfd){.fd = watch->probe_fd, .events = POLLIN};
    for (size_t i = 0; i < watch->fleet.count; i++)
        entries[2 + i] = (struct pollfd){.fd = watch->fleet.links[i].channel.in, .events = POLLIN};
    poll(entries, 2 + watch->fleet.count, timeout);
    /* A job or a machine that was suspended has not stalled. */
    if (clock_now() > before + timeout / 1000.0 + 2)
        watch->active_at = clock_now();
    for (size_t i = 0; i < watch->fleet.count; i++)
        if (entries[2 + i].revents)
            read_messages(watch, &watch->fleet.links[i].channel);
    if (entries[1].revents)
        finish_probe(watch);
    read_signals(watch);
}

void watch_attempt(struct supervisor *self, struct findings *found)
{
    double now = clock_now();
    AUTO_FREE struct pollfd *entries = xcalloc(2 + (size_t)found->shape.nodes, sizeof *entries);
    AUTO_ERROR err = {0};
    struct watch watch = {
        .self = self,
        .found = found,
        .stop_at = INFINITY,
        .give_up_at = INFINITY,
        .check_journal_at = now + JOURNAL_CHECK,
        .steps = steps_begin(self),
        .probe_fd = -1,
        .probe_began = self->probed_at,
        .probe_failed = !self->probe.answered,
        .stall = (double)settings_seconds(self->run.settings, "stall"),
        .active_at = now,
    };

    watch.check_progress_at = watch.stall > 0 ? now : INFINITY;
    if (fleet_start(&watch.fleet, self, &err) < 0) {
        findings_add_problem(found, 1, err.message);
    } else {
        fleet_broadcast(&watch.fleet, begin_message(self));
        while (!fleet_is_gone(&watch.fleet) && clock_now() < watch.give_up_at)
            wait_and_act(&watch, entries);
    }
    steps_free(&watch.steps);
    fd_close(&watch.probe_fd);
    fleet_end(&watch.fleet);
}
