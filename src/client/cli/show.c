#include "client/cli/target.h"
#include "client/view/story.h"
#include "client/view/summary.h"

static int show_main(struct invocation *call, struct error *err)
{
    AUTO_TARGET target = {0};

    if (target_open(&target, call, first_word(call), TARGET_OR_LATEST, err) < 0)
        return -1;
    if (option_is_set(&call->args, "json")) {
        targets_print_json(&target, 1, true);
    } else if (target_single(&target)) {
        story_print_run(&target.sub, target_single(&target));
    } else {
        summary_print(&target.sub, &target.runs);
    }
    return 0;
}

const struct subcommand show_command = {
    .name = "show",
    .purpose = TO_WATCH,
    .usage = "[ID]",
    .summary = "Tell what a run is, what each attempt did, and what to do next.",
    .details = "Of several runs it gives a summary, with the failures grouped by cause. Without an "
               "id it shows this project's latest submission.",
    .examples = "stint show 42.3\nstint show --job 1077919_2",
    .common = WORDS("json"),
    .options = OPTIONS(OPTION_STORE, OPTION_JOB, OPTION_JSON),
    .most_words = 1,
    .reach = REACH_LATEST,
    .main = show_main,
};
