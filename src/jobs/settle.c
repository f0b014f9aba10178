#include "jobs/settle.h"

#include "jobs/notify.h"
#include "os/clock.h"

/* A quick command has run when ours returns. A slow one goes on behind it. */
static const double notice_patience = 1;

struct notices {
    const struct submission *sub;
    struct ranges runs;
};

static void give_all(void *context)
{
    const struct notices *notices = context;
    const struct submission *sub = notices->sub;

    RANGES_FOREACH (&notices->runs, index) {
        const struct run *run = &sub->runs[index - 1];
        AUTO_ASSIGNMENT assignment =
            assignment_new(sub->store, &sub->plan, &sub->journal,
                           run->ticket.round ? run->ticket.round->number : 0, index);
        notify_once(&assignment, run->state, run->exit_code, run->reason);
    }
}

void submission_give_notices(struct submission *sub)
{
    struct notices notices = {.sub = sub};

    /* The command is the owner's, and must never run as a reader. */
    if (sub->store->is_foreign)
        return;
    for (struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (run->certainty != CERTAIN_INFERRED)
            continue;
        if (run->inferred_at == 0) {
            run->inferred_at = clock_now();
            run->owes_notice = sub->unsaved = true;
        }
        if (!run->owes_notice || run_may_go_on(run))
            continue;
        AUTO_JSON *settings = submission_run_settings(sub, run->index);
        if (spec_notify(settings))
            ranges_add(&notices.runs, run->index);
        run->owes_notice = false;
        sub->unsaved = true;
    }
    if (notices.runs.count)
        notify_behind(give_all, &notices, notice_patience);
    ranges_free(&notices.runs);
}

int submission_open(struct submission *sub, struct scheduler_cache *answers, long id,
                    struct error *err)
{
    if (submission_load(sub, answers->store, id, err) < 0)
        return -1;
    submission_observe(sub, answers);
    submission_give_notices(sub);
    results_save(sub);
    return 0;
}
