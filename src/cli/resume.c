#include "base/text.h"
#include "cli/follow.h"
#include "submit/cancel_resume.h"
#include "view/words.h"

static int resume_main(struct invocation *call, struct error *err)
{
    const struct layer *settings = &call->args.settings;
    AUTO_TARGET target = {0};
    AUTO_RANGES resumed = {0};

    if (call->args.has_rest)
        return error_usage(err, "resume keeps the command as it was; use rerun to change it");
    if (layer_forbid(settings, FIXED, "is part of what the run is; use rerun to change it", err) <
            0 ||
        target_open(&target, call, first_word(call), TARGET_NAMED, err) < 0)
        return -1;

    struct resume_request request = {&target.runs, settings->values, settings->places,
                                     option_is_set(&call->args, "verbose")};
    enum round_result result =
        submission_resume(&target.sub, &request, &call->answers, &resumed, err);
    struct tally tally = submission_tally(&target.sub, &target.runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    AUTO_FREE char *list = ranges_format(&resumed);
    if (result == ROUND_FULL)
        note("%s", err->message);
    else if (result != ROUND_SENT)
        return -1;
    else if (resumed.count)
        note("resumed run%s %ld.%s", plural(ranges_size(&resumed)), target.sub.plan.id, list);
    else
        note("nothing to resume in %ld: %s", target.sub.plan.id, summary);
    if (!option_is_set(&call->args, "wait"))
        return result == ROUND_FULL;
    struct follow_options options = {.show_progress = true};
    if (submission_refresh(&target.sub, err) < 0 ||
        follow_runs(&target, &call->answers, &options, err) < 0)
        return -1;
    return report_outcome(&target);
}

const struct subcommand resume_command = {
    .name = "resume",
    .usage = "ID [OPTIONS]",
    .summary = "Carry on the runs that did not complete, in their own folders.",
    .details = "It also sends what an interrupted submission left out. Runs that are waiting, "
               "running or completed are left alone.",
    .examples = "stint resume 42\nstint resume 42.3 --mem 16G",
    .options =
        (const struct option[]){
            OPTION_JOB, OPTION_VERBOSE, {"wait", 0, NULL, "Then wait, as 'stint wait' does."}, {0}},
    .most_words = 1,
    .takes_settings = true,
    .refused_traits = FIXED,
    .main = resume_main,
};
