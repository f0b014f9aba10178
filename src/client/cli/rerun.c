#include "client/cli/launch.h"
#include "client/cli/target.h"
#include "client/submit/reuse.h"
#include "config/resolve.h"

static int rerun_main(struct invocation *call, struct error *err)
{
    AUTO_TARGET target = {0};
    AUTO_PLAN plan = {0};
    /* Only a new profile needs today's files, so a lost or broken project is no obstacle. */
    bool needs_profiles = SPEC_HAS(call->args.settings.values, profile);

    if (layer_forbid(&call->args.settings, OF_CODE,
                     "cannot change, since rerun keeps the frozen code; submit anew", err) < 0 ||
        target_open(&target, call, first_word(call), TARGET_NAMED, err) < 0 ||
        (needs_profiles ? config_load : config_locate)(&call->config, err) < 0)
        return -1;
    const struct run *single = target_single(&target);
    if (!single && ranges_size(&target.runs) != target.sub.plan.run_count)
        return error_usage(err, "rerun takes a whole submission or one run; to narrow a sweep, "
                                "give its parameters new values");
    if (plan_from_earlier(&plan, &target.sub.plan, single && !target.whole ? single->index : 0,
                          &call->config, &call->args, err) < 0)
        return -1;
    if (option_is_set(&call->args, "continue") &&
        plan_continue(&plan, &target.sub, single ? single->index : 0,
                      spec_params(call->args.settings.values), err) < 0)
        return -1;
    return launch_plan(call, &plan, option_is_set(&call->args, "wait"), err);
}

const struct subcommand rerun_command = {
    .name = "rerun",
    .usage = "ID [NAME=VALUES...] [OPTIONS] [-- ARGUMENTS...]",
    .summary = "Submit again, with the same frozen code and settings.",
    .details = "Options and parameters override the old ones, and words after -- replace the extra "
               "arguments. Standard output is the new id.",
    .examples = "stint rerun 42\nstint rerun 42.3 lr=1e-4 -P campus\nstint rerun 42.3 --continue "
                "epochs=200",
    .options =
        OPTIONS(OPTION_JOB, OPTION_FROM, OPTION_SKIP_DONE, OPTION_DRY_RUN, OPTION_VERBOSE,
                {"continue", 0, NULL, "Each new run starts from a copy of the old one's files."},
                {"wait", 0, NULL, "Stream the output and wait, as 'stint run' does."}),
    .most_words = 1,
    .takes_settings = true,
    .refused_traits = OF_CODE,
    .conduct = CONDUCT_SUBMITS,
    .main = rerun_main,
};
