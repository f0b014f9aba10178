#include "core/admission.h"

#include "base/text.h"

/* A job in reserve starts whenever the one before it ends, even if that was cancelled unseen. */
static bool is_called_for(const struct attempt_facts *last, const char *job_id)
{
    if (!attempt_has_handed_over(last))
        return text_equal(last->job.job_id, job_id);
    return !last->next.job_id || text_equal(last->next.job_id, job_id);
}

enum admission admission_for(const struct journal *journal, long index, long round,
                             const char *job_id, const struct attempt *last)
{
    struct ticket latest = journal_ticket(journal, index);
    long attempts = last ? last->number : 0;

    if (last && last->verdict == VERDICT_COMPLETED)
        return ADMIT_NO_ENDED;
    if (journal_cancels(journal, round, index))
        return ADMIT_NO_CANCELLED;
    /* A later round takes over, unless this one had begun an attempt that it did not know of. */
    bool mine = last && last->round == round;
    if (latest.round && latest.round->number > round && !(mine && attempts > latest.seen))
        return ADMIT_NO_DUPLICATE;
    if (!last || (!mine && attempts <= journal_seen(journal, round, index)))
        return ADMIT_START;
    if (!mine)
        return last->verdict == VERDICT_CANCELLED && last->round < round ? ADMIT_START
                                                                         : ADMIT_NO_DUPLICATE;
    if (verdict_is_final(last->verdict))
        return ADMIT_NO_ENDED;

    AUTO_FACTS facts = attempt_facts(last);
    if (last->verdict != VERDICT_NONE)
        return !facts.keeps_reserve || is_called_for(&facts, job_id) ? ADMIT_START
                                                                     : ADMIT_NO_DUPLICATE;
    return text_equal(facts.job.job_id, job_id) ? ADMIT_AFTER_CLOSING : ADMIT_NO_DUPLICATE;
}
