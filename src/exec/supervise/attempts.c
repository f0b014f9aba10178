#include "exec/supervise/attempts.h"

#include "base/text.h"
#include "core/admission.h"
#include "core/state.h"
#include "exec/supervise/blame.h"
#include "exec/supervise/chain.h"
#include "exec/supervise/closing.h"
#include "exec/supervise/deletion.h"
#include "exec/supervise/ending.h"
#include "exec/supervise/foreground.h"
#include "exec/supervise/growth.h"
#include "exec/supervise/handover.h"
#include "exec/supervise/hooks.h"
#include "exec/supervise/needs.h"
#include "exec/supervise/placement.h"
#include "exec/supervise/reserve.h"
#include "exec/supervise/slot.h"
#include "exec/supervise/succession.h"
#include "exec/supervise/watch.h"
#include "jobs/lease.h"
#include "jobs/notify.h"
#include "node/oom.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "plugins/metrics/metrics.h"
#include "snapshot/inherit.h"
#include "snapshot/outputs.h"
#include "store/checkpoint.h"
#include "store/journal_file.h"
#include "store/records.h"
#include "store/run_load.h"

enum {
    LAUNCH_TRIES = 3,
    LAUNCH_PAUSE = 5,
    TERM_QUESTIONS = 12,
    OVERTAKEN = -2 /* What the job had read before its claim is out of date. */
};

/* This job's last attempt died with its node, or before its supervisor could write a verdict. */
static int close_previous(struct supervisor *self, struct error *err)
{
    AUTO_FACTS facts = attempt_facts(attempts_last(&self->attempts));
    enum ended_by cause = self->scheduler->ended_by(self->allocation, facts.log_start);

    return attempt_close(self, (struct death){cause, .was_requeued = true}, err);
}

/* The last supervisor may have been killed between a requeue and its look at the log. */
static int honour_undone_cancel(struct supervisor *self, struct error *err)
{
    struct attempt *last = attempts_last(&self->attempts);
    bool continues = last && last->verdict == VERDICT_CONTINUE && last->round == self->run->round;
    AUTO_FACTS facts = attempt_facts(continues ? last : NULL);
    AUTO_FACTS event = ending_cancelled();

    if (!text_equal(facts.job.job_id, self->allocation->place.job.job_id) ||
        self->scheduler->ended_by(self->allocation, facts.log_start) != ENDED_CANCELLED)
        return 0;
    return attempt_record_late(self->run->records, last, &event, err);
}

static enum admission admission_now(struct supervisor *self)
{
    supervisor_is_cancelled(self);
    return admission_for(self->journal, self->run->index, self->run->round,
                         self->allocation->place.job.job_id, attempts_last(&self->attempts));
}

static long next_attempt(const struct supervisor *self)
{
    const struct attempt *last = attempts_last(&self->attempts);

    return MAX(last ? last->number : 0,
               journal_seen(self->journal, self->run->round, self->run->index)) +
           1;
}

/* 1 with the attempt claimed; 0 if this job is not to begin one. */
static int claim_attempt(struct supervisor *self, const char *checkpoint, struct error *err)
{
    struct assignment *run = self->run;
    const struct attempt *last = attempts_last(&self->attempts);
    long number = next_attempt(self);
    struct attempt_facts start = self->allocation->place;
    AUTO_JSON *settings = json_copy(run->settings);
    AUTO_JSON *params = json_copy(run->params);
    AUTO_FREE char *metrics = metrics_path(run->records);

    plan_apply_host(run->plan, run->index, start.hosts.items[0], settings, params);
    start.event = EVENT_START;
    start.started = clock_now();
    start.round = run->round;
    start.ranks_per_node = run->shape.ranks_per_node;
    start.script = run->shape.own_steps;
    start.job_eligible = self->notice.eligible;
    start.job_started = self->notice.start;
    start.keeps_reserve = self->reserve.is_possible;
    start.next = (struct job){.job_id = self->reserve.job_id, .token = self->reserve.token};
    start.deadline = self->times.unix_deadline;
    start.checkpoint = *checkpoint ? checkpoint : NULL;
    start.params = json_equal(params, run->params) ? NULL : params;
    start.point = plan_point(run->plan, run->index);
    start.metrics_start = last ? file_size(metrics) : 0;
    bool needs_lease = self->scheduler || self->allocation->step;
    string_replace(&run->lease, needs_lease ? lease_create(run->records, number, err) : NULL);
    start.lease = run->lease;
    int claimed = needs_lease && !run->lease
                      ? -1
                      : attempt_claim(run->records, number, &start, supervisor_durability(self),
                                      &self->attempts, err);
    if (claimed <= 0)
        lease_release(run->records, run->lease);
    return claimed;
}

