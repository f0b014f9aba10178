#include "base/ids.h"
#include "client/cli/by_state.h"
#include "client/cli/follow.h"
#include "client/submit/cancel_resume.h"
#include "client/view/words.h"

enum {
    PATIENCE = 60
};

static int cancel_one(struct invocation *call, const char *word, struct error *err)
{
    AUTO_TARGET target = {0};
    AUTO_RANGES cancelled = {0};

    if (target_open(&target, call, word, TARGET_NAMED, err) < 0)
        return -1;
    int chosen = target_keep_states(&target, &call->args, err);
    if (chosen <= 0)
        return chosen;
    bool out_of_reach = submission_tally(&target.sub, &target.runs).stale;
    if (submission_cancel(&target.sub, &target.runs, &call->answers, &cancelled, err) < 0 ||
        follow_runs(&target, &call->answers,
                    &(struct follow_options){.patience = out_of_reach ? 1e-9 : PATIENCE}, err) < 0)
        return -1;
    struct tally tally = submission_tally(&target.sub, &target.runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    AUTO_FREE char *name = target_name(&target);
    AUTO_FREE char *id =
        target.whole ? xformat("%s%ld", ids_prefix(), target.sub.plan.id) : xstrdup(name);
    note("%s%s: %s%s", cancelled.count ? "" : "nothing to cancel in ", cancelled.count ? name : id,
         summary,
         tally.counts[STATE_RUNNING] ? "; they stop within a minute of reading the cancel" : "");
    return 0;
}

static int cancel_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;

    for (size_t i = 0; i < MAX(words->count, 1); i++)
        if (cancel_one(call, strvec_words(words)[i], err) < 0)
            return -1;
    return 0;
}

const struct subcommand cancel_command = {
    .name = "cancel",
    .purpose = TO_STEER,
    .usage = "ID... [OPTIONS]",
    .summary = "Stop runs, and keep them from continuing.",
    .details = "It returns when their processes are gone. Only 'stint resume' starts them again.",
    .examples = "stint cancel 42\nstint cancel 42.3-5\nstint cancel 42 --state pending",
    .options = (const struct option[]){OPTION_JOB, OPTION_BY_STATE, {0}},
    .most_words = SIZE_MAX,
    .main = UNLESS_CLIENT(cancel_main),
};
