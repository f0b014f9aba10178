#include "client/cli/follow.h"
#include "client/cli/selection.h"

static int wait_for_one(struct invocation *call, const char *word, struct target *target,
                        struct error *err)
{
    if (target_open(target, call, word, TARGET_OR_LATEST, err) < 0 ||
        follow_runs(target, &call->answers, &(struct follow_options){.show_progress = true}, err) <
            0)
        return -1;
    return report_outcome(target);
}

static int wait_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;
    AUTO_SELECTION waited = {0};
    int status = 0;

    for (size_t i = 0; i < MAX(words->count, 1); i++) {
        int one =
            wait_for_one(call, strvec_words(words)[i], APPEND(waited.targets, waited.count), err);
        if (one < 0)
            return -1;
        status = words->count > 1 ? status || one : one;
    }
    if (option_is_set(&call->args, "json"))
        targets_print_json(waited.targets, waited.count, false);
    return status;
}

const struct subcommand wait_command = {
    .name = "wait",
    .purpose = TO_WATCH,
    .usage = "[ID...]",
    .summary = "Wait until runs have ended.",
    .details = "The exit status is that of 'stint run'. Ctrl-C only stops the waiting.",
    .examples = "stint wait 42 && echo done\nstint wait 41 42.1-3",
    .common = WORDS("json"),
    .options = OPTIONS(OPTION_STORE, OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .reach = REACH_LATEST,
    .conduct = CONDUCT_WAITS,
    .main = wait_main,
};
