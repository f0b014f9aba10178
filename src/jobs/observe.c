#include "jobs/observe.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "core/pipeline.h"
#include "jobs/job.h"
#include "jobs/run_jobs.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process.h"
#include "store/journal_file.h"
#include "store/records.h"

static bool is_being_sent(const struct entry *round)
{
    return round && round->is_round && !round->finished &&
           process_liveness(round->submitter) == PROCESS_ALIVE;
}

bool submission_was_interrupted(const struct store *store, long id, const json_t *head)
{
    CLEANUP(journal_free) struct journal journal = {0};
    long sent = 0;

    if (journal_load(store, id, &journal, NULL) < 0)
        return false;
    if (!journal.count)
        return process_liveness(json_object_get(head, "submitter")) != PROCESS_ALIVE;
    const struct entry *last = &journal.entries[journal.count - 1];
    while (last > journal.entries && last->steers)
        last--;
    /* Otherwise what was not sent is blocked by a local stage that failed. */
    bool gave_up = !last->batch_count || last->batches[last->batch_count - 1].status != BATCH_SENT;
    for (size_t i = 0; i < last->batch_count; i++)
        sent += last->batches[i].status == BATCH_SENT ? ranges_size(&last->batches[i].runs) : 0;
    return last->is_round && !is_being_sent(last) &&
           (!last->finished || (gave_up && sent < ranges_size(&last->runs)));
}

bool run_may_go_on(const struct run *run)
{
    return state_is_live(run->state) || run->doubt_until > clock_now();
}

static void set_reason(struct run *run, char *owned)
{
    shared_text_set(&run->reason, owned);
    free(owned);
}

/* At a time, so that a large sweep that waits takes little memory. */
enum {
    MOST_QUESTIONS = 8192
};

struct questions {
    struct job_ref *refs;
    struct run **runs;
    size_t count;
};

/* A script's job has died, but the next one that it had submitted may still carry the run on. */
static void ask_about_link(const struct run *run, struct scheduler_cache *answers,
                           struct job_status *status)
{
    CLEANUP(job_ref_free) struct job_ref ref = {0};
    struct job_status next = {0};

    if (!run_link_ref(run, &ref))
        return;
    jobs_query(answers, &ref, &next, 1);
    if (next.phase <= JOB_RUNNING) {
        job_status_free(status);
        *status = next;
    } else {
        job_status_free(&next);
    }
}

/* Its job has ended. Records that were deleted meanwhile may say what came of that. */
static bool has_later_records(struct submission *sub, struct run *run)
{
    const struct attempt *last = attempts_last(&run->attempts);
    AUTO_FREE char *records = records_folder(&sub->plan, run->index);

    if (!run->ticket.cancelled && !sub->store->is_foreign)
        attempts_restore(records, last ? last->number : run->ticket.seen + 1);
    return submission_refresh_run(sub, run);
}

static void ask(struct submission *sub, struct scheduler_cache *answers,
                struct questions *questions)
{
    AUTO_FREE struct job_status *statuses = xcalloc(questions->count, sizeof *statuses);

    run_jobs_query(answers, questions->refs, statuses, questions->count);
    for (size_t i = 0; i < questions->count; i++) {
        struct run *run = questions->runs[i];
        struct job_status *status = &statuses[i];
        /* A site may hide the jobs and processes of other users. */
        if (sub->store->is_foreign && status->phase == JOB_ABSENT) {
            status->phase = JOB_UNKNOWN;
            string_replace(&status->detail, xstrdup("its job has ended, or is hidden from you"));
        }
        /* The job may have written its last record, and ended, after we read the records. */
        bool overtaken = status->phase >= JOB_EXITED && has_later_records(sub, run);

        if (!overtaken && status->phase >= JOB_EXITED)
            ask_about_link(run, answers, status);
        status->may_be_a_link = spec_script(plan_stage_of(&sub->plan, run->index)->settings);
        if (!overtaken)
            run_status(run, status, clock_now());
        sub->unsaved = sub->unsaved || run->certainty != CERTAIN_NOT;
        run_share_texts(run, questions->runs[i - (i > 0)]);
        job_status_free(status);
        job_ref_free(&questions->refs[i]);
    }
    free(questions->refs);
    free(questions->runs);
    *questions = (struct questions){0};
}

/* It has no job, but is not lost. */
static bool is_kept_back(const struct submission *sub, const struct run *run)
{
    bool is_kept = journal_holds(&sub->journal, run->index);
    CLEANUP(job_ref_free) struct job_ref ref = {0};

    if (run->state != STATE_PENDING || !run_job_ref(run, &ref) || !job_is_given_up_for_holds(&ref))
        return false;
    AUTO_RANGES ancestors = pipeline_ancestors(&sub->plan, run->index);
    RANGES_FOREACH (&ancestors, index)
        is_kept = is_kept || (sub->runs[index - 1].state == STATE_PENDING &&
                              journal_holds(&sub->journal, index));
    return is_kept;
}

