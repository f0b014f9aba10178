#include "supervise/supervisor.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/text.h"
#include "metrics/metrics.h"
#include "model/admission.h"
#include "model/script.h"
#include "model/state.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process_tree.h"
#include "os/publish.h"
#include "settle/notify.h"
#include "snapshot/checkout.h"
#include "snapshot/objects.h"
#include "store/records.h"
#include "supervise/allocation.h"
#include "supervise/data_release.h"
#include "supervise/ending.h"
#include "supervise/foreground.h"
#include "supervise/handover.h"
#include "supervise/needs.h"
#include "supervise/progress.h"
#include "supervise/resubmission.h"
#include "supervise/watch.h"

enum {
    LAUNCH_TRIES = 3,
    LAUNCH_PAUSE = 5,
    TERM_QUESTIONS = 12
};

static enum verdict judge(const struct supervisor *self, struct findings *found,
                          const json_t *facts, bool *idle)
{
    struct policy policy = policy_from_settings(self->run.settings);

    *idle = text_equal(json_get_text(facts, "checkpoint"), checkpoint_stamp(&self->run).hex);
    attempts_count_into(&self->attempts, self->run.round, *idle, &found->end);
    return verdict_after(&policy, &found->end);
}

/*
 * The last attempt of this job died with its node, or before its supervisor could write a verdict.
 */
static int close_previous(struct supervisor *self, struct error *err)
{
    struct attempt *last = attempts_last(&self->attempts);
    AUTO_JSON *facts = attempt_facts(last);
    AUTO_FINDINGS found = findings_new(self->run.shape);
    enum ended_by cause = slurm_log_cause(self->slurm_log, json_get_long(facts, "slurm_log_start"));
    bool idle;

    cause = cause == ENDED_NOT_YET ? last->ended_by : cause;
    attempt_end_add(&found.end, cause == ENDED_NOT_YET ? ENDED_NODE_FAILURE : cause);
    found.end.requeued = true;
    if (cause == ENDED_NOT_YET)
        strvec_add(&found.bad_hosts, json_text_at(json_object_get(facts, "hosts"), 0));
    enum verdict verdict = judge(self, &found, facts, &idle);
    AUTO_JSON *event = ending_event(self, &found, verdict, idle);
    json_object_del(event, "ended");
    return attempt_record_late(self->run.records, last, event, err);
}

/* The last supervisor may have been killed between a requeue and its look at the log. */
static int honour_undone_cancel(struct supervisor *self, struct error *err)
{
    struct attempt *last = attempts_last(&self->attempts);
    AUTO_JSON *facts = last && last->verdict == VERDICT_CONTINUE && last->round == self->run.round
                           ? attempt_facts(last)
                           : NULL;
    AUTO_JSON *event =
        ending_correction(VERDICT_CANCELLED, "cancelled as it was about to continue");

    if (!text_equal(json_get_text(facts, "job_id"), self->job_id) ||
        slurm_log_cause(self->slurm_log, json_get_long(facts, "slurm_log_start")) !=
            ENDED_CANCELLED)
        return 0;
    return attempt_record_late(self->run.records, last, event, err);
}

static enum admission admission_now(struct supervisor *self)
{
    allocation_is_cancelled(self);
    return admission_for(self->journal, self->run.index, self->run.round, self->job_id,
                         attempts_last(&self->attempts));
}

static json_t *start_event(const struct supervisor *self)
{
    const struct assignment *run = &self->run;
    json_t *event = json_pack("{sssf}", "event", "start", "started", clock_now());
    AUTO_JSON *settings = json_copy(run->settings);
    AUTO_JSON *params = json_copy(run->params);

    json_set_long(event, "round", run->round);
    json_set_text(event, "backend", self->on_slurm ? "slurm" : "local");
    json_set_text(event, "job_id", self->job_id);
    json_object_set_new(event, "hosts", json_words(strvec_words(&self->hosts)));
    json_set_long(event, "ranks_per_node", run->shape.ranks_per_node);
    if (settings_script(run->settings))
        json_set_bool(event, "script", true);
    if (isfinite(self->times.deadline))
        json_set_long(event, "deadline", (long)self->times.deadline);
    if (json_object_get(run->settings, "checkpoint"))
        json_set_text(event, "checkpoint", checkpoint_stamp(run).hex);
    plan_apply_host(run->plan, run->index, self->hosts.items[0], settings, params);
    if (!json_equal(params, run->params))
        json_object_set(event, "params", params);
    AUTO_FREE char *metrics = metrics_path(run->records);
    if (self->attempts.count)
        json_set_long(event, "metrics_start", file_size(metrics));
    if (self->gpus)
        json_object_set(event, "gpus", self->gpus);
    if (!self->on_slurm) {
        json_object_set_new(event, "process", process_identity(getpid()));
        return event;
    }
    json_set_text(event, "cluster", self->cluster);
    json_set_text(event, "partition", env_own("SLURM_JOB_PARTITION"));
    json_set_text(event, "slurm_job_id", env_own("SLURM_JOB_ID"));
    json_set_long(event, "slurm_log_start", self->slurm_log_start);
    return event;
}

