#include <stdio.h>

#include "base/ids.h"
#include "client/cli/target.h"
#include "client/view/account_words.h"
#include "client/view/command_line.h"
#include "client/view/describe.h"
#include "client/view/listing.h"
#include "client/view/ranking.h"
#include "client/view/resource_use.h"
#include "client/view/story.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "client/view/worker_use.h"

static void print_overview(const struct target *target)
{
    const struct submission *sub = &target->sub;
    struct tally tally = submission_tally(sub, &target->runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    AUTO_JSON *first_settings = submission_run_settings(sub, ranges_at(&target->runs, 0));
    AUTO_STRVEC advice = {0};
    AUTO_FREE char *advised = NULL;
    struct account account = {0};
    double gpu_hours = 0;
    AUTO_ROW_LIST rows = {0};
    long going = tally.counts[STATE_COMPLETED] + tally.counts[STATE_STOPPED] +
                 tally.counts[STATE_PENDING] + tally.counts[STATE_RUNNING];

    RANGES_FOREACH (&target->runs, index) {
        const struct run *run = &sub->runs[index - 1];
        AUTO_JSON *row = describe_run(sub, run);
        AUTO_JSON *settings = submission_run_settings(sub, index);
        gpu_hours += json_get_double(row, "gpu_hours");
        account_add_run(&account, sub, run);
        row_list_add_run(&rows, sub, run);
        /* The runs of a sweep are alike, so the first that has advice speaks for them. */
        if (!advice.count) {
            use_advise(json_object_get(row, "attempts"), settings, &advice);
            string_replace(&advised, run_id(sub, index));
        }
    }
    print_line("submission %s%ld (%s): %s", ids_prefix(), sub->plan.id, plan_name(&sub->plan),
               summary);
    if (!sub->plan.job_count)
        command_line_print("first run", sub, ranges_at(&target->runs, 0));
    if (gpu_hours > 0)
        print_line("  %-10s %.2f", "GPU-hours", gpu_hours);
    AUTO_JSON *described = account_describe(&account, first_settings);
    account_print(described);
    for (size_t i = 0; i < sub->plan.stage_count; i++) {
        AUTO_FREE char *search = search_in_words(sub->plan.stages[i].settings);
        if (search)
            print_line("  %-10s %s", "search", search);
    }
    story_print_origin(sub, 0);
    story_print_batches(sub, &target->runs);
    worker_use_print(&sub->plan);
    putchar('\n');
    ranking_apply(&rows);
    listing_print_runs(&rows);
    fputs(advice.count ? "\n" : "", stdout);
    for (size_t i = 0; i < advice.count; i++)
        print_line("advice for %s: %s", advised, advice.items[i]);
    if (going < ranges_size(&target->runs))
        printf("\ntry: stint show %s%ld.N for one run's story, or stint resume %s%ld\n",
               ids_prefix(), sub->plan.id, ids_prefix(), sub->plan.id);
}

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
        print_overview(&target);
    }
    return 0;
}

const struct subcommand show_command = {
    .name = "show",
    .usage = "[ID]",
    .summary = "Tell what a run is, what each attempt did, and what to do next.",
    .details = "Without an id it shows this project's latest submission.",
    .examples = "stint show 42.3\nstint show --job 1077919_2",
    .options = OPTIONS(OPTION_JOB, OPTION_JSON),
    .most_words = 1,
    .reach = REACH_LATEST,
    .main = show_main,
};
