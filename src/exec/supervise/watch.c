#include "exec/supervise/watch.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "exec/supervise/deletion.h"
#include "exec/supervise/fleet.h"
#include "exec/supervise/hooks.h"
#include "exec/supervise/rank_binding.h"
#include "exec/supervise/slot.h"
#include "exec/supervise/steps.h"
#include "exec/supervise/succession.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/loop.h"
#include "plugins/metrics/metrics.h"
#include "store/checkpoint.h"

enum {
    PROBE_RETRY = 15,
    PROBE_LEAD = 3,
    JOURNAL_CHECK = 30,
    SHORT_PROGRAM = 3,
    STOP_GRACE = 5,
    TERM_LAG = 2,
    LONGEST_DELAY = 2,
    SILENCE_PATIENCE = 20
};

/* After a failure, the ranks that it brings down may exit by themselves; then TERM, then KILL. */
static const double failure_pause = 0.25;

struct watch {
    struct supervisor *self;
    struct findings *found;
    struct fleet fleet;
    struct steps steps;
    struct live_attempt live;
    bool owes_training_record;
    struct rank_binding binding;
    bool aborting;
    bool warning_sent;
    bool stopping;
    bool term_handled;
    double stop_at;
    double end_saving_at; /* After a TERM from outside, on this machine. */
    double give_up_at;
    double check_journal_at;

    struct background_call drop;
    struct background_call probe; /* So that a dead controller never delays the warning. */
    double probe_began;
    bool wants_probe;
    bool probe_failed;
    bool doubts_times; /* The job may have been suspended, which moves its end. */

    double active_at;
    double check_progress_at;
    struct hash progress;
};

static void stop(struct watch *watch, double grace, bool diagnose)
{
    const struct supervisor *self = watch->self;
    /* The scheduler's TERM for the ranks may still be on its way. */
    double patience = self->scheduler && self->terminated_at > 0 ? MIN(grace / 2, TERM_LAG) : 0;

    fleet_broadcast(&watch->fleet,
                    &(struct message){MESSAGE_STOP, .stop = {grace, patience, diagnose}});
    background_call_stop(&watch->drop);
    watch->stopping = true;
    watch->stop_at = INFINITY;
    /* An agent on a dead node never answers. */
    if (watch->self->scheduler)
        watch->give_up_at = MIN(watch->give_up_at, clock_steady() + grace + SILENCE_PATIENCE +
                                                       settings_teardown_time(self->run->settings));
}

struct begin attempt_begin(const struct supervisor *self)
{
    const struct attempt_facts *place = &self->allocation->place;
    const struct shape *shape = &self->run->shape;

    return (struct begin){
        .attempt = attempts_last(&self->attempts)->number,
        .deadline = self->times.unix_deadline,
        .hosts = self->allocation->host_list,
        .first_host = place->hosts.items[0],
        .job_id = place->job.job_id,
        .partition = place->partition ? place->partition : "local",
        .checkpoint = self->checkpoint,
        .hook_resumes = checkpoint_is_hooked(self->run),
        .passes_signals = self->allocation->site.signals_tasks_only && !shape->own_steps,
        .nodes_on_machine = self->allocation->nodes_on_machine,
        .has_survivors = self->allocation->step && succession_is_in_doubt(self),
        .records_exit = self->job && shape->nodes + shape->spare_nodes == 1 && !shape->own_steps,
        .announce_every = self->policy.stall / 10,
        .gpus = place->gpus};
}

static void name_meeting_place(const struct watch *watch, struct start *start)
{
    const struct allocation *allocation = watch->self->allocation;
    AUTO_FREE char *given = settings_master(watch->self->run->settings, &start->port);

    start->master = allocation->master ? allocation->master : watch->found->master;
    start->port = given ? start->port : watch->found->port;
    if (given || !start->master || text_after(start->master, "localhost"))
        start->master = allocation->place.hosts.items[0];
}

