#include "core/state.h"

const char *const state_names[] = {"unsubmitted", "pending", "running", "completed",
                                   "stopped",     "failed",  "timeout", "cancelled",
                                   "blocked",     "lost",    NULL};

void run_free(struct run *run)
{
    attempts_free(&run->attempts);
    shared_text_set(&run->reason, NULL);
    shared_text_set(&run->job_id, NULL);
}

void run_share_texts(struct run *run, const struct run *other)
{
    shared_text_merge(&run->reason, other->reason);
    shared_text_merge(&run->job_id, other->job_id);
}

void job_status_free(struct job_status *status)
{
    string_replace(&status->job_id, NULL);
    string_replace(&status->detail, NULL);
}

void job_ref_free(struct job_ref *ref)
{
    json_decref(TAKE(ref->source));
    string_replace(&ref->own_id, NULL);
}

bool state_is_live(enum state state)
{
    return state == STATE_PENDING || state == STATE_RUNNING;
}

bool state_is_success(enum state state)
{
    return state == STATE_COMPLETED || state == STATE_STOPPED;
}

const struct attempt *run_current_attempt(const struct run *run)
{
    const struct attempt *last = attempts_last(&run->attempts);

    if (!last || last->verdict == VERDICT_COMPLETED)
        return last;
    /* A cancel that came just as the run started does not outweigh a later resume. */
    bool overtaken = last->verdict == VERDICT_CANCELLED && run->ticket.round &&
                     last->round < run->ticket.round->number;
    return last->number > run->ticket.seen && !overtaken ? last : NULL;
}

bool attempt_had_finished(const struct attempt *attempt, enum ended_by cause)
{
    AUTO_FACTS facts = attempt_facts(attempt);

    cause = cause ?: facts.ended_by;
    return !facts.verdict && facts.exit_code.is_set && (!cause || cause == ENDED_NODE_FAILURE);
}

enum state run_end_on_record(const struct run *run)
{
    const struct attempt *attempt = run_current_attempt(run);

    if (attempt && verdict_is_final(attempt->verdict))
        return state_of_verdict(attempt->verdict);
    /* A full disk can cost a run its record, and the history then has the scheduler's word. */
    bool has_ended = run->state >= STATE_COMPLETED && run->state <= STATE_CANCELLED;
    return run->certainty != CERTAIN_NOT && has_ended ? run->state : STATE_PENDING;
}

void run_set_state(struct run *run, enum state state, enum certainty certainty, const char *reason)
{
    run->state = state;
    run->certainty = certainty;
    shared_text_set(&run->reason, reason);
}

enum state state_of_verdict(enum verdict verdict)
{
    switch (verdict) {
    case VERDICT_NONE:
        return STATE_RUNNING;
    case VERDICT_CONTINUE:
    case VERDICT_RETRY:
        return STATE_PENDING;
    case VERDICT_COMPLETED:
        return STATE_COMPLETED;
    case VERDICT_STOPPED:
        return STATE_STOPPED;
    case VERDICT_TIMEOUT:
        return STATE_TIMEOUT;
    case VERDICT_CANCELLED:
        return STATE_CANCELLED;
    default:
        return STATE_FAILED;
    }
}

int run_exit_status(enum state state, enum ended_by cause, int exit_code)
{
    bool by_itself = cause == ENDED_EXIT || cause == ENDED_OUT_OF_MEMORY || cause == ENDED_NOT_YET;

    if (state_is_success(state))
        return 0;
    if (state == STATE_TIMEOUT)
        return EXIT_TIMEOUT;
    return state == STATE_FAILED && by_itself && exit_code > 0 ? exit_code : 1;
}

static const char *latest_job_id(const struct attempt_facts *facts)
{
    return attempt_has_handed_over(facts) ? facts->next.job_id : facts->job.job_id;
}

