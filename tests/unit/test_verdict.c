#include "core/verdict.h"

#include "base/memory.h"
#include "unit.h"

#define PLAIN .max_attempts = 100
#define RESUMABLE .max_attempts = 100, .resumable = true

static const struct {
    struct policy policy;
    struct attempt_end end;
    const char *verdict;
    const char *ended_by;
} table[] = {
    {{PLAIN}, {.exit_code = 0}, "completed", "exit"},
    {{RESUMABLE}, {.exit_code = 0}, "completed", "exit"},
    {{PLAIN}, {.exit_code = 0, .attempts = 100, .idle_attempts = 3}, "completed", "exit"},
    {{RESUMABLE}, {.cancelled = true, .asked = true, .requeued = true}, "cancelled", "cancelled"},
    {{RESUMABLE}, {.fell_behind = true, .asked = true, .preempted = true}, "stopped", "search"},
    {{PLAIN, .retries = 1}, {.fell_behind = true, .exit_code = 143}, "stopped", "search"},
    {{PLAIN}, {.fell_behind = true, .cancelled = true}, "cancelled", "cancelled"},
    {{PLAIN}, {.asked = true, .exit_code = 75}, "continue", "asked"},
    {{PLAIN}, {.asked = true, .time_limit = true}, "continue", "asked"},
    {{PLAIN}, {.preempted = true}, "continue", "preempted"},
    {{PLAIN}, {.node_failed = true, .exit_code = 1}, "continue", "node_failure"},
    {{PLAIN}, {.requeued = true}, "continue", "requeued"},
    {{PLAIN}, {.time_limit = true, .exit_code = 143}, "timeout", "time_limit"},
    {{PLAIN}, {.warned = true}, "timeout", "time_limit"},
    {{PLAIN, .retries = 1}, {.warned = true, .exit_code = 1}, "failed", "exit"},
    {{PLAIN}, {.stalled = true}, "failed", "stalled"},
    {{RESUMABLE}, {.time_limit = true}, "continue", "time_limit"},
    {{RESUMABLE}, {.warned = true, .exit_code = 1}, "continue", "exit"},
    {{RESUMABLE}, {.stalled = true}, "continue", "stalled"},
    {{RESUMABLE}, {.exit_code = 1}, "failed", "exit"},
    {{PLAIN}, {.out_of_memory = true}, "failed", "out_of_memory"},
    {{PLAIN, .retries = 2}, {.out_of_memory = true, .retries_used = 1}, "retry", "out_of_memory"},
    {{PLAIN, .retries = 2}, {.exit_code = 1, .retries_used = 2}, "failed", "exit"},
    {{PLAIN}, {.asked = true, .attempts = 99, .idle_attempts = 2}, "continue", "asked"},
    {{PLAIN}, {.asked = true, .attempts = 100}, "out_of_attempts", "asked"},
    {{PLAIN, .retries = 9}, {.exit_code = 1, .idle_attempts = 3}, "no_progress", "exit"},
    {{PLAIN, .no_requeue = true}, {.preempted = true}, "failed", "preempted"},
    {{RESUMABLE, .no_requeue = true}, {.preempted = true}, "continue", "preempted"},
    {{RESUMABLE}, {.warned = true, .resubmitted = true}, "timeout", "time_limit"},
    {{PLAIN, .retries = 1}, {.exit_code = 1, .resubmitted = true}, "failed", "exit"},
};

TEST(the_first_row_that_fits_decides)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        print_message("row %zu\n", i);
        assert_string_equal(verdict_names[verdict_after(&table[i].policy, &table[i].end)],
                            table[i].verdict);
        assert_string_equal(ended_by_names[ended_by_of(&table[i].end)], table[i].ended_by);
    }
}

TEST(no_mix_of_facts_completes_cut_off_work_or_outlives_a_cancel)
{
    for (unsigned bits = 0; bits < 1U << 15; bits++) {
        struct attempt_end end = {.exit_code = (int)(bits & 1), .warned = bits & 2, .attempts = 1};
        struct policy policy = {.resumable = bits >> 10 & 1,
                                .no_requeue = bits >> 11 & 1,
                                .retries = bits >> 12 & 1,
                                .max_attempts = 1 + (bits >> 13 & 1)};
        end.resubmitted = bits >> 14;
        for (enum ended_by cause = ENDED_ASKED; cause <= ENDED_CANCELLED; cause++)
            attempt_end_add(&end, bits >> cause & 1 ? cause : ENDED_NOT_YET);

        enum verdict verdict = verdict_after(&policy, &end);
        assert_int_equal(verdict == VERDICT_COMPLETED, bits % 1024 == 0);
        assert_int_equal(verdict == VERDICT_CANCELLED, end.cancelled);
        assert_true(verdict_is_final(verdict) || (policy.max_attempts > 1 && !end.resubmitted));
    }
}

RUN_TESTS(cmocka_unit_test(the_first_row_that_fits_decides),
          cmocka_unit_test(no_mix_of_facts_completes_cut_off_work_or_outlives_a_cancel))