/* A launch needs the controller, so while that is away the attempt waits to begin. */
static void launch_and_watch(struct supervisor *self, struct findings *found)
{
    for (int refusals = 0; refusals < LAUNCH_TRIES; refusals += supervisor_ask(self).answered) {
        watch_attempt(self, found);
        if (!self->allocation->step || found->any_word || found->problem ||
            ended_by_of(&found->end) != ENDED_EXIT ||
            supervisor_interruption(self) != ENDED_NOT_YET ||
            (self->job && blame_unreachable_node(self, found)))
            return;
        supervisor_pause(self, LAUNCH_PAUSE);
        if (supervisor_is_cancelled(self))
            return;
    }
}

/* The scheduler tells of kills in the step, but not in time of one that took the launcher here. */
static long memory_kills(const struct supervisor *self)
{
    return oom_kill_count() + (self->scheduler && self->scheduler->memory_kills
                                   ? self->scheduler->memory_kills(self->allocation)
                                   : 0);
}

/* An agent that fell silent either lost its node, or was killed on a node that still answers. */
static void explain_silence(struct supervisor *self, struct findings *found)
{
    if ((self->scheduler || (self->job && self->allocation->step)) &&
        (found->end.node_failed || self->terminated_at == 0))
        blame_silent_nodes(self, found);
    if (self->terminated_at == 0 && ended_by_of(&found->end) == ENDED_EXIT)
        found->end.out_of_memory = memory_kills(self) > found->memory_kills_before;
    if ((findings_all_ranks_ended(found) && !found->outside_terms) ||
        ended_by_of(&found->end) != ENDED_EXIT)
        return;
    AUTO_FREE char *tail =
        self->scheduler && !found->any_word ? allocation_last_words(self->allocation) : NULL;
    AUTO_FREE char *problem =
        tail ? xformat("%s could not start the program: %s", self->scheduler->launch_command, tail)
             : xstrdup("stint's agent on a node was killed");
    found->agent_was_killed = found->any_word;
    found->launch_failed = tail;
    findings_add_problem(found, 1, problem);
}

/* When one node's task dies, the launcher may end the others with TERM. That is no cancel. */
static bool term_was_meant(const struct findings *found)
{
    return found->outside_terms &&
           MAX(found->outside_terms, found->done_count) >= found->shape.own_nodes;
}

/* Even after exit 0: a program that has been told to stop may leave as if it had finished. */
static void add_outside_causes(struct supervisor *self, struct findings *found)
{
    enum ended_by cause = supervisor_interruption(self);

    for (int tries = 0; self->scheduler && found->outside_terms && cause == ENDED_NOT_YET &&
                        tries < TERM_QUESTIONS && !supervisor_ask(self).answered;
         tries++) {
        supervisor_pause(self, LAUNCH_PAUSE);
        cause = supervisor_interruption(self);
    }
    if (found->outside_terms && cause == ENDED_NOT_YET)
        cause = supervisor_interruption(self);
    attempt_end_add(&found->end,
                    term_was_meant(found) && cause == ENDED_NOT_YET ? ENDED_CANCELLED : cause);
    if (!found->problem &&
        (found->done_count < found->shape.own_nodes || !findings_all_ranks_ended(found))) {
        explain_silence(self, found);
        attempt_end_add(&found->end, supervisor_interruption(self));
    }
    /* Always asked, since it refreshes the journal by which the reason names who cancelled. */
    found->end.cancelled = supervisor_is_cancelled(self) || found->end.cancelled;
}

/* An outage may keep the news of an end from us until we have acted on the time limit. */
static void take_back_late_limit(const struct supervisor *self, struct findings *found)
{
    const struct timetable *times = &self->times;
    double finished = found->finished_at - clock_now() + clock_steady();

    if (found->done_count < found->shape.own_nodes || found->shape.own_steps ||
        finished >= times->deadline)
        return;
    /* Once the warning was due, a program that can go on may have left by its own clock. */
    if (finished < times->warn_at)
        found->end.warned = found->stop_file_appeared = false;
    found->end.time_limit =
        found->end.time_limit && finished >= times->warn_at && self->policy.resumable;
}

static void run_attempt(struct supervisor *self, struct findings *found,
                        struct run_folders *folders)
{
    double started = clock_now();
    AUTO_ERROR err = {0};