static void start_step(struct watch *watch)
{
    struct message message = {MESSAGE_START, .start = steps_start(&watch->steps)};
    struct start *start = &message.start;
    AUTO_ERROR err = {0};

    name_meeting_place(watch, start);
    if (rank_binding_start(&watch->binding, watch->self, watch->found, start, &err) < 0) {
        findings_add_problem(watch->found, 1, err.message);
        stop(watch, FAILURE_GRACE, false);
        return;
    }
    fleet_broadcast(&watch->fleet, &message);
    watch->active_at = clock_steady();
    if (watch->found->training_at == 0 &&
        (start->step == STEP_PROGRAM || start->step == STEP_TRIAL)) {
        watch->found->training_at = clock_now();
        /* A short program saves the write, since its end says it too. */
        watch->owes_training_record = true;
        watch->check_journal_at = MIN(watch->check_journal_at, watch->active_at + SHORT_PROGRAM);
    }
}

/* The answer is an empty line, or what went wrong. */
static void drop_caches(void *context, struct strbuf *answer)
{
    AUTO_ERROR err = {0};

    strbuf_add_text(
        answer, steps_drop_caches(((struct watch *)context)->self, &err) < 0 ? err.message : "\n");
}

static void finish_drop(void *context)
{
    struct watch *watch = context;
    const struct strbuf *answer = &watch->drop.answer;

    if (answer->length == 1) {
        start_step(watch);
        return;
    }
    findings_add_problem(watch->found, 1, answer->length ? answer->data : "drop_caches was killed");
    stop(watch, FAILURE_GRACE, false);
}

/* Every agent is ready: for the first step, or again after one. */
static void next_step(struct watch *watch)
{
    watch->stop_at = INFINITY;
    watch->aborting = false;
    if (watch->term_handled || !steps_next(&watch->steps, watch->self, watch->found))
        stop(watch, FAILURE_GRACE, false);
    else if (watch->steps.drops_caches)
        background_call_start(&watch->drop);
    else
        start_step(watch);
}

/* A failed trial ends only itself. */
static void stop_after_failure(struct watch *watch)
{
    if (watch->steps.current != STEP_TRIAL) {
        stop(watch, FAILURE_GRACE, false);
        return;
    }
    fleet_broadcast(&watch->fleet, &(struct message){.kind = MESSAGE_ABORT});
    watch->stop_at = INFINITY;
    watch->aborting = true;
}

/* MPI_Abort asks the scheduler to kill every task, and may then wait for that. */
static void on_bindings_lost(void *context)
{
    struct watch *watch = context;

    if (watch->stopping || watch->aborting || findings_all_ranks_ended(watch->found))
        return;
    if (watch->steps.current != STEP_TRIAL)
        findings_add_problem(watch->found, 1, "the ranks' tasks were killed, as at MPI_Abort");
    stop_after_failure(watch);
}

static void send_warning(struct watch *watch)
{
    fleet_broadcast(&watch->fleet, &(struct message){.kind = MESSAGE_WARN});
    watch->warning_sent = watch->found->stop_file_appeared = true;
    watch->found->end.warned = watch->found->end.warned || watch->self->policy.resumable;
    supervisor_record(watch->self,
                      &(struct attempt_facts){EVENT_WARNING, .warned_at = clock_now()});
}

static void ask_scheduler(void *context, struct strbuf *answer)
{
    struct notice notice = supervisor_ask(((struct watch *)context)->self);

    strbuf_add(answer, &notice, sizeof notice);
}

/* Recorded at once, in case KILL comes before the verdict. */
static void record_cause(struct watch *watch, enum ended_by cause)
{
    attempt_end_add(&watch->found->end, cause);
    supervisor_record(watch->self, &(struct attempt_facts){EVENT_INTERRUPTED, .ended_by = cause});
}

void watch_warn(struct watch *watch, enum ended_by cause)
{
    if (watch->stopping || findings_all_ranks_ended(watch->found))
        return;
    record_cause(watch, cause);
    if (!watch->warning_sent)
        send_warning(watch);
}

void watch_stop(struct watch *watch, double grace)
{
    if (!watch->stopping)
        stop(watch, grace, false);
}

bool watch_is_stopping(const struct watch *watch)
{
    return watch->stopping;
}

void watch_give_up(struct watch *watch, double at)
{
    watch->give_up_at = at;
}

