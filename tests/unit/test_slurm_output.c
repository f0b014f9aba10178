#include "platform/slurm/continuing.h"
#include "platform/slurm/job.h"
#include "platform/slurm/job_log.h"
#include "platform/slurm/queue.h"
#include "unit.h"

static void expect(const char *text, bool from_accounting, const char *job, enum job_phase phase,
                   enum ended_by cause, int exit_code)
{
    struct slurm_queue *queue = slurm_queue_parse(text, from_accounting);
    struct job_status status = slurm_queue_status(queue, job);

    print_message("%s in %s\n", job, text);
    assert_int_equal(status.phase, phase);
    assert_int_equal(status.cause, cause);
    assert_int_equal(status.exit_code, exit_code);
    job_status_free(&status);
    slurm_queue_free(queue);
}

TEST(accounting_rows_of_every_kind_are_read)
{
    const char *rows = "7_[1-3,9%2]|PENDING|0:0|Unknown\n7_4|CANCELLED by 0|0:15|50\n"
                       "7_5.batch|COMPLETED|0:0|50\n7_5|OUT_OF_MEMORY|0:125|50\n"
                       "8|SOMETHING_NEW|0:0|Unknown\n9|FAILED|42:0|50\n10|FAILED|0:0|50\n";

    expect(rows, true, "7_9", JOB_WAITING, ENDED_NOT_YET, 0);
    expect(rows, true, "7_8", JOB_ABSENT, ENDED_NOT_YET, 0);
    expect(rows, true, "7_4", JOB_STOPPED, ENDED_CANCELLED, 0);
    expect(rows, true, "7_5", JOB_STOPPED, ENDED_OUT_OF_MEMORY, 0);
    expect(rows, true, "8", JOB_RUNNING, ENDED_NOT_YET, 0);
    expect(rows, true, "9", JOB_EXITED, ENDED_NOT_YET, 42);
    expect(rows, true, "10", JOB_EXITED, ENDED_NOT_YET, 1);
}

TEST(queue_rows_tell_a_killed_job_from_one_that_never_started)
{
    const char *rows = "Welcome!\n7|0-8:2|PENDING|0|N/A|N/A|Resources|||a|b stint:t\n"
                       "8|N/A|FAILED|1792|1|2|NonZeroExitCode|||(null)\n"
                       "9|N/A|FAILED|9|1|2|JobLaunchFailure|||\n10|N/A|FAILED|53|1|2|None|||\n";

    expect(rows, false, "7_6", JOB_WAITING, ENDED_NOT_YET, 0);
    expect(rows, false, "7_5", JOB_ABSENT, ENDED_NOT_YET, 0);
    expect(rows, false, "8", JOB_EXITED, ENDED_NOT_YET, 7);
    expect(rows, false, "9", JOB_STOPPED, ENDED_NOT_YET, 0);
    expect(rows, false, "10", JOB_STOPPED, ENDED_EXIT, 0);
}

TEST(the_queue_of_slurm_23_02_and_later_prints_code_and_signal)
{
    const char *rows =
        "8|N/A|FAILED|7:0|1|2|NonZeroExitCode|||\n9|N/A|FAILED|0:9|1|2|RaisedSignal|||\n"
        "10|N/A|FAILED|0:53|1|2|RaisedSignal|||\n11|N/A|COMPLETED||1|2|None|||\n";

    expect(rows, false, "8", JOB_EXITED, ENDED_NOT_YET, 7);
    expect(rows, false, "9", JOB_STOPPED, ENDED_NOT_YET, 0);
    expect(rows, false, "10", JOB_STOPPED, ENDED_EXIT, 0);
    expect(rows, false, "11", JOB_EXITED, ENDED_NOT_YET, 0);
}

