#include <stdio.h>

#include "base/text.h"
#include "client/cli/by_state.h"
#include "client/cli/launch.h"
#include "client/submit/reuse.h"
#include "config/resolve.h"
#include "core/search.h"
#include "os/file.h"
#include "os/path.h"

/* NULL if it is all of them, in the form of their sweep. A search would then draw anew. */
static const struct ranges *chosen_runs(const struct target *target)
{
    const struct plan *plan = &target->sub.plan;
    bool is_all = ranges_size(&target->runs) == plan->run_count;
    bool draws = plan->stage_count == 1 && search_of(plan->stages[0].settings).samples;

    return target->whole || (is_all && !draws) ? NULL : &target->runs;
}

/* The settings stay, which would surprise whoever has mended those. */
static void note_changed_settings(const struct plan *old, const struct config *config)
{
    const json_t *then = plan_stage_of(old, old->run_count)->settings;
    AUTO_ERROR err = {0};
    AUTO_JSON *today = settings_today(old, config, &err);
    AUTO_STRVEC changed = {0};

    for (const char *const *key =
             WORDS(KEY(run), KEY(env), KEY(setup), KEY(resume_args), KEY(checkpoint));
         today && *key; key++)
        if (!json_equal(json_object_get(then, *key) ?: json_null(),
                        json_object_get(today, *key) ?: json_null()))
            strvec_add(&changed, *key);
    AUTO_FREE char *list = strvec_join(&changed, ", ");
    if (changed.count)
        note("warning: today's settings have another %s, but rerun keeps those of submission %ld; "
             "see: stint diff %ld",
             list, old->id, old->id);
}

static int check_project(struct invocation *call, const struct plan *old, struct error *err)
{
    const char *project = plan_project(old);
    const struct delivery *delivery = call->answers.delivery;
    bool was_sent = delivery && delivery->code;
    AUTO_CONFIG config = {.cwd = xstrdup(project)};

    if (was_sent && !text_equal(call->config.project, project))
        return error_usage(
            err, "submission %ld was not sent from this project; give the command in its own",
            old->id);
    if (!file_is_folder(project))
        return error_usage(err, "the project of submission %ld, %s, is gone", old->id, project);
    if (!text_equal(config_root(&call->config), project))
        note("the code is that in %s", project);
    if (was_sent || config_load(&config, NULL) == 0)
        note_changed_settings(old, was_sent ? &call->config : &config);
    return 0;
}

/* Nothing, if the project is one of this machine's. */
static int print_plan_to_freeze(const struct store *store, struct plan *plan)
{
    AUTO_FREE char *copies = store_path(store, STORE_PROJECTS);
    AUTO_FREE char *real = realpath(copies, NULL);
    AUTO_STRBUF text = {0};

    /* It is never recorded, but is read like one that was. */
    json_set_text(plan->head, "runs_dir", "/");
    json_set_text(plan->head, "token", "none");
    if (real && path_below(real, plan_project(plan)))
        plan_write(plan, &text);
    return fputs(strbuf_text(&text), stdout) < 0;
}

static int rerun(struct invocation *call, struct error *err)
{
    const struct arguments *args = &call->args;
    bool has_new_code = option_is_set(args, "new-code");
    AUTO_TARGET target = {0};
    AUTO_PLAN plan = {0};
    /* Only a new profile needs today's files, so a lost or broken project is no obstacle. */
    bool needs_profiles = SPEC_HAS(args->settings.values, profile);

    if ((!has_new_code &&
         layer_forbid(&args->settings, OF_CODE,
                      "cannot change, since rerun keeps the frozen code; add --new-code",
                      err) < 0) ||
        target_open(&target, call, first_word(call), TARGET_NAMED, err) < 0 ||
        (needs_profiles ? config_load : config_locate)(&call->config, err) < 0)
        return -1;
    int found = target_keep_states(&target, args, err);
    if (found <= 0)
        return found;
    const struct submission *old = &target.sub;
    const struct ranges *chosen = chosen_runs(&target);
    bool is_pipeline = old->plan.stage_count > 1;
    if (chosen && is_pipeline && spec_params(args->settings.values))
        return error_usage(err,
                           "with new values a pipeline is rerun whole; narrow it with parameters, "
                           "and add --from %ld to keep its completed stages",
                           old->plan.id);
    if (!is_pipeline)
        target_keep_changes(&target, &call->args);
    if (plan_from_earlier(&plan, &old->plan, is_pipeline ? NULL : chosen, &call->config, args,
                          err) < 0)
        return -1;
    if (option_is_set(args, OPTION_TO_FREEZE))
        return print_plan_to_freeze(&call->store, &plan);
    if ((has_new_code && check_project(call, &old->plan, err) < 0) ||
        (chosen && is_pipeline && plan_reuse_others(&plan, old, chosen, err) < 0) ||
        (option_is_set(args, "continue") &&
         plan_continue(&plan, old, &target.runs, spec_params(args->settings.values), err) < 0))
        return -1;
    return launch_plan(call, &plan, option_is_set(args, "wait"), err);
}

/* When it is only asked what to freeze, the call that follows will say it all. */
static int rerun_main(struct invocation *call, struct error *err)
{
    notes_mute(option_is_set(&call->args, OPTION_TO_FREEZE));
    int status = rerun(call, err);
    notes_mute(false);
    return status;
}

const struct subcommand rerun_command = {
    .name = "rerun",
    .purpose = TO_REPEAT,
    .usage = "ID [NAME=VALUES...] [OPTIONS] [-- ARGUMENTS...]",
    .summary = "Submit again, with the same settings, and the same code or today's.",
    .details = "Options and parameters override the old ones, and words after -- replace the extra "
               "arguments. Standard output is the new id.",
    .examples = "stint rerun 42.3 lr=1e-4 -P campus\n"
                "stint rerun 42 --state failed --new-code --continue\nstint rerun 42.best "
                "--continue epochs=200",
    .common = WORDS("new-code", "continue", "state", KEY(profile), KEY(partition), KEY(time),
                    KEY(gpus), KEY(mem), "dry-run", "wait"),
    .options =
        OPTIONS(OPTION_JOB, OPTION_BY_STATE, OPTION_FROM, OPTION_SKIP_DONE, OPTION_DRY_RUN,
                OPTION_VERBOSE, {"new-code", 0, NULL, "Freeze the project as it is today."},
                {"continue", 0, NULL, "Each new run starts from a copy of the old one's files."},
                {"wait", 0, NULL, "Stream the output and wait, as 'stint run' does."}),
    .most_words = 1,
    .takes_settings = true,
    .conduct = CONDUCT_SUBMITS,
    .main = UNLESS_CLIENT(rerun_main),
};