static void finish_probe(void *context)
{
    struct watch *watch = context;
    struct notice probe = {0};

    if (watch->probe.answer.length == sizeof probe)
        memcpy(&probe, watch->probe.answer.data, sizeof probe);
    watch->probe_failed = !probe.answered;
    watch->doubts_times = false;
    supervisor_learn(watch->self, probe);
    if (probe.preempted && !watch->found->end.preempted)
        record_cause(watch, ENDED_PREEMPTED);
}

/* Only on a signal, and before acting on the time limit, which an administrator may have changed.
 */
static double next_probe(const struct watch *watch)
{
    const struct timetable *times = &watch->self->times;
    double next = watch->probe_failed ? watch->probe_began + PROBE_RETRY : INFINITY;

    if (!watch->self->scheduler || watch->probe.fd >= 0 || watch->stopping)
        return INFINITY;
    if (watch->wants_probe)
        return 0;
    if (times->warn_at - PROBE_LEAD > watch->probe_began)
        next = MIN(next, times->warn_at - PROBE_LEAD);
    return times->deadline - PROBE_LEAD > watch->probe_began
               ? MIN(next, times->deadline - PROBE_LEAD)
               : next;
}

/* A program that has not heard the warning gets the TERM, with as much time. */
static void end_saving(void *context)
{
    struct watch *watch = context;
    double left = supervisor_time_to_save(watch->self);

    if (watch->found->end.warned && left > 0)
        watch->end_saving_at = clock_steady() + left;
    else
        stop(watch, MAX(left, STOP_GRACE), false);
}

static void on_term(struct watch *watch)
{
    struct supervisor *self = watch->self;

    double kill_wait = self->allocation->kill_wait;

    watch->term_handled = true;
    /* KILL follows, and before it the verdict must be written and the run handed on. */
    double grace = MAX(kill_wait - 5, kill_wait / 3);
    grace -= MIN(settings_teardown_time(self->run->settings), grace / 3);
    if (watch->found->training_at == 0 || supervisor_time_to_save(self) == 0) {
        stop(watch, kill_wait > 0 ? grace : STOP_GRACE, false);
    } else {
        watch->end_saving_at = clock_steady() + TERM_LAG;
        if (!watch->warning_sent)
            send_warning(watch);
    }
    if (self->scheduler)
        watch->give_up_at = self->terminated_at + MAX(kill_wait - 4, kill_wait / 2);
    enum ended_by cause = supervisor_interruption(self);
    if (self->allocation->slot)
        attempt_end_add(&watch->found->end, cause);
    else
        record_cause(watch, cause);
}

/* A signal for the job is meant for its batch script. False if this is no such signal. */
static bool pass_on_to_script(struct watch *watch, int number)
{
    const struct supervisor *self = watch->self;
    int chosen = settings_warning_signal(self->run->settings);
    bool warns = chosen ? number == chosen : number == SIGUSR1 && self->policy.resumable;

    if (!self->run->shape.own_steps || !self->scheduler || number == SIGTERM ||
        number == NUDGE_SIGNAL)
        return false;
    fleet_broadcast(&watch->fleet, &(struct message){MESSAGE_SIGNAL, .signal = {number, warns}});
    watch->found->end.warned = watch->found->end.warned || warns;
    return true;
}

/* Time for which we were suspended, or held up by a disk, does not count against the run. */
static void excuse_absence(struct watch *watch, double seconds)
{
    watch->active_at = MIN(watch->active_at + seconds, clock_steady());
    watch->steps.due_at += seconds;
    hooks_excuse_absence(&watch->live, seconds);
    watch->give_up_at += watch->term_handled ? 0 : seconds;
    if (!watch->self->scheduler)
        return;
    background_call_stop(&watch->probe);
    watch->doubts_times = watch->wants_probe = true;
}

static void on_signal(void *context, int number)
{
    struct watch *watch = context;

    if (slot_absorbs_signal(watch->self, number)) {
        record_cause(watch, ENDED_PREEMPTED);
        return;
    }
    if (number == SIGCONT) {
        watch->self->was_continued = true;
        watch->active_at = clock_steady();
        excuse_absence(watch, 0);
    }
    if (number == SIGCONT || pass_on_to_script(watch, number))
        return;
    if (supervisor_note_signal(watch->self, number) && !watch->term_handled)
        on_term(watch);
    else if (number == SIGTERM && !watch->self->job && supervisor_is_cancelled(watch->self))
        stop(watch, STOP_GRACE, false);
    watch->wants_probe = watch->wants_probe || number == NUDGE_SIGNAL;
    if (number == SIGUSR1 && !watch->warning_sent)
        send_warning(watch);
}

