#include <stdio.h>

#include "base/ids.h"
#include "cli/target.h"
#include "view/account_words.h"
#include "view/command_line.h"
#include "view/describe.h"
#include "view/listing.h"
#include "view/ranking.h"
#include "view/resource_use.h"
#include "view/story.h"
#include "view/table.h"
#include "view/words.h"
#include "view/worker_use.h"

/* The runs of a sweep are alike, so the first that has advice speaks for them. */
struct findings {
    double gpu_hours;
    struct strvec advice;
    long advised;
};

static void findings_free(struct findings *findings)
{
    strvec_free(&findings->advice);
}

static void look_at_runs(const struct target *target, struct findings *findings)
{
    RANGES_FOREACH (&target->runs, index) {
        AUTO_JSON *row = describe_run(&target->sub, &target->sub.runs[index - 1]);
        AUTO_JSON *settings = submission_run_settings(&target->sub, index);
        findings->gpu_hours += json_get_double(row, "gpu_hours");
        if (!findings->advice.count) {
            use_advise(json_object_get(row, "attempts"), settings, &findings->advice);
            findings->advised = index;
        }
    }
}

static void print_advice(const struct submission *sub, const struct findings *findings)
{
    AUTO_FREE char *id = run_id(sub, findings->advised);

    for (size_t i = 0; i < findings->advice.count; i++) {
        fputs(i ? "" : "\n", stdout);
        print_line("advice for %s: %s", id, findings->advice.items[i]);
    }
}

static void print_account(const struct target *target)
{
    AUTO_JSON *settings = submission_run_settings(&target->sub, ranges_at(&target->runs, 0));
    struct account account = {0};

    RANGES_FOREACH (&target->runs, index)
        account_add_run(&account, &target->sub, &target->sub.runs[index - 1]);
    AUTO_JSON *described = account_describe(&account, settings);
    account_print(described);
}

static void print_overview(const struct target *target)
{
    const struct submission *sub = &target->sub;
    struct tally tally = submission_tally(sub, &target->runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    CLEANUP(findings_free) struct findings findings = {0};
    AUTO_ROW_LIST rows = {0};
    long going = tally.counts[STATE_COMPLETED] + tally.counts[STATE_STOPPED] +
                 tally.counts[STATE_PENDING] + tally.counts[STATE_RUNNING];

    look_at_runs(target, &findings);
    RANGES_FOREACH (&target->runs, index)
        row_list_add_run(&rows, sub, &sub->runs[index - 1]);
    print_line("submission %s%ld (%s): %s", ids_prefix(), sub->plan.id, plan_name(&sub->plan),
               summary);
    if (!sub->plan.job_count)
        command_line_print("first run", sub, ranges_at(&target->runs, 0));
    if (findings.gpu_hours > 0)
        print_line("  %-10s %.2f", "GPU-hours", findings.gpu_hours);
    print_account(target);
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
    print_advice(sub, &findings);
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
