/*
 * One run under random orders of everything that can happen to it: jobs that start late, twice or
 * after we gave them up, cancels, resumes, dying nodes. The real rules decide at each step.
 */
#include <string.h>

#include "base/text.h"
#include "model/admission.h"
#include "model/state.h"
#include "unit.h"

enum {
    SEEDS = 1500,
    STEPS = 40
};

struct job {
    long round;
    enum {
        QUEUED,
        TRAINING,
        GONE
    } phase;
};

struct world {
    uint64_t seed;
    struct journal journal;
    struct run run;
    struct job jobs[STEPS + 1];
    long job_count;
    bool cancel_stands; /* With no resume since. */
    bool work_is_done;
};

static long starts_after_a_resume;
static long refusals;

static void add_entry(struct world *world, const char *text)
{
    journal_add_entry(&world->journal, text, strlen(text));
}

static void add_job(struct world *world, long round)
{
    world->jobs[world->job_count++] = (struct job){round, QUEUED};
}

static long training_count(const struct world *world)
{
    long count = 0;

    for (long i = 0; i < world->job_count; i++)
        count += world->jobs[i].phase == TRAINING;
    return count;
}

/* A job that trains is always seen. One that waits may have been lost sight of. */
static void resume(struct world *world)
{
    AUTO_FREE char *entry = xformat("{\"event\":\"queue\",\"runs\":\"1\",\"seen\":{\"1\":%zu}}\n",
                                    world->run.attempts.count);

    if (training_count(world) || world->work_is_done)
        return;
    add_entry(world, entry);
    add_job(world, (long)world->journal.count);
    world->cancel_stands = false;
}

static enum verdict record_end(struct world *world, struct attempt_end end)
{
    struct attempt *last = attempts_last(&world->run.attempts);
    struct policy policy = {.resumable = world->seed >> 40 & 1, .max_attempts = 4};

    end.cancelled = journal_cancels(&world->journal, last->round, 1);
    attempts_count_into(&world->run.attempts, last->round, false, &end);
    enum verdict verdict = verdict_after(&policy, &end);
    AUTO_JSON *event = json_pack("{ss}", "verdict", verdict_name(verdict));
    attempt_add(last, event);
    return verdict;
}

static void start(struct world *world, struct job *job)
{
    struct attempts *attempts = &world->run.attempts;
    AUTO_FREE char *id = xformat("%td", job - world->jobs);

    if (admission_for(&world->journal, 1, job->round, id, attempts_last(attempts)) ==
        ADMIT_AFTER_CLOSING)
        record_end(world, (struct attempt_end){.node_failed = true});
    bool admitted =
        admission_for(&world->journal, 1, job->round, id, attempts_last(attempts)) == ADMIT_START;
    job->phase = admitted ? TRAINING : GONE;
    refusals += !admitted;
    if (!admitted)
        return;
    assert_false(world->cancel_stands || world->work_is_done);
    starts_after_a_resume += job->round > 1;
    AUTO_JSON *event = json_pack("{sIss}", "round", (json_int_t)job->round, "job_id", id);
    struct attempt *attempt = APPEND(attempts->items, attempts->count);
    attempt->number = (long)attempts->count;
    attempt_add(attempt, event);
}

static void end(struct world *world, struct job *job)
{
    enum ended_by cause = (enum ended_by)(1 + random_below(&world->seed, ENDED_REQUEUED));
    struct attempt_end facts = {.exit_code = random_below(&world->seed, 3) == 0};

    if (cause == ENDED_NODE_FAILURE) {
        job->phase = random_below(&world->seed, 2) ? QUEUED : GONE;
        return;
    }
    attempt_end_add(&facts, cause);
    enum verdict verdict = record_end(world, facts);
    world->work_is_done = cause == ENDED_EXIT && !facts.exit_code && !world->cancel_stands;
    /* Slurm may requeue a job whatever the verdict. */
    job->phase = verdict_is_final(verdict) && random_below(&world->seed, 2) ? GONE : QUEUED;
}

static void step(struct world *world)
{
    struct job *job = &world->jobs[random_below(&world->seed, world->job_count)];

    switch (random_below(&world->seed, 12)) {
    case 0:
        add_entry(world, "{\"event\":\"cancel\",\"runs\":\"1\"}\n");
        world->cancel_stands = true;
        break;
    case 1:
    case 2:
        resume(world);
        break;
    case 3: /* An sbatch that seemed to fail had made a job after all. */
        add_job(world, job->round);
        break;
    default:
        if (job->phase != GONE)
            (job->phase == QUEUED ? start : end)(world, job);
    }
}

TEST(no_order_runs_twice_or_goes_on_after_a_cancel_or_completes_falsely)
{
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        struct world world = {.seed = seed, .run.index = 1};
        resume(&world);
        for (int i = 0; i < STEPS; i++) {
            step(&world);
            world.run.ticket = journal_ticket(&world.journal, 1);
            run_derive(&world.run);
            assert_true(training_count(&world) <= 1);
            assert_int_equal(world.run.state == STATE_COMPLETED, world.work_is_done);
        }
        run_free(&world.run);
        journal_free(&world.journal);
    }
    assert_true(starts_after_a_resume > SEEDS / 2 && refusals > SEEDS / 2);
}

RUN_TESTS(cmocka_unit_test(no_order_runs_twice_or_goes_on_after_a_cancel_or_completes_falsely))