static void on_child(void *context, pid_t pid, int status)
{
    struct watch *watch = context;

    if (fleet_reaped(&watch->fleet, pid) && status && !watch->stopping)
        stop(watch, FAILURE_GRACE, false);
}

static void read_messages(void *context)
{
    struct link *link = context;
    struct watch *watch = link->listener;
    struct findings *found = watch->found;
    double now = clock_steady();
    AUTO_MESSAGE message = {0};

    channel_fill(&link->channel);
    while (channel_hear(&link->channel, &message)) {
        findings_take(found, &message, now);
        if (message.kind == MESSAGE_MEET && found->meet_count == found->shape.own_nodes) {
            struct message answer = {.kind = MESSAGE_MEET};
            name_meeting_place(watch, &answer.start);
            fleet_broadcast(&watch->fleet, &answer);
        }
        link->is_idle = message.kind == MESSAGE_IDLE;
        watch->active_at = message.kind == MESSAGE_PRESENT ? watch->active_at : now;
        hooks_hear(&watch->live, &message);
        watch->wants_probe = watch->wants_probe ||
                             (message.kind == MESSAGE_TERMINATED && !watch->self->notice.preempted);
    }
    if (watch->stopping)
        return;
    if (found->problem)
        stop(watch, FAILURE_GRACE, false);
    else if (found->ready_count == found->shape.own_nodes)
        next_step(watch);
    else if (found->failure.exit.rank >= 0 && !findings_all_ranks_ended(found) &&
             !findings_ranks_are_leaving(found) && !watch->aborting)
        watch->stop_at = MIN(watch->stop_at, now + failure_pause);
}

/* Changes with the checkpoint, and with the metrics file. */
static struct hash progress_stamp(const struct assignment *run)
{
    AUTO_FREE char *metrics = metrics_path(run->records);
    AUTO_FREE char *text = xformat("%s %ld", checkpoint_stamp(run).hex, file_size(metrics));

    return hash_text(text);
}

static void check_progress(struct watch *watch, double now)
{
    struct hash progress = progress_stamp(watch->self->run);

    if (!hash_equal(&progress, &watch->progress) || watch->drop.fd >= 0)
        watch->active_at = now;
    watch->progress = progress;
    /* Agents announce output only so often, so allow for some that has not been announced. */
    double stalls_at = watch->active_at + watch->self->policy.stall * 1.1;
    watch->check_progress_at = MIN(now + watch->self->policy.stall / 4, stalls_at);
    if (now >= stalls_at) {
        watch->found->end.stalled = true;
        stop(watch, STOP_GRACE, true);
    }
}

static void check_journal(struct watch *watch)
{
    struct supervisor *self = watch->self;

    deletion_check(self);
    if (watch->owes_training_record)
        supervisor_record(self, &(struct attempt_facts){EVENT_TRAINING,
                                                        .training_at = watch->found->training_at,
                                                        .lease_wait = watch->found->lease_wait});
    watch->owes_training_record = false;
    if (supervisor_is_replaced(self)) {
        /* This node has been given up for dead, and another job has started the run elsewhere. */
        watch->found->end.node_failed = true;
        stop(watch, 0, false);
    } else if (supervisor_is_cancelled(self)) {
        watch->found->end.cancelled = true;
        stop(watch, STOP_GRACE, false);
    }
}

