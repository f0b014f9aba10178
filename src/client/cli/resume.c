#include "client/cli/by_state.h"
#include "client/cli/follow.h"
#include "client/submit/cancel_resume.h"
#include "client/view/words.h"
#include "config/varied_check.h"
#include "os/file.h"
#include "store/records.h"

/* What a person might not expect of a resume. It must be known beforehand. */
struct surprises {
    struct ranges cancelled;
    struct ranges emptied; /* They had begun, but their folders are gone. */
    struct ranges live;
};

static void surprises_free(struct surprises *found)
{
    ranges_free(&found->cancelled);
    ranges_free(&found->emptied);
    ranges_free(&found->live);
}

static struct surprises surprises_in(const struct target *target)
{
    const struct submission *sub = &target->sub;
    struct surprises found = {0};

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        bool stopped_short = !state_is_live(run->state) && run->state != STATE_COMPLETED;
        AUTO_FREE char *folder =
            stopped_short && run->attempts.count ? run_folder(&sub->plan, run->index) : NULL;
        if (run->state == STATE_CANCELLED &&
            (target->whole || !ranges_has(&target->runs, run->index) || !target_single(target)))
            ranges_add(&found.cancelled, run->index);
        if (folder && !file_exists(folder))
            ranges_add(&found.emptied, run->index);
        if (state_is_live(run->state) && ranges_has(&target->runs, run->index))
            ranges_add(&found.live, run->index);
    }
    return found;
}

/* NULL if none of `runs` is `among` those. */
static char *name_those(const struct target *target, const struct ranges *runs,
                        const struct ranges *among)
{
    AUTO_RANGES both = {0};

    RANGES_FOREACH (runs, index)
        if (ranges_has(among, index))
            ranges_add(&both, index);
    return both.count ? runs_in_words(target->sub.plan.id, &both) : NULL;
}

static void tell_surprises(const struct surprises *found, const struct target *target,
                           const struct ranges *resumed, bool has_changes)
{
    AUTO_FREE char *revived = name_those(target, &found->cancelled, resumed);
    AUTO_FREE char *emptied = name_those(target, &found->emptied, resumed);
    AUTO_FREE char *unchanged = name_those(target, &found->live, &target->runs);
    AUTO_FREE char *root = runs_root(&target->sub.plan);

    if (revived)
        note("that includes %s, which had been cancelled", revived);
    if (emptied)
        note("warning: %s must start with an empty folder, since the earlier one is gone from %s; "
             "if "
             "you have moved it, cancel, move it back and resume",
             emptied, root);
    if (unchanged && has_changes)
        note("the new settings were not applied to %s, still waiting or running; cancel first, "
             "then resume with them",
             unchanged);
}

static int resume_main(struct invocation *call, struct error *err)
{
    const struct layer *settings = &call->args.settings;
    AUTO_TARGET target = {0};
    AUTO_RANGES resumed = {0};

    if (call->args.has_rest)
        return error_usage(err, "resume keeps the command as it was; use rerun to change it");
    if (layer_forbid(settings, FIXED, "is part of what the run is; use rerun to change it", err) <
            0 ||
        varied_forbid(settings, err) < 0 ||
        target_open(&target, call, first_word(call), TARGET_NAMED, err) < 0)
        return -1;
    int chosen = target_keep_states(&target, &call->args, err);
    if (chosen <= 0)
        return chosen;

    struct resume_request request = {&target.runs, settings->values, settings->places,
                                     option_is_set(&call->args, "verbose"), !target.whole};
    CLEANUP(surprises_free) struct surprises surprises = surprises_in(&target);
    enum round_result result =
        submission_resume(&target.sub, &request, &call->answers, &resumed, err);
    struct tally tally = submission_tally(&target.sub, &target.runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    AUTO_FREE char *list = runs_in_words(target.sub.plan.id, &resumed);
    if (result == ROUND_FULL)
        note("%s", err->message);
    else if (result != ROUND_SENT)
        return -1;
    else if (resumed.count)
        note("resumed %s", list);
    else
        note("nothing to resume in submission %ld: %s", target.sub.plan.id, summary);
    tell_surprises(&surprises, &target, &resumed, json_object_size(settings->values));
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
    .purpose = TO_REPEAT,
    .usage = "ID [OPTIONS]",
    .summary = "Carry on the runs that did not complete, in their own folders.",
    .details = "It also sends what an interrupted submission left out. Runs that are waiting, "
               "running or completed are left alone.",
    .examples =
        "stint resume 42\nstint resume 42.3 --mem 16G\nstint resume 42 --state timeout -t 8h",
    .common = WORDS("state", KEY(partition), KEY(time), KEY(gpus), KEY(mem), KEY(resumable),
                    KEY(max_attempts), "wait"),
    .options = (const struct option[]){OPTION_JOB,
                                       OPTION_BY_STATE,
                                       OPTION_VERBOSE,
                                       {"wait", 0, NULL, "Then wait, as 'stint wait' does."},
                                       {0}},
    .most_words = 1,
    .takes_settings = true,
    .refused_traits = FIXED,
    .main = UNLESS_CLIENT(resume_main),
};