static bool has_had_holds(const struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        if (journal->entries[i].held.count)
            return true;
    return false;
}

static void explain_holds(struct submission *sub)
{
    for (struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++)
        if (run->state == STATE_PENDING && !run->stale && journal_holds(&sub->journal, run->index))
            set_reason(run, xformat("held until 'stint release %ld'", sub->plan.id));
}

static void ask_about_live_runs(struct submission *sub, struct scheduler_cache *answers)
{
    AUTO_FREE char *log_folder = records_folder(&sub->plan, 0);
    struct questions questions = {0};
    const struct entry *round = NULL;
    bool sending = false;
    bool may_be_held = has_had_holds(&sub->journal);

    for (struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        struct job_ref ref;
        if (run->certainty != CERTAIN_NOT)
            continue;
        if (run->ticket.round != round)
            sending = is_being_sent(round = run->ticket.round);
        if (may_be_held)
            run_status(run, NULL, 0);
        if (sending && !run_current_attempt(run) &&
            !(run->ticket.batch && run->ticket.batch->status == BATCH_SENT)) {
            run_status(run,
                       &(struct job_status){JOB_WAITING, .detail = (char[]){"being submitted"}}, 0);
        } else if (may_be_held && is_kept_back(sub, run)) {
            run_status(run,
                       &(struct job_status){JOB_WAITING,
                                            .detail = (char[]){"it needs a run that is held"}},
                       0);
        } else if (run_job_ref(run, &ref)) {
            size_t asked = questions.count;
            ref.log_folder = log_folder;
            *APPEND(questions.refs, asked) = ref;
            *APPEND(questions.runs, questions.count) = run;
            if (questions.count == MOST_QUESTIONS)
                ask(sub, answers, &questions);
        } else {
            run_status(run, NULL, 0);
        }
    }
    ask(sub, answers, &questions);
}

static bool has_failed(const void *sub, long index)
{
    const struct run *run = &((const struct submission *)sub)->runs[index - 1];

    return run->certainty != CERTAIN_NOT && !state_is_success(run->state);
}

/* Whatever the scheduler says of their jobs, which it takes out of the queue as cancelled. */
static void mark_blocked(struct submission *sub)
{
    for (struct run *run = sub->runs;
         sub->plan.stage_count > 1 && run < sub->runs + sub->plan.run_count; run++) {
        if (run->certainty == CERTAIN_RECORDED || run->state == STATE_BLOCKED ||
            run->ticket.cancelled || run_current_attempt(run))
            continue;
        long index = pipeline_blocker(&sub->plan, run->index, has_failed, sub);
        if (!index)
            continue;
        AUTO_FREE char *reason = xformat(
            "it needs run %ld.%ld (%s), which ended as %s", sub->plan.id, index,
            stage_task(plan_stage_of(&sub->plan, index)), state_names[sub->runs[index - 1].state]);
        run_set_state(run, STATE_BLOCKED, CERTAIN_INFERRED, reason);
        run->stale = false;
        run->exit_code = -1;
        sub->unsaved = true;
    }
}

/* Without its records a run that has started looks like one that waits. */
static void explain_missing_records(struct submission *sub)
{
    AUTO_FREE char *records = records_folder(&sub->plan, 0);
    int is_gone = -1;

    for (struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (run->state != STATE_PENDING || !run->ticket.batch)
            continue;
        is_gone = is_gone < 0 ? !file_exists(records) && errno == ENOENT : is_gone;
        if (!is_gone)
            return;
        AUTO_FREE char *root = runs_root(&sub->plan);
        set_reason(run, xformat("its folder %s was deleted or moved; it may be running", root));
    }
}

/* A listing reuses one answer for many submissions, and a job sent since then is not in it. */
static bool has_news_since(const struct submission *sub, double asked_at)
{
    for (size_t i = 0; i < sub->journal.count; i++)
        for (size_t j = 0; j < sub->journal.entries[i].batch_count; j++)
            if (sub->journal.entries[i].batches[j].time >= asked_at)
                return true;
    return false;
}

void submission_observe(struct submission *sub, struct scheduler_cache *answers)
{
    if (has_news_since(sub, answers->asked_at))
        scheduler_cache_forget_jobs(answers);
    ask_about_live_runs(sub, answers);
    if (has_had_holds(&sub->journal))
        explain_holds(sub);
    explain_missing_records(sub);
    mark_blocked(sub);
}