/* Runs what is due, and returns when the next thing will be. */
static double run_timers(struct watch *watch, double now)
{
    const struct timetable *times = &watch->self->times;
    struct findings *found = watch->found;

    if (watch->self->terminated_at > 0 && !watch->term_handled)
        on_term(watch);
    double hooks_due = hooks_tick(&watch->live, now);
    if (now >= next_probe(watch)) {
        watch->wants_probe = false;
        watch->probe_began = now;
        background_call_start(&watch->probe);
    }
    if (now >= watch->stop_at && findings_ranks_are_leaving(found))
        watch->stop_at = INFINITY;
    if (now >= watch->stop_at)
        stop_after_failure(watch);
    if (!watch->stopping && steps_preflight_failed(&watch->steps, watch->self, found, now))
        stop(watch, FAILURE_GRACE, false);
    /* Ranks that have all ended in time are not cut off by a limit that passes in the clean-up. */
    if (watch->stopping || isfinite(watch->stop_at) || watch->doubts_times ||
        (findings_all_ranks_ended(found) && !found->outside_terms))
        return MIN(watch->stop_at, watch->give_up_at);

    if (now >= times->warn_at && !watch->warning_sent)
        send_warning(watch);
    double stop_at = times->is_enforced ? times->deadline : INFINITY;
    if (now >= stop_at) {
        found->end.time_limit = true;
        stop(watch, times->grace, false);
    } else if (now >= watch->check_progress_at) {
        check_progress(watch, now);
    } else if (now >= watch->check_journal_at) {
        watch->check_journal_at = now + JOURNAL_CHECK;
        check_journal(watch);
    }
    if (watch->stopping)
        return watch->give_up_at;
    double next = MIN(MIN(stop_at, next_probe(watch)),
                      MIN(watch->check_progress_at, watch->check_journal_at));
    next = MIN(next, MIN(watch->steps.due_at, hooks_due));
    return watch->warning_sent ? next : MIN(next, times->warn_at);
}

void watch_attempt(struct supervisor *self, struct findings *found)
{
    double now = clock_steady();
    AUTO_LOOP loop = {0};
    double wake_at;
    AUTO_ERROR err = {0};
    struct watch watch = {
        .self = self,
        .found = found,
        .stop_at = INFINITY,
        .end_saving_at = INFINITY,
        .give_up_at = INFINITY,
        .check_journal_at = now + JOURNAL_CHECK,
        .steps = steps_begin(self),
        .live = {self, found, &loop, .watch = &watch},
        .drop = {.work = drop_caches, .done = finish_drop, .context = &watch},
        .probe = {.work = ask_scheduler, .done = finish_probe, .context = &watch},
        .probe_began = self->asked_at,
        .probe_failed = !self->notice.answered,
        .check_progress_at = self->policy.stall > 0 ? now : INFINITY,
        .active_at = now,
    };

    bool started = fleet_start(&watch.fleet, self, &err) == 0;

    for (struct link *link = watch.fleet.links;
         started && link < watch.fleet.links + watch.fleet.count; link++) {
        link->listener = &watch;
        loop_read(&loop, &link->channel.in, read_messages, link);
    }
    loop_background_call(&loop, &watch.probe);
    loop_background_call(&loop, &watch.drop);
    rank_binding_open(&watch.binding, &watch.fleet, &loop);
    loop_timer(&loop, &watch.binding.lost_at, on_bindings_lost, &watch);
    hooks_start(&watch.live);
    loop_signals(&loop, &self->signals, on_signal, on_child, &watch);
    loop_timer(&loop, &watch.end_saving_at, end_saving, &watch);
    loop_timer(&loop, &wake_at, NULL, NULL);
    if (started)
        fleet_broadcast(&watch.fleet,
                        &(struct message){MESSAGE_BEGIN, .begin = attempt_begin(self)});
    else
        findings_add_problem(found, 1, err.message);
    while (started && !fleet_is_gone(&watch.fleet) && clock_steady() < watch.give_up_at) {
        double before = clock_steady();
        /* A copy, since the loop clears a timer that has fired. */
        double expected = wake_at = run_timers(&watch, before);
        double absence = clock_steady() - before;
        if (absence < LONGEST_DELAY) {
            loop_turn(&loop);
            absence = clock_steady() - MAX(expected, before);
        }
        if (absence >= LONGEST_DELAY)
            excuse_absence(&watch, absence);
    }
    steps_free(&watch.steps);
    background_call_stop(&watch.probe);
    background_call_stop(&watch.drop);
    rank_binding_stop(&watch.binding);
    hooks_stop(&watch.live);
    fleet_end(&watch.fleet);
    hooks_finish(&watch.live);
}
