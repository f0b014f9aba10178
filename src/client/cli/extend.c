#include <stdio.h>

#include "base/ids.h"
#include "client/cli/follow.h"
#include "client/cli/launch.h"
#include "client/submit/advice.h"
#include "client/submit/extend.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "config/extension.h"
#include "config/search_extension.h"
#include "config/varied_check.h"
#include "core/layout.h"
#include "core/pipeline.h"

static json_t *propose_values(const struct plan *plan, void *flags, struct error *err)
{
    long samples = spec_samples(((const struct layer *)flags)->values);
    AUTO_JSON *given = extension_read(plan, flags, err);

    if (!given)
        return NULL;
    return samples || searched_stage(plan) ? search_extension(plan, samples, given, err)
                                           : plan_extension(plan, given, err);
}

static void tell_of_replaced(const struct submission *sub, long first_added)
{
    const struct run_table *table = &sub->plan.table;

    for (size_t stage = 0; stage < sub->plan.stage_count; stage++) {
        AUTO_RANGES replaced = {0};
        bool waits = false;
        for (const struct run_block *block = table->blocks;
             block && block < table->blocks + table->block_count; block++)
            if (block->stage == stage && block->replaced_at >= first_added)
                ranges_add_span(&replaced, block->first, block->first + block->count - 1);
        RANGES_FOREACH (&replaced, index)
            waits = waits || sub->runs[index - 1].state == STATE_PENDING;
        AUTO_FREE char *list = runs_in_words(sub->plan.id, &replaced);
        if (replaced.count)
            note("'%s' runs again to take in the new runs, which %s cannot%s",
                 stage_task(&sub->plan.stages[stage]), list,
                 waits ? "; cancel that if only the whole matters" : "");
    }
}

static void print_added(const struct invocation *call, const struct target *added)
{
    AUTO_FREE char *list = ranges_format(&added->runs);
    bool as_json = option_is_set(&call->args, "json");

    if (option_is_set(&call->args, "dry-run")) {
        print_planned(&added->sub.plan, &added->runs, as_json);
    } else if (as_json) {
        AUTO_JSON *rows = target_describe(added, false);
        print_json(rows);
    } else if (added->runs.count) {
        printf("%s%ld.%s\n", ids_prefix(), added->sub.plan.id, list);
    }
    fflush(stdout);
}

static int extend_main(struct invocation *call, struct error *err)
{
    struct layer *flags = &call->args.settings;
    AUTO_LAYER changes = {json_copy(flags->values), json_incref(flags->places)};
    AUTO_TARGET target = {0};
    bool dry_run = option_is_set(&call->args, "dry-run");

    json_object_del(changes.values, KEY(params));
    json_object_del(changes.values, KEY(samples));
    if (call->args.has_rest)
        return error_usage(err, "extend keeps the command as it was; use rerun to change it");
    if (layer_forbid(&changes, FIXED, "is part of what the runs are; use rerun to change it", err) <
            0 ||
        varied_forbid(&changes, err) < 0 ||
        target_open(&target, call, first_word(call), TARGET_NAMED, err) < 0)
        return -1;
    long id = target.sub.plan.id;
    if (!target.whole && first_word(call))
        return error_usage(err, "extend takes a whole submission, as in: stint extend %ld", id);
    if (!spec_params(flags->values) && !SPEC_HAS(flags->values, samples))
        return error_usage(err,
                           "give the values to add, as in: stint extend %ld seed=5..9; or, for a "
                           "search, --samples N",
                           id);

    struct extend_request request = {.propose = propose_values,
                                     .context = flags,
                                     .overrides = changes.values,
                                     .places = changes.places,
                                     .verbose = option_is_set(&call->args, "verbose"),
                                     .dry_run = dry_run};
    ranges_free(&target.runs);
    target.whole = false;
    enum round_result result =
        submission_extend(&target.sub, &request, &call->answers, &target.runs, err);
    AUTO_FREE char *list = runs_in_words(id, &target.runs);
    if (result == ROUND_REFUSED && target.runs.count)
        return error_wrap(err, "the submission now has %s, for 'stint resume %ld' to send", list,
                          id);
    if (result != ROUND_SENT && result != ROUND_FULL)
        return -1;
    if (result == ROUND_FULL)
        note("%s", err->message);
    if (!dry_run && submission_refresh(&target.sub, err) < 0)
        return -1;
    if (target.runs.count) {
        note("%s %s", dry_run ? "this would add" : "added", list);
        tell_of_replaced(&target.sub, ranges_at(&target.runs, 0));
        advise_on_extension(&call->store, &target.sub.plan, spec_params(flags->values));
    } else {
        note("nothing to add: submission %ld has these runs, or leaves them out", id);
    }
    if (!option_is_set(&call->args, "wait") || dry_run || !target.runs.count)
        return print_added(call, &target), result == ROUND_FULL;
    if (follow_runs(&target, &call->answers, &(struct follow_options){.show_progress = true}, err) <
        0)
        return -1;
    print_added(call, &target);
    return report_outcome(&target);
}

const struct subcommand extend_command = {
    .name = "extend",
    .purpose = TO_REPEAT,
    .usage = "ID [NAME=VALUES...] [--samples N] [OPTIONS]",
    .summary = "Add the runs that a submission lacks, with its frozen code.",
    .details = "A parameter that you do not name keeps all the values that it has by now. A search "
               "goes on with the ranges that you give; without --samples it tries your values, and "
               "draws the rest. The later stages of a pipeline take in the new runs. Options such "
               "as --time are for the new "
               "runs alone. Standard output is their id, such as 42.7-12.",
    .examples = "stint extend 42 lr=3e-5,1e-5\nstint extend 42 lr=1e-3 seed=5..9 -t 8h\nstint "
                "extend 43 --samples 50 'lr=loguniform(1e-4,1e-3)'",
    .common = WORDS(KEY(samples), KEY(time), KEY(gpus), KEY(mem), "dry-run", "wait"),
    .options = OPTIONS(OPTION_JOB, OPTION_DRY_RUN, OPTION_VERBOSE, OPTION_JSON,
                       {"wait", 0, NULL, "Then wait for the new runs, as 'stint wait' does."}),
    .most_words = 1,
    .takes_settings = true,
    .refused_traits = FIXED,
    .conduct = CONDUCT_SUBMITS,
    .main = UNLESS_CLIENT(extend_main),
};