static int prepare_folder(const struct assignment *run, struct manifest *code, struct error *err)
{
    AUTO_FREE char *continue_file = assignment_continue_file(run);
    const char *snapshot = run->frozen ? plan_snapshot(run->plan) : NULL;

    if (folder_make(run->folder, err) < 0 || needs_write_lists(run, err) < 0)
        return -1;
    if (snapshot &&
        ((!code->count && snapshot_load(run->store, snapshot, code, err) < 0) ||
         checkout_restore(run->store, code, plan_project(run->plan), run->folder, err) < 0 ||
         folder_make(run->cwd, err) < 0))
        return -1;
    if (unlink(continue_file) < 0 && errno != ENOENT)
        return error_errno(err, "cannot remove the continue file %s", continue_file);
    return 0;
}

/* srun needs the controller, so while that is away the attempt waits to begin. */
static void launch_and_watch(struct supervisor *self, struct findings *found)
{
    for (int refusals = 0; refusals < LAUNCH_TRIES;
         refusals += slurm_probe(self->job_id, PROBE_TIMEOUT).answered) {
        watch_attempt(self, found);
        if (!self->on_slurm || found->any_word || found->problem ||
            ended_by_of(&found->end) != ENDED_EXIT ||
            allocation_interruption(self) != ENDED_NOT_YET)
            return;
        allocation_pause(self, LAUNCH_PAUSE);
    }
}

/* An agent that fell silent either lost its node, or was killed on a node that still answers. */
static void explain_silence(struct supervisor *self, struct findings *found)
{
    bool node_known_dead = found->end.node_failed;

    if (self->on_slurm && (node_known_dead || self->terminated_at == 0)) {
        for (long node = 0; node < found->shape.nodes && !found->bad_hosts.count; node++) {
            const char *host = self->hosts.items[node];
            if (found->done[node] || text_equal(host, env_own("SLURMD_NODENAME")))
                continue;
            if (node_known_dead ? slurm_node_is_down(host) : !slurm_node_answers(host))
                strvec_add(&found->bad_hosts, host);
        }
        found->end.node_failed = node_known_dead || found->bad_hosts.count;
        found->end.out_of_memory =
            found->end.out_of_memory || slurm_log_shows_oom(self->slurm_log, self->slurm_log_start);
    }
    if (findings_all_ranks_ended(found) || ended_by_of(&found->end) != ENDED_EXIT)
        return;
    AUTO_FREE char *tail =
        self->on_slurm && !found->any_word ? file_read_tail(self->slurm_log, 300) : NULL;
    AUTO_FREE char *problem = tail
                                  ? xformat("srun could not start the program: %s", text_trim(tail))
                                  : xstrdup("stint's agent on a node was killed");
    findings_add_problem(found, 1, problem);
}

/* Even after exit 0: a program that Slurm has told to stop may leave as if it had finished. */
static void add_outside_causes(struct supervisor *self, struct findings *found)
{
    enum ended_by cause = allocation_interruption(self);

    for (int tries = 0;
         self->on_slurm && found->outside_term && cause == ENDED_NOT_YET &&
         tries < TERM_QUESTIONS && !slurm_probe(self->job_id, PROBE_TIMEOUT).answered;
         tries++) {
        allocation_pause(self, LAUNCH_PAUSE);
        cause = allocation_interruption(self);
    }
    if (found->outside_term && cause == ENDED_NOT_YET)
        cause = allocation_interruption(self);
    attempt_end_add(&found->end,
                    found->outside_term && cause == ENDED_NOT_YET ? ENDED_CANCELLED : cause);
    if (!found->problem &&
        (found->done_count < found->shape.own_nodes || !findings_all_ranks_ended(found))) {
        explain_silence(self, found);
        attempt_end_add(&found->end, allocation_interruption(self));
    }
    /* Always asked, since it refreshes the journal by which the reason names who cancelled. */
    found->end.cancelled = allocation_is_cancelled(self) || found->end.cancelled;
}

static json_t *run_attempt(struct supervisor *self, const json_t *start, struct manifest *code)
{
    AUTO_FINDINGS found = findings_new(self->run.shape);
    AUTO_ERROR err = {0};
    bool idle;

    /* The claim is visible now, so a cancel is either seen here or knows whom to signal. */
    if (prepare_folder(&self->run, code, &err) < 0)
        findings_add_problem(&found, 1, err.message);
    else if (!allocation_is_cancelled(self) && self->terminated_at == 0)
        (self->on_terminal ? foreground_attempt : launch_and_watch)(self, &found);
    add_outside_causes(self, &found);
    resubmission_find(self, &found, json_get_double(start, "started"));
    enum verdict verdict = judge(self, &found, start, &idle);
    return ending_event(self, &found, verdict, idle);
}