TEST(only_a_running_job_can_lack_its_batch_node)
{
    struct slurm_queue *queue =
        slurm_queue_parse("1|N/A|RUNNING|0|1|2|None|n1|n[2-3]|stint:t\n"
                          "2|N/A|RUNNING|0|1|2|None|n09|n[08-10]|stint:t\n"
                          "3|N/A|COMPLETING|0|1|2|None|n1|n3|stint:t\n"
                          "4|0|RUNNING|0|1|2|None|n1|n1|\n4|1|RUNNING|0|1|2|None|n1|n10|\n",
                          false);

    assert_true(slurm_queue_status(queue, "1").is_abandoned);
    assert_true(slurm_queue_status(queue, "4_1").is_abandoned);
    for (const char *const *job = WORDS("2", "3", "4_0", "5"); *job; job++)
        assert_false(slurm_queue_status(queue, *job).is_abandoned);
    slurm_queue_free(queue);
}

TEST(a_jobs_name_cannot_pass_for_its_state)
{
    struct notice probe = slurm_probe_parse(
        "JobId=1 JobName=x JobState=TIMEOUT UserId=u(1) JobState=RUNNING Reason=None Restarts=2 "
        "TimeLimit=00:10:00 StartTime=100 EndTime=700 PreemptTime=None",
        2);

    assert_true(probe.answered && !probe.over && !probe.preempted && probe.end == 700);
    assert_false(slurm_probe_parse("slurm_load_jobs error", 0).answered);
}

#define CANCELLED(what, second) "*** " what " ON n1 CANCELLED AT 2025-01-02T03:04:" second " ***\n"
#define POLICED "slurmstepd: error: Exceeded job memory limit\n"
#define STEP_ENDED "srun: error: n1: task 0: Killed\n"

TEST(only_the_kill_that_cancelled_the_job_is_its_cause)
{
    const char *kernels = "error: Detected 1 oom_kill event in StepId=7.0.\n"
                          "srun: error: n1: task 0: Out Of Memory\n" CANCELLED("JOB 7", "05");

    assert_int_equal(slurm_log_cause(kernels), ENDED_CANCELLED);
    assert_int_equal(slurm_log_memory_kills(kernels), 2);
    assert_int_equal(slurm_log_cause(POLICED), ENDED_NOT_YET);
    assert_int_equal(slurm_log_cause(POLICED CANCELLED("JOB 7", "05")), ENDED_OUT_OF_MEMORY);
    assert_int_equal(slurm_log_cause(CANCELLED("JOB 7", "05") POLICED), ENDED_OUT_OF_MEMORY);
    assert_int_equal(
        slurm_log_cause(POLICED CANCELLED("STEP 7.0", "05") STEP_ENDED CANCELLED("JOB 7", "05")),
        ENDED_OUT_OF_MEMORY);
    assert_int_equal(
        slurm_log_cause(POLICED CANCELLED("STEP 7.0", "05") STEP_ENDED CANCELLED("JOB 7", "40")),
        ENDED_CANCELLED);
}

TEST(a_dependency_follows_its_job_and_no_other)
{
    AUTO_FREE char *all = slurm_replace_dependency(
        "afterok:7(unfulfilled),afterany:77_*(unfulfilled),singleton(unfulfilled)", "7", "90");
    AUTO_FREE char *any =
        slurm_replace_dependency("afternotok:7_1(unfulfilled)?afterok:5(failed)", "7_1", "90");

    assert_string_equal(all, "afterok:90,afterany:77,singleton");
    assert_string_equal(any, "afternotok:90?afterok:5");
    assert_null(slurm_replace_dependency("afterok:7_1(unfulfilled)", "7", "90"));
    assert_null(slurm_replace_dependency("(null)", "7", "90"));
}

RUN_TESTS(cmocka_unit_test(a_dependency_follows_its_job_and_no_other),
          cmocka_unit_test(only_the_kill_that_cancelled_the_job_is_its_cause),
          cmocka_unit_test(accounting_rows_of_every_kind_are_read),
          cmocka_unit_test(queue_rows_tell_a_killed_job_from_one_that_never_started),
          cmocka_unit_test(the_queue_of_slurm_23_02_and_later_prints_code_and_signal),
          cmocka_unit_test(only_a_running_job_can_lack_its_batch_node),
          cmocka_unit_test(a_jobs_name_cannot_pass_for_its_state))
