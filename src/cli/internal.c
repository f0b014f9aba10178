/*
 * `internal-supervise HOME ID ROUND RUNS`, `internal-agent HOME ID ROUND RUN` and `internal-state`.
 */
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "environment/prelude.h"
#include "model/pipeline.h"
#include "node/node.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "settle/reconcile.h"
#include "store/journal_file.h"
#include "supervise/supervisor.h"
#include "worker/local_queue.h"

struct job {
    struct store store;
    struct plan plan;
    struct journal journal;
    long round;
    struct ranges runs;
    struct submission progress; /* Loaded only by the local queue of a pipeline. */
};

static void job_free(struct job *job)
{
    submission_free(&job->progress);
    ranges_free(&job->runs);
    journal_free(&job->journal);
    plan_free(&job->plan);
    store_close(&job->store);
}

static int job_open(struct job *job, const char *const *words, struct error *err)
{
    long id;

    if (!words[0] || !words[1] || !words[2] || !words[3] || !number_parse(words[1], &id) ||
        !number_parse(words[2], &job->round) || !ranges_parse(&job->runs, words[3]))
        return error_usage(err, "this command is for stint's own use");
    if (store_open(&job->store, words[0], err) < 0 ||
        store_load_plan(&job->store, id, &job->plan, err) < 0 ||
        journal_load(&job->store, id, &job->journal, err) < 0)
        return error_wrap(err, "the nodes must be able to read STINT_HOME");
    if (job->round < 1 || (size_t)job->round > job->journal.count || ranges_at(&job->runs, 0) < 1 ||
        job->runs.spans[job->runs.count - 1].last > job->plan.run_count)
        return error_set(err, "submission %ld has no such round or run", id);
    return 0;
}

static enum turn turn_by_needs(struct job *job, long index, bool idle)
{
    AUTO_RANGES needs = pipeline_needs(&job->plan, index);
    AUTO_SCHEDULER_CACHE answers = {.store = &job->store};
    struct submission *sub = &job->progress;
    enum turn turn = TURN_START;

    if (!needs.count)
        return turn;
    if ((sub->runs ? submission_refresh(sub, NULL)
                   : submission_load(sub, &job->store, job->plan.id, NULL)) < 0)
        return TURN_WAIT;
    submission_reconcile(sub, &answers);
    RANGES_FOREACH (&needs, needed) {
        const struct run *run = &sub->runs[needed - 1];
        bool never_started = idle && ranges_has(&job->runs, needed);
        if (run->state != STATE_COMPLETED && (!state_is_live(run->state) || never_started))
            return TURN_SKIP;
        turn = run->state == STATE_COMPLETED ? turn : TURN_WAIT;
    }
    return turn;
}

static enum turn turn_of(long index, bool idle, json_t **settings, void *context)
{
    struct job *job = context;

    journal_refresh(&job->store, job->plan.id, &job->journal);
    if (journal_cancels(&job->journal, job->round, index))
        return TURN_SKIP;
    *settings = plan_run_settings(&job->plan, index);
    journal_apply_overrides(&job->journal, job->round, index, *settings);
    enum turn turn = turn_by_needs(job, index, idle);
    return turn == TURN_START && stage_is_housekeeping(plan_stage_of(&job->plan, index))
               ? TURN_START_AT_ONCE
               : turn;
}

static int supervise_one(long index, const struct strvec *gpus, void *context)
{
    struct job *job = context;

    return supervise_run(&job->store, &job->plan, &job->journal, job->round, index, gpus, false);
}

/* The submitter closes our input once it has recorded who we are, or by dying before that. */
static int run_local_queue(struct job *job, struct error *err)
{
    struct local_queue queue = {job->store.home, job->plan.id,  &job->runs,
                                turn_of,         supervise_one, job};
    AUTO_SCHEDULER_CACHE answers = {.store = &job->store};
    AUTO_SUBMISSION sub = {0};
    AUTO_STRBUF nothing = {0};

    close_other_descriptors();
    fd_read_some(STDIN_FILENO, &nothing, 1);
    if (journal_load(&job->store, job->plan.id, &job->journal, err) < 0)
        return -1;
    struct ticket ticket = journal_ticket(&job->journal, ranges_at(&job->runs, 0));
    if (ticket.round && ticket.round->number == job->round &&
        !(ticket.batch && ticket.batch->status == BATCH_SENT))
        return 0;
    return local_queue_run(&queue, err) < 0 ? -1
                                            : submission_open(&sub, &answers, job->plan.id, err);
}

static long run_of_element(const struct job *job, long element)
{
    if (ranges_size(&job->runs) == 1)
        return ranges_at(&job->runs, 0);
    if (plan_run_element(&job->plan, ranges_at(&job->runs, 0)) < 0)
        return ranges_at(&job->runs, element);
    RANGES_FOREACH (&job->runs, index)
        if (plan_run_element(&job->plan, index) == element)
            return index;
    return -1;
}

static int supervise(struct job *job, struct error *err)
{
    if (!settings_on_slurm(plan_stage_of(&job->plan, ranges_at(&job->runs, 0))->settings))
        return run_local_queue(job, err);
    long index = run_of_element(job, env_own_number("SLURM_ARRAY_TASK_ID", -1));
    return index < 0 ? error_set(err, "this array element stands for no run")
                     : supervise_one(index, NULL, job);
}

static int act_as_agent(struct job *job)
{
    AUTO_ASSIGNMENT run = assignment_new(&job->store, &job->plan, &job->journal, job->round,
                                         ranges_at(&job->runs, 0));

    return node_main(&run, env_own_number("SLURM_PROCID", 0), STDIN_FILENO, STDOUT_FILENO);
}

int internal_main(const char *const *argv)
{
    CLEANUP(job_free) struct job job = {0};
    AUTO_ERROR err = {0};
    bool is_agent = text_equal(argv[0], "internal-agent");

    if (text_equal(argv[0], "internal-state")) {
        prelude_print_state();
        return 0;
    }
    if (!argv[0])
        return -1;
    if (!is_agent && !text_equal(argv[0], "internal-supervise"))
        return node_internal_main(argv);
    int status = job_open(&job, argv + 1, &err) < 0 ? -1
                 : is_agent                         ? act_as_agent(&job)
                                                    : supervise(&job, &err);
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