/*
 * The run counts as ended only when its folder is cleared, so a quick `resume` never loses its
 * code.
 */
static void record_last(struct supervisor *self, json_t *event, struct manifest *code)
{
    const struct assignment *run = &self->run;
    AUTO_JSON *tidied = json_pack("{sssb}", "event", "tidied", "tidying", false);
    bool has_chores = plan_snapshot(run->plan) || json_object_get(run->settings, "data");

    if (has_chores)
        json_set_bool(event, "tidying", true);
    supervisor_record(self, event);
    if (!has_chores)
        return;
    release_data(self);
    needs_clear_code(self, code);
    supervisor_record(self, tidied);
}

static int conclude(const struct supervisor *self)
{
    const struct attempt *last = attempts_last(&self->attempts);
    AUTO_JSON *facts = attempt_facts(last);
    int code = json_object_get(facts, "exit_code") ? (int)json_get_long(facts, "exit_code") : -1;
    enum state state = state_of_verdict(last->verdict);

    notify_once(&self->run, state, code, json_get_text(facts, "reason"));
    int status = run_exit_status(state, last->ended_by, code);
    return status == EXIT_CONTINUE ? 1 : status;
}

/* 1 with the attempt claimed; 0 if this job is not to begin one. */
static int begin_attempt(struct supervisor *self, json_t **start, struct error *err)
{
    const struct attempt *last = attempts_last(&self->attempts);
    long seen = journal_seen(self->journal, self->run.round, self->run.index);

    /* A retry carries on under the same deadline. */
    if (!last || last->verdict != VERDICT_RETRY || !self->clock_started)
        allocation_start_clock(self);
    *start = start_event(self);
    return attempt_claim(self->run.records, MAX(last ? last->number : 0, seen) + 1, *start,
                         &self->attempts, err);
}

static int run_attempts(struct supervisor *self, struct error *err)
{
    AUTO_MANIFEST code = {0};

    for (;;) {
        AUTO_JSON *start = NULL;
        int claimed = begin_attempt(self, &start, err);
        if (claimed <= 0)
            return claimed < 0 ? -1 : EXIT_CONTINUE;
        AUTO_JSON *event = run_attempt(self, start, &code);
        AUTO_FREE char *next =
            attempt_path(self->run.records, attempts_last(&self->attempts)->number + 1, "jsonl");
        enum verdict verdict = verdict_parse(json_get_text(event, "verdict"));
        if (file_exists(next))
            return EXIT_CONTINUE;
        if (!verdict_is_final(verdict)) {
            supervisor_record(self, event);
            if (verdict == VERDICT_RETRY || !self->on_slurm)
                continue;
            json_decref(event);
            event = hand_over(self);
        }
        if (!event)
            return EXIT_CONTINUE;
        record_last(self, event, &code);
        return conclude(self);
    }
}

static int admit_and_run(struct supervisor *self, struct error *err)
{
    const struct assignment *run = &self->run;
    long seen = journal_seen(self->journal, run->round, run->index);

    if (attempts_read(run->records, 1, &self->attempts, err) < 0 ||
        (seen && attempts_read(run->records, seen + 1, &self->attempts, err) < 0))
        return -1;
    if (self->on_slurm &&
        (honour_undone_cancel(self, err) < 0 ||
         (admission_now(self) == ADMIT_AFTER_CLOSING && close_previous(self, err) < 0)))
        return -1;
    switch (admission_now(self)) {
    case ADMIT_START:
        return needs_are_met(self) ? run_attempts(self, err) : 1;
    case ADMIT_NO_ENDED:
        return conclude(self);
    case ADMIT_NO_CANCELLED:
        return 1;
    default:
        note("run %s belongs to another job", run->id);
        return EXIT_CONTINUE;
    }
}

int supervise_run(const struct store *store, const struct plan *plan, struct journal *journal,
                  long round, long index, const struct strvec *gpus, bool on_terminal)
{
    struct supervisor self = {.run = assignment_new(store, plan, journal, round, index),
                              .journal = journal,
                              .on_terminal = on_terminal,
                              .times = {.warn_at = INFINITY, .deadline = INFINITY}};
    AUTO_ERROR err = {0};

    process_tree_adopt_orphans();
    int status = allocation_open(&self, gpus, &err) < 0 ? -1 : admit_and_run(&self, &err);
    if (status < 0)
        note("run %s: %s", self.run.id, err.message);
    allocation_close(&self);
    attempts_free(&self.attempts);
    assignment_free(&self.run);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