    reserve_queue_early(self);
    found->lingers = !succession_await(self);
    /* This node may have been cut off meanwhile, and have missed its job's end. */
    if (self->scheduler && succession_is_in_doubt(self))
        supervisor_learn(self, supervisor_ask(self));
    found->memory_kills_before = memory_kills(self);
    found->began_at = clock_now();
    found->lease_wait = succession_is_in_doubt(self) ? found->began_at - started : 0;
    CALL_HOOKS(claimed, self);
    bool prepared = !found->lingers && run_folder_prepare_inherited(folders, self->run, &err) == 0;
    CALL_HOOKS(prepared, self);
    if (prepared && succession_is_needless(self)) {
        found->exit_count = 1;
        found->remark = xstrdup("that was in an earlier attempt, whose node had been given up");
        return;
    }
    string_replace(&self->checkpoint,
                   checkpoint_newest(self->run, attempts_last(&self->attempts)->number));
    /* The claim is visible now, so a cancel is either seen here or knows whom to signal. */
    if (!found->lingers && (!prepared || needs_write_lists(self, &err) < 0))
        findings_add_problem(found, 1, err.message);
    else if (!supervisor_is_cancelled(self) && self->terminated_at == 0 && !self->notice.over)
        (self->allocation->has_terminal ? foreground_attempt : launch_and_watch)(self, found);
    found->lingers = found->lingers || ((found->any_word || found->any_heartbeat) &&
                                        found->done_count < found->shape.own_nodes);
    take_back_late_limit(self, found);
    add_outside_causes(self, found);
    slot_excuse(self, found);
    chain_look(self, found, started);
    if (prepared)
        deletion_check(self);
    run_folder_check(folders, self->run, attempts_last(&self->attempts)->number,
                     findings_culprit(found), &found->notices);
}

/* The run counts as ended only once its folder is cleared, or a quick `resume` could lose code. */
static void record_last(struct supervisor *self, struct attempt_facts *event,
                        struct run_folders *folders)
{
    event->tidying = plan_snapshot(self->run->plan) || spec_data(self->run->settings);
    if (event->verdict == VERDICT_COMPLETED && plan_snapshot(self->run->plan))
        event->outputs = outputs_count(self->run->plan, self->run->index);
    supervisor_record(self, event);
    if (!event->tidying)
        return;
    CALL_HOOKS(tidy, self);
    needs_clear_code(self, folders);
    supervisor_record(self, &(struct attempt_facts){.event = EVENT_TIDIED});
}

static int conclude(struct supervisor *self)
{
    AUTO_FACTS facts = attempt_facts(attempts_last(&self->attempts));
    int status = run_exit_status(state_of_verdict(facts.verdict), facts.ended_by,
                                 (int)facts.exit_code.value);

    attempt_save_end(self);
    reserve_dismiss(self);
    /* A scheduler kills what a job leaves behind. Elsewhere the slot need not wait. */
    if (self->job || self->allocation->has_terminal)
        attempt_give_notice(self);
    else if (spec_notify(self->run->settings))
        notify_behind(attempt_give_notice, self, 0.25);
    return status == EXIT_CONTINUE ? 1 : status;
}

static void choose_allocation(struct supervisor *self, const struct findings *found,
                              struct attempt_facts *event)
{
    bool stays = placement_stay(self, found, event->verdict);

    event->stays = stays && event->verdict == VERDICT_CONTINUE;
    event->is_retry = !stays && event->verdict == VERDICT_RETRY;
    event->verdict = stays ? event->verdict : VERDICT_CONTINUE;
}

/* The job may have started just as `update` found it waiting. True if there was one. */
static bool take_updates(struct supervisor *self)
{
    struct assignment *run = self->run;
    bool is_updated = false;

    journal_refresh(run->store, run->plan->id, self->journal);
    for (; self->entries_taken < self->journal->count; self->entries_taken++) {
        const struct entry *entry = &self->journal->entries[self->entries_taken];
        is_updated = is_updated || (entry->steers && ranges_has(&entry->overridden, run->index));
    }
    if (is_updated) {
        journal_apply_overrides(self->journal, run->round, run->index, run->settings);
        self->policy = policy_from_settings(run->settings);
    }
    return is_updated;
}