bool run_job_ref(const struct run *run, struct job_ref *ref)
{
    const struct attempt *attempt = run_current_attempt(run);
    const struct batch *batch = run->ticket.batch;

    *ref = (struct job_ref){.element = -1};
    if (attempt) {
        AUTO_FACTS facts = attempt_facts(attempt);
        ref->source = json_incref(facts.source);
        ref->job = facts.job;
        ref->started = !attempt_has_handed_over(&facts);
        ref->job.token = ref->started ? NULL : facts.next.token;
        ref->job.job_id = latest_job_id(&facts);
        ref->submitted = facts.handed_over;
        /* Once it has been handed back, it waits for any worker. */
        ref->worker_lease = facts.verdict == VERDICT_CONTINUE ? NULL : facts.worker_lease;
        ref->in_pool = facts.worker_lease || (batch && batch->pool && !facts.job.backend);
        return true;
    }
    if (!batch || batch->status == BATCH_REFUSED)
        return false;
    ref->source = json_incref(batch->source);
    ref->job = batch->job;
    ref->in_pool = batch->pool;
    ref->job.job_id = ref->own_id = batch_job_id(batch, batch->job.job_id, run->index);
    ref->element = batch_element(batch, run->index);
    return true;
}

bool run_link_ref(const struct run *run, struct job_ref *ref)
{
    AUTO_FACTS facts = attempt_facts(run_current_attempt(run));
    const char *linked = facts.verdict ? NULL : facts.resubmission.job.job_id;
    const char *reserve = attempt_has_handed_over(&facts) ? NULL : facts.next.job_id;

    *ref = (struct job_ref){.element = -1};
    if (!linked && !reserve)
        return false;
    ref->source = json_incref(facts.source);
    ref->job = facts.job;
    ref->job.job_id = linked ?: reserve;
    return true;
}

static struct attempt_facts standing_of(const struct attempt *attempt)
{
    return attempt_some_facts(attempt,
                              WORDS(FACT_KEY(reason), FACT_KEY(exit_code), "job_id", "next_job_id",
                                    FACT_KEY(handed_over), FACT_KEY(linked)));
}

static void take_verdict(struct run *run, const struct attempt *attempt,
                         const struct attempt_facts *facts)
{
    bool final = verdict_is_final(attempt->verdict);

    run_set_state(run, state_of_verdict(attempt->verdict), final ? CERTAIN_RECORDED : CERTAIN_NOT,
                  facts->reason);
    if (final && facts->exit_code.is_set)
        run->exit_code = (int)facts->exit_code.value;
}

static void take_records(struct run *run)
{
    const struct attempt *attempt = run_current_attempt(run);
    AUTO_FACTS facts = standing_of(attempt);
    CLEANUP(job_ref_free) struct job_ref ref = {0};
    bool has_job = attempt || run_job_ref(run, &ref);

    run->exit_code = -1;
    run->stale = run->is_abandoned = run->is_starting = run->owes_notice = false;
    run->inferred_at = run->doubt_until = run->expected_start = 0;
    shared_text_set(&run->job_id, attempt ? latest_job_id(&facts) : ref.job.job_id);
    if (attempt && attempt->tidying) {
        run_set_state(run, STATE_RUNNING, CERTAIN_NOT, NULL);
    } else if (attempt) {
        take_verdict(run, attempt, &facts);
    } else if (has_job) {
        run_set_state(run, STATE_PENDING, CERTAIN_NOT, NULL);
    } else {
        const char *refusal = run->ticket.batch ? run->ticket.batch->job.refusal : NULL;
        run_set_state(run, STATE_UNSUBMITTED, CERTAIN_NOT,
                      refusal ? refusal : "the submission stopped before this run");
    }
    /* Its next attempt would read the cancel and never begin, whatever the scheduler does. */
    if (run->ticket.cancelled && run->certainty == CERTAIN_NOT && run->state != STATE_RUNNING)
        run_set_state(run, STATE_CANCELLED, CERTAIN_INFERRED, "cancelled while it was waiting");
}

static bool was_stopped_early(const struct run *run)
{
    const struct attempt *attempt = run_current_attempt(run);

    return attempt && attempt->ended_by == ENDED_SEARCH;
}

