#include "core/state.h"

#include "records.h"
#include "unit.h"

enum {
    NOW = 1000
};

#define JOB(...) (&(const struct job_status){.phase = __VA_ARGS__})
#define ENDED(verdict) STARTED "{'verdict':'" verdict "'}\n"

static const struct {
    const char *journal[3];
    const char *attempt;
    const struct job_status *job;
    enum state state;
    enum certainty certainty;
} table[] = {
    {{QUEUED}, NULL, NULL, STATE_UNSUBMITTED, CERTAIN_NOT},
    {{SENDING "{'event':'refused','token':'t'}\n"}, NULL, NULL, STATE_UNSUBMITTED, CERTAIN_NOT},
    {{SENDING}, NULL, JOB(JOB_ABSENT), STATE_UNSUBMITTED, CERTAIN_NOT},
    {{SENDING}, NULL, JOB(JOB_WAITING), STATE_PENDING, CERTAIN_NOT},
    {{SENT}, NULL, JOB(JOB_RUNNING), STATE_PENDING, CERTAIN_NOT},
    {{SENT}, NULL, JOB(JOB_ABSENT), STATE_LOST, CERTAIN_INFERRED},
    {{SENT, CANCEL}, NULL, JOB(JOB_WAITING), STATE_CANCELLED, CERTAIN_INFERRED},
    {{SENT, CANCEL}, STARTED, JOB(JOB_RUNNING), STATE_RUNNING, CERTAIN_NOT},
    {{SENT, CANCEL}, STARTED, JOB(JOB_ABSENT), STATE_CANCELLED, CERTAIN_INFERRED},

    /* A failed query never means that a run has ended. */
    {{SENT}, NULL, JOB(JOB_UNKNOWN), STATE_PENDING, CERTAIN_NOT},
    {{SENT}, STARTED, JOB(JOB_UNKNOWN), STATE_RUNNING, CERTAIN_NOT},

    /* A verdict outranks the scheduler, and a job's exit status stands in for one only in time. */
    {{SENT}, ENDED("completed"), JOB(JOB_STOPPED), STATE_COMPLETED, CERTAIN_RECORDED},
    {{SENT}, ENDED("failed"), JOB(JOB_EXITED), STATE_FAILED, CERTAIN_RECORDED},
    {{SENT}, STARTED, JOB(JOB_EXITED, .time = NOW), STATE_RUNNING, CERTAIN_NOT},
    {{SENT}, STARTED, JOB(JOB_EXITED), STATE_COMPLETED, CERTAIN_INFERRED},
    {{SENT}, STARTED, JOB(JOB_EXITED, .exit_code = 3), STATE_FAILED, CERTAIN_INFERRED},
    {{SENT}, STARTED, JOB(JOB_EXITED, .exit_code = EXIT_CONTINUE), STATE_LOST, CERTAIN_INFERRED},
    {{SENT}, STARTED, JOB(JOB_STOPPED, ENDED_TIME_LIMIT), STATE_TIMEOUT, CERTAIN_INFERRED},
    {{SENT}, ENDED("failed") "{'tidying':true}\n", JOB(JOB_RUNNING), STATE_RUNNING, CERTAIN_NOT},
    {{SENT}, ENDED("failed") "{'tidying':true}\n", JOB(JOB_ABSENT), STATE_FAILED, CERTAIN_RECORDED},

    /* Between jobs. */
    {{SENT}, STARTED, JOB(JOB_WAITING), STATE_PENDING, CERTAIN_NOT},
    {{SENT}, STARTED, JOB(JOB_RUNNING, .is_abandoned = true), STATE_RUNNING, CERTAIN_NOT},
    {{SENT}, ENDED("continue"), JOB(JOB_RUNNING), STATE_PENDING, CERTAIN_NOT},
    {{SENT, RESUMED}, ENDED("failed"), NULL, STATE_UNSUBMITTED, CERTAIN_NOT},
    {{SENT, RESUMED}, ENDED("completed"), NULL, STATE_COMPLETED, CERTAIN_RECORDED},
};

TEST(a_state_follows_from_the_records_and_the_job_alone)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        CLEANUP(journal_free) struct journal journal = journal_of(table[i].journal);
        CLEANUP(run_free)
        struct run run = {.index = 1,
                          .ticket = journal_ticket(&journal, 1),
                          .attempts = attempts_of(table[i].attempt)};
        /* Whatever an earlier look had found. */
        run_status(&run, JOB(JOB_STOPPED, ENDED_PREEMPTED), NOW);
        run_status(&run, table[i].job, NOW);
        if (run.state != table[i].state || run.certainty != table[i].certainty)
            fail_msg("row %zu gives %s, with certainty %d", i, state_names[run.state],
                     run.certainty);
    }
}

RUN_TESTS(cmocka_unit_test(a_state_follows_from_the_records_and_the_job_alone))
