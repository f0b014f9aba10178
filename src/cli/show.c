#include <stdio.h>

#include "base/ids.h"
#include "cli/target.h"
#include "view/listing.h"
#include "view/resource_use.h"
#include "view/story.h"
#include "view/table.h"
#include "view/words.h"

/* The runs of a sweep are alike, so the first that has advice speaks for them. */
static void print_advice(const struct target *target, const json_t *rows)
{
    AUTO_STRVEC advice = {0};

    for (size_t i = 0; i < json_array_size(rows) && !advice.count; i++) {
        const json_t *row = json_array_get(rows, i);
        AUTO_JSON *settings = submission_run_settings(&target->sub, json_get_long(row, "index"));
        use_advise(json_object_get(row, "attempts"), settings, &advice);
        for (size_t j = 0; j < advice.count; j++) {
            fputs(j ? "" : "\n", stdout);
            print_line("advice for %s: %s", json_get_text(row, "id"), advice.items[j]);
        }
    }
}

static void print_overview(const struct target *target)
{
    const struct submission *sub = &target->sub;
    struct tally tally = submission_tally(sub, &target->runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    AUTO_JSON *rows = target_describe(target, false);
    long going = tally.counts[STATE_COMPLETED] + tally.counts[STATE_STOPPED] +
                 tally.counts[STATE_PENDING] + tally.counts[STATE_RUNNING];
    double gpu_hours = 0;

    print_line("submission %s%ld (%s): %s", ids_prefix(), sub->plan.id, plan_name(&sub->plan),
               summary);
    if (!sub->plan.job_count)
        print_line("  %-10s %s", "first run", json_get_text(json_array_get(rows, 0), "command"));
    for (size_t i = 0; i < json_array_size(rows); i++)
        gpu_hours += json_get_double(json_array_get(rows, i), "gpu_hours");
    if (gpu_hours > 0)
        print_line("  %-10s %.2f", "GPU-hours", gpu_hours);
    story_print_origin(sub);
    story_print_batches(sub, &target->runs);
    putchar('\n');
    listing_print_runs(rows, NULL);
    print_advice(target, rows);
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
        AUTO_JSON *rows = target_describe(&target, true);
        print_json(rows);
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
