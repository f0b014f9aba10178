#include "core/admission.h"

#include "records.h"
#include "unit.h"

#define CONTINUES STARTED "{'verdict':'continue'}\n"
#define RESERVE CONTINUES "{'keeps_reserve':true,'next_token':'r','next_job_id':'8'}\n"

static const struct {
    const char *journal[4];
    const char *attempt;
    long round;
    const char *job_id;
    enum admission admission;
} table[] = {
    {{SENT}, NULL, 1, "7", ADMIT_START},
    {{SENDING}, NULL, 1, "7", ADMIT_START},
    {{SENT, CANCEL}, NULL, 1, "7", ADMIT_NO_CANCELLED},
    {{SENT, CANCEL}, CONTINUES, 1, "7", ADMIT_NO_CANCELLED},
    {{SENT}, STARTED, 1, "7", ADMIT_AFTER_CLOSING},
    {{SENT}, STARTED, 1, "8", ADMIT_NO_DUPLICATE},
    {{SENT}, CONTINUES, 1, "7", ADMIT_START},
    {{SENT}, CONTINUES, 1, "8", ADMIT_START},
    {{SENT}, STARTED "{'verdict':'failed'}\n", 1, "7", ADMIT_NO_ENDED},

    /* A job in reserve starts only once the run has been handed to it. */
    {{SENT}, RESERVE, 1, "8", ADMIT_NO_DUPLICATE},
    {{SENT}, RESERVE, 1, "7", ADMIT_START},
    {{SENT}, RESERVE "{'handed_over':1}\n", 1, "8", ADMIT_START},
    {{SENT}, RESERVE "{'handed_over':1}\n", 1, "7", ADMIT_NO_DUPLICATE},
    {{SENT},
     RESERVE "{'handed_over':1,'next_token':'s','next_job_id':null}\n",
     1,
     "9",
     ADMIT_START},

    /* A later round takes over, unless the old job had begun behind its back. */
    {{SENT, RESUMED}, STARTED "{'verdict':'failed'}\n", 2, "8", ADMIT_START},
    {{SENT, RESUMED}, STARTED, 2, "8", ADMIT_START},
    {{SENT, RESUMED}, CONTINUES, 1, "7", ADMIT_NO_DUPLICATE},
    {{SENT, RESUMED}, STARTED "{'verdict':'completed'}\n", 2, "8", ADMIT_NO_ENDED},
    {{SENT, QUEUED}, NULL, 1, "7", ADMIT_NO_DUPLICATE},
    {{SENT, QUEUED}, STARTED, 2, "8", ADMIT_NO_DUPLICATE},
    {{SENT, QUEUED}, CONTINUES, 1, "7", ADMIT_START},
    {{SENT, CANCEL, QUEUED}, STARTED "{'verdict':'cancelled'}\n", 3, "8", ADMIT_START},
};

TEST(a_job_begins_an_attempt_only_if_the_run_is_its_own)
{
    for (size_t i = 0; i < COUNT_OF(table); i++) {
        CLEANUP(journal_free) struct journal journal = journal_of(table[i].journal);
        CLEANUP(attempts_free) struct attempts attempts = attempts_of(table[i].attempt);
        enum admission got =
            admission_for(&journal, 1, table[i].round, table[i].job_id, attempts_last(&attempts));
        if (got != table[i].admission)
            fail_msg("row %zu gives %d", i, got);
    }
}

RUN_TESTS(cmocka_unit_test(a_job_begins_an_attempt_only_if_the_run_is_its_own))