static int run_attempts(struct supervisor *self, struct error *err)
{
    AUTO_RUN_FOLDERS folders = {0};

    reserve_plan(self);
    for (;;) {
        enum entrance entrance = hooks_enter(self, next_attempt(self), err);
        if (entrance == ENTRANCE_CLOSED)
            return conclude(self);
        if (entrance != ENTRANCE_OPEN)
            return entrance == ENTRANCE_FAILED ? -1 : OVERTAKEN;
        struct hash checkpoint = checkpoint_stamp(self->run);
        int claimed = claim_attempt(self, checkpoint.hex, err);
        if (claimed <= 0)
            return claimed < 0 ? -1 : OVERTAKEN;
        AUTO_FINDINGS found = findings_new(self->run->shape);
        run_attempt(self, &found, &folders);
        AUTO_FACTS event = attempt_judge(self, &found, *checkpoint.hex ? checkpoint.hex : NULL);
        if (supervisor_is_replaced(self))
            return EXIT_CONTINUE;
        growth_apply(self, &found, &event);
        chain_conclude(self, &found, &event);
        if (event.linked) {
            int status = chain_leave(self, &found, &event);
            if (status >= 0)
                return status;
        }
        if (!verdict_is_final(event.verdict)) {
            if (self->scheduler)
                choose_allocation(self, &found, &event);
            supervisor_record(self, &event);
            if (self->allocation->slot && event.verdict != VERDICT_RETRY)
                return EXIT_CONTINUE;
            if (!self->scheduler)
                take_updates(self);
            /* A retry carries on under the same deadline. */
            if (event.verdict != VERDICT_RETRY && !self->scheduler)
                supervisor_start_clock(self);
            if (event.verdict == VERDICT_RETRY || event.stays || !self->scheduler)
                continue;
            attempt_facts_free(&event);
            int status;
            event = hand_over(self, &status);
            if (!event.verdict)
                return status;
        }
        record_last(self, &event, &folders);
        return conclude(self);
    }
}

/*
 * A start of the job that was cut off before it could begin may wake after a requeue, and would
 * take the live attempt for its own dead one. So it must hear that it is still the latest.
 */
static bool is_latest_start(struct supervisor *self)
{
    for (supervisor_start_clock(self);
         self->scheduler && self->attempts.count && !self->notice.answered;
         supervisor_start_clock(self)) {
        supervisor_pause(self, LAUNCH_PAUSE);
        if (self->terminated_at > 0)
            return false;
    }
    return !self->notice.requeued;
}

static int admit_and_run(struct supervisor *self, struct error *err)
{
    const struct assignment *run = self->run;

    if (attempts_load(&self->attempts, run->store, run->plan, self->journal, run->index, err) < 0)
        return -1;
    int joined = chain_join(self, err);
    if (joined <= 0)
        return joined < 0 ? -1 : EXIT_CONTINUE;
    self->notice = (struct notice){0};
    if (!is_latest_start(self))
        return EXIT_CONTINUE;
    if (self->scheduler && take_updates(self))
        return OVERTAKEN;
    if (self->scheduler &&
        (honour_undone_cancel(self, err) < 0 ||
         (admission_now(self) == ADMIT_AFTER_CLOSING && close_previous(self, err) < 0)))
        return -1;
    switch (admission_now(self)) {
    case ADMIT_START:
        if (self->scheduler && !self->scheduler->hold && journal_holds(self->journal, run->index))
            return EXIT_CONTINUE;
        return needs_are_met(self) ? run_attempts(self, err) : 1;
    case ADMIT_NO_ENDED:
        return self->allocation->slot ? EXIT_CONTINUE : conclude(self);
    case ADMIT_NO_CANCELLED:
        return 1;
    default:
        if (!self->allocation->slot)
            note("run %s belongs to another job", run->id);
        return EXIT_CONTINUE;
    }
}

int supervise_run(struct assignment *run, struct journal *journal,
                  const struct allocation *allocation, struct error *err)
{
    struct supervisor self = {
        .run = run,
        .policy = policy_from_settings(run->settings),
        .journal = journal,
        .entries_taken = journal->count,
        .began = clock_steady(),
        .allocation = allocation,
        .scheduler = allocation->scheduler,
        .signals = signals_open((const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2,
                                              SIGCONT, NUDGE_SIGNAL, 0})};

    process_tree_adopt_orphans();
    placement_open(&self, allocation);
    self.job = allocation->slot ? allocation->slot->job : self.scheduler ? self.allocation : NULL;
    int status = admit_and_run(&self, err);
    for (int tries = 0; status == OVERTAKEN; tries++)
        status = tries < LAUNCH_TRIES ? admit_and_run(&self, err) : EXIT_CONTINUE;
    fd_close(&self.signals);
    placement_close(&self);
    reserve_free(&self);
    attempts_free(&self.attempts);
    string_replace(&self.checkpoint, NULL);
    return status;
}