static void settle_stopped(struct run *run, const struct job_status *status)
{
    static const struct {
        enum state state;
        const char *reason;
    } outcomes[] = {
        [ENDED_NOT_YET] = {STATE_LOST, "its job vanished without a record"},
        [ENDED_EXIT] = {STATE_FAILED, "its job could not start"},
        [ENDED_ASKED] = {STATE_LOST, "it asked to continue, but its next job was never made"},
        [ENDED_TIME_LIMIT] = {STATE_TIMEOUT, "the scheduler ended it at the time limit"},
        [ENDED_PREEMPTED] = {STATE_FAILED, "it was preempted, and it was not requeued"},
        [ENDED_NODE_FAILURE] = {STATE_FAILED, "its node failed, and it was not requeued"},
        [ENDED_OUT_OF_MEMORY] = {STATE_FAILED, "its job ran out of memory"},
        [ENDED_STALLED] = {STATE_FAILED, "it stalled"},
        [ENDED_REQUEUED] = {STATE_LOST, "it was requeued, and then its job vanished"},
        [ENDED_CANCELLED] = {STATE_CANCELLED, "cancelled"},
        [ENDED_SEARCH] = {STATE_STOPPED, "it was stopped early, and left no record of its end"},
    };
    const struct attempt *attempt = run_current_attempt(run);
    enum ended_by cause = was_stopped_early(run) ? ENDED_SEARCH : status->cause;

    if (run->ticket.cancelled || (attempt && attempt->ended_by == ENDED_CANCELLED))
        cause = ENDED_CANCELLED;
    bool use_detail = status->detail && cause == status->cause;
    run_set_state(run, outcomes[cause].state, CERTAIN_INFERRED,
                  use_detail ? status->detail : outcomes[cause].reason);
}

static void settle_exited(struct run *run, const struct job_status *status, double now)
{
    /* The supervisor exits 0 only for a success, and 75 only when another job has it. */
    if (now < status->time + LATE_RECORD_SECONDS && !status->detail) {
        run_set_state(run, run->state, CERTAIN_NOT, "its job has ended; waiting for the record");
    } else if (status->exit_code == EXIT_CONTINUE || was_stopped_early(run) ||
               (status->may_be_a_link && !status->exit_code)) {
        settle_stopped(run, &(struct job_status){0});
    } else {
        AUTO_FREE char *reason = xformat("its job exited %d and left no record", status->exit_code);
        run_set_state(run, status->exit_code ? STATE_FAILED : STATE_COMPLETED, CERTAIN_INFERRED,
                      status->detail ? status->detail : reason);
        run->exit_code = status->exit_code;
    }
}

static void take_job(struct run *run, const struct job_status *status, double now)
{
    const struct attempt *attempt = run_current_attempt(run);
    bool never_confirmed =
        !attempt && run->ticket.batch && run->ticket.batch->status == BATCH_SENDING;

    if (status->job_id)
        shared_text_set(&run->job_id, status->job_id);
    run->stale = status->phase == JOB_UNKNOWN;
    run->is_starting = status->phase == JOB_RUNNING && run->state == STATE_PENDING;
    if (status->phase == JOB_UNKNOWN) {
        shared_text_set(&run->reason, status->detail);
    } else if (status->phase != JOB_RUNNING && attempt && attempt->tidying) {
        AUTO_FACTS facts = standing_of(attempt);
        take_verdict(run, attempt, &facts);
    } else if (status->phase == JOB_WAITING) {
        run_set_state(run, STATE_PENDING, CERTAIN_NOT, status->detail);
        run->expected_start = status->time;
    } else if (status->is_abandoned) {
        run->is_abandoned = true;
        shared_text_set(&run->reason,
                        "its job has lost the node that was in charge; 'stint resume' requeues it");
    } else if (status->phase == JOB_EXITED) {
        settle_exited(run, status, now);
    } else if (status->phase == JOB_ABSENT && never_confirmed) {
        run_set_state(run, STATE_UNSUBMITTED, CERTAIN_NOT, "the submission was interrupted");
    } else if (status->phase != JOB_RUNNING && attempt_had_finished(attempt, status->cause)) {
        run_set_state(run, STATE_COMPLETED, CERTAIN_INFERRED,
                      "exited 0, but its supervisor was lost just after that");
        run->exit_code = 0;
    } else if (status->phase != JOB_RUNNING) {
        settle_stopped(run, status);
        if (status->phase == JOB_ABSENT && run->state == STATE_LOST)
            run->doubt_until = now + LATE_RECORD_SECONDS;
    }
}

void run_status(struct run *run, const struct job_status *job, double now)
{
    take_records(run);
    if (job && run->certainty == CERTAIN_NOT)
        take_job(run, job, now);
}
