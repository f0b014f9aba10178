#include "client/view/summary.h"

#include <stdio.h>

#include "base/ids.h"
#include "client/view/account_words.h"
#include "client/view/best_runs.h"
#include "client/view/command_line.h"
#include "client/view/describe.h"
#include "client/view/failures.h"
#include "client/view/influence.h"
#include "client/view/listing.h"
#include "client/view/ranking.h"
#include "client/view/resource_use.h"
#include "client/view/story.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "client/view/worker_use.h"
#include "core/search.h"

enum {
    MOST_ROWS = 20,
    MOST_READ = 1000 /* Where a run's time went takes all of its records to tell. */
};

struct costs {
    long runs; /* That were read. */
    struct account account;
    double gpu_hours;
    struct strvec advice;
    long advised; /* The runs of a sweep are alike, so the first that has advice speaks for them. */
};

static void costs_free(struct costs *costs)
{
    strvec_free(&costs->advice);
}

static void add_costs(struct costs *costs, const struct submission *sub, const struct run *run)
{
    AUTO_JSON *attempts = describe_attempts(sub, run);
    double hours = use_gpu_hours(attempts);

    costs->runs++;
    costs->gpu_hours += hours;
    account_add_run(&costs->account, sub, run);
    if (costs->advice.count)
        return;
    AUTO_JSON *settings = submission_run_settings(sub, run->index);
    use_advise(attempts, settings, &costs->advice);
    costs->advised = run->index;
}

/* A sample is drawn by a hash, since every tenth run of a grid would have the same parameters. */
static struct ranges sample_of(const struct ranges *runs)
{
    uint64_t count = (uint64_t)ranges_size(runs);
    struct ranges sample = {0};

    RANGES_FOREACH (runs, index)
        if (((uint64_t)index * 0x9e3779b97f4a7c15 >> 32) * count >> 32 < MOST_READ)
            ranges_add(&sample, index);
    return sample;
}

static struct costs costs_of(const struct submission *sub, const struct ranges *sample)
{
    struct costs costs = {0};

    RANGES_FOREACH (sample, index)
        add_costs(&costs, sub, &sub->runs[index - 1]);
    return costs;
}

static void print_search(const struct submission *sub, const struct ranges *sample)
{
    AUTO_ROW_LIST rows = {0};
    bool has_search = false;

    for (size_t i = 0; i < sub->plan.stage_count; i++) {
        AUTO_FREE char *search = search_in_words(sub->plan.stages[i].settings);
        if (search)
            print_line("  %-10s %s", "search", search);
        has_search = has_search || search_of(sub->plan.stages[i].settings).metric;
    }
    if (!has_search)
        return;
    RANGES_FOREACH (sample, index)
        row_list_add_run(&rows, sub, &sub->runs[index - 1]);
    influence_print(&rows);
}

static void print_costs(const struct costs *costs, const struct submission *sub,
                        const struct ranges *runs)
{
    AUTO_JSON *settings = submission_run_settings(sub, ranges_at(runs, 0));
    AUTO_JSON *described = account_describe(&costs->account, settings);
    long count = ranges_size(runs);

    if (costs->runs < count)
        print_line("  %-10s the times are those of %ld of the %ld runs; --json has each run's",
                   "sample", costs->runs, count);
    if (costs->gpu_hours > 0 && costs->runs < count)
        print_line("  %-10s about %.3g in all", "GPU-hours",
                   costs->gpu_hours * (double)count / (double)costs->runs);
    else if (costs->gpu_hours > 0)
        print_line("  %-10s %.2f", "GPU-hours", costs->gpu_hours);
    account_print(described);
}

static void print_first_rows(const struct submission *sub, const struct ranges *runs)
{
    long count = ranges_size(runs);
    AUTO_RANGES shown =
        count > MOST_ROWS ? choose_best_runs(sub, runs, NULL, MOST_ROWS) : (struct ranges){0};
    bool are_best = shown.count;
    AUTO_ROW_LIST rows = {0};

    if (!are_best)
        shown = ranges_slice(runs, 0, MOST_ROWS);
    RANGES_FOREACH (&shown, index)
        row_list_add_run(&rows, sub, &sub->runs[index - 1]);
    ranking_apply(&rows);
    putchar('\n');
    listing_print_runs(&rows);
    if ((long)rows.count < count)
        print_line("the %s %zu of %ld; for all: stint ls %s%ld", are_best ? "best" : "first",
                   rows.count, count, ids_prefix(), sub->plan.id);
}

void summary_print(const struct submission *sub, const struct ranges *runs)
{
    struct tally tally = submission_tally(sub, runs);
    AUTO_FREE char *states = tally_in_words(&tally);
    AUTO_RANGES sample = sample_of(runs);
    CLEANUP(costs_free) struct costs costs = costs_of(sub, &sample);
    AUTO_FREE char *advised = run_id(sub, costs.advised);

    print_line("submission %s%ld (%s): %s", ids_prefix(), sub->plan.id, plan_name(&sub->plan),
               states);
    if (!sub->plan.job_count)
        command_line_print("first run", sub, ranges_at(runs, 0));
    print_costs(&costs, sub, runs);
    print_search(sub, &sample);
    story_print_origin(sub, 0);
    story_print_batches(sub, runs);
    worker_use_print(&sub->plan);
    print_first_rows(sub, runs);
    fputs(costs.advice.count ? "\n" : "", stdout);
    for (size_t i = 0; i < costs.advice.count; i++)
        print_line("advice for %s: %s", advised, costs.advice.items[i]);
    failures_print(sub, runs);
}
