#include <unistd.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/cli/session.h"
#include "client/cli/target.h"
#include "client/submit/create.h"
#include "client/submit/reuse.h"
#include "config/resolve.h"
#include "jobs/observe.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "platform/local/ledger.h"
#include "snapshot/run_folder.h"
#include "store/records.h"
#include "store/results.h"

/* One stage that works in the live project, whatever the task would freeze or need. */
static int plan_shell(struct plan *plan, struct config *config, const struct arguments *given,
                      struct error *err)
{
    AUTO_STRVEC name = {0};
    struct arguments args = *given;

    if (!option_is_set(given, "run")) {
        if (!args.words.count)
            strvec_add(&name, "shell");
        args.rest = name;
        args.has_rest = name.count;
    }
    if (layer_forbid(&args.settings, OF_CODE, "has no meaning for a shell, which works in place",
                     err) < 0 ||
        layer_forbid_sweeps(&args.settings, err) < 0 || config_load(config, err) < 0 ||
        plan_from_arguments(plan, config, &args, err) < 0)
        return -1;
    json_t *stages = json_object_get(plan->head, "stages");
    while (json_array_size(stages) > 1)
        json_array_remove(stages, 0);
    json_t *resolved = json_ensure_object(json_array_get(stages, 0), "resolved");
    json_set_bool(resolved, KEY(snapshot), false);
    for (const char *const *key = WORDS(KEY(needs), KEY(gather), KEY(ref), KEY(spare_nodes)); *key;
         key++)
        json_object_set_new(resolved, *key, json_null());
    if (plan_index(plan, err) < 0)
        return -1;
    if (plan->run_count > 1)
        note("the task is a sweep, so the shell has the parameters of its first run");
    return 0;
}

static int open_here(const struct invocation *call, const struct assignment *run,
                     const struct strvec *command, struct error *err)
{
    long count = run->shape.gpus_per_node;
    struct slots *slots = count > 0 ? ledger_open(run->store, 0, err) : NULL;
    AUTO_FREE char *text = xformat("%ld", count);
    AUTO_JSON *settings = json_pack("{ss}", KEY(gpus), text);
    AUTO_STRVEC gpus = {0};

    if (count > 0 && (!slots || ledger_await_gpus(slots, run->store, settings, &gpus, err) < 0))
        return -1;
    AUTO_FREE char *list = strvec_join(&gpus, ",");
    struct begin begin = {.gpus = {.items = (char *[]){list, NULL}, .count = count >= 0}};
    int status = session_open(call, (struct visit){.run = run}, &begin, command, err);
    if (slots)
        slots->close(slots);
    return status;
}

static int open_anywhere(const struct invocation *call, const struct assignment *run,
                         struct error *err)
{
    const struct strvec *command = option_is_set(&call->args, "run") ? NULL : &call->args.rest;

    return platform_of(run->settings)->is_cluster
               ? session_open(call, (struct visit){.run = run}, &(struct begin){0}, command, err)
               : open_here(call, run, command, err);
}

/* The shell may be somewhere else, and have other resources, but it is still that run's. */
static int check_flags(const struct arguments *args, struct error *err)
{
    AUTO_LAYER flags = {json_copy(args->settings.values), json_incref(args->settings.places)};

    for (const char *const *key = WORDS(KEY(profile), KEY(backend), KEY(host)); *key; key++)
        json_object_del(flags.values, *key);
    if (option_is_set(args, "run"))
        return error_usage(err, "--run would write over that run's work; give a command after --, "
                                "or use 'stint rerun'");
    return layer_forbid(&flags, FIXED, "cannot change in a shell of an earlier run", err);
}

/* The run that did the work, with its code back in its folder. */
static int open_run(struct target *target, struct invocation *call, struct error *err)
{
    AUTO_TARGET named = {0};
    AUTO_RUN_FOLDERS folders = {0};

    if (target_open(&named, call, first_word(call), TARGET_NAMED, err) < 0)
        return -1;
    long index = ranges_at(&named.runs, 0);
    if (!target_single(&named))
        return error_usage(err,
                           "a shell is in one run's folder; name it, as in %ld.%ld or %ld.best",
                           named.sub.plan.id, index, named.sub.plan.id);
    const struct plan *plan = &submission_origin(&named.sub, &index)->plan;
    AUTO_FREE char *id = xformat("%ld.%ld", plan->id, index);
    AUTO_FREE char *folder = run_folder(plan, index);
    if (target_open(target, call, id, TARGET_NAMED, err) < 0)
        return -1;
    const struct run *run = target_single(target);
    if (!run->attempts.count || !file_is_folder(folder))
        return error_usage(err, "run %s has no folder, since %s", id,
                           run->attempts.count ? "that is gone" : "it has not started");
    if (run_may_go_on(run))
        note("run %s has not ended, so its files may change, and its code goes when it ends", id);
    else if (run_folder_refill(&folders, &call->store, plan, index, err) < 0)
        return -1;
    if (refill_inputs(&target->sub, &target->runs, err) < 0)
        return -1;
    return plan_prepare_again(&call->store, plan, true, err);
}

/* What happens in the shell is no part of the run's logs and metrics. */
static int set_records_aside(struct assignment *run, struct error *err)
{
    AUTO_FREE char *beside = path_join(run->records, RUN_TERMINAL);
    AUTO_FREE char *kept = run->records;
    const json_t *gathered = spec_gather(run->settings);

    run->records = temporary_name(beside);
    if (folder_make(run->records, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(gathered); i++) {
        AUTO_FREE char *list = assignment_gather_file(&(struct assignment){.records = kept},
                                                      json_text_at(gathered, i));
        AUTO_FREE char *copy = assignment_gather_file(run, json_text_at(gathered, i));
        AUTO_FREE char *text = file_read_text(list);
        if (text && file_write(copy, text, strlen(text), 0644, err) < 0)
            return -1;
    }
    return 0;
}

static int shell_of_run(struct invocation *call, struct error *err)
{
    const json_t *flags = call->args.settings.values;
    AUTO_TARGET target = {0};
    struct submission *sub = &target.sub;

    if (check_flags(&call->args, err) < 0 ||
        (SPEC_HAS(flags, profile) ? config_load : config_locate)(&call->config, err) < 0 ||
        open_run(&target, call, err) < 0)
        return -1;
    const struct run *old = target_single(&target);
    target_keep_changes(&target, &call->args);
    if (plan_override(&sub->plan, old->index, &call->config, &call->args, err) < 0)
        return -1;
    AUTO_ASSIGNMENT run =
        assignment_new(&call->store, &sub->plan, &(struct journal){0}, 1, old->index);
    int status = set_records_aside(&run, err) < 0 ? -1 : open_anywhere(call, &run, err);
    tree_remove(run.records, NULL);
    return status;
}

static int shell_main(struct invocation *call, struct error *err)
{
    if (looks_like_id(first_word(call)))
        return shell_of_run(call, err);
    AUTO_PLAN plan = {0};
    AUTO_PREPARATION prepared = {0};

    if (plan_shell(&plan, &call->config, &call->args, err) < 0 ||
        submission_prepare(&prepared, &plan, &call->answers, true, err) < 0)
        return -1;
    /* It is never recorded, so it keeps the id 0. */
    const struct submission *sub = &prepared.sub;
    AUTO_ASSIGNMENT run = assignment_new(&call->store, &sub->plan, &sub->journal, 1, 1);
    AUTO_FREE char *root = runs_root(&sub->plan);
    int status = open_anywhere(call, &run, err);

    tree_remove(run.records, NULL);
    AUTO_FREE char *records = records_folder(&sub->plan, 0);
    rmdir(records);
    rmdir(run.folder);
    rmdir(root);
    return status;
}

const struct subcommand shell_command = {
    .name = "shell",
    .purpose = TO_START,
    .usage = "[TASK|ID] [NAME=VALUE...] [OPTIONS] [-- COMMAND...]",
    .summary = "Open a shell in a new allocation.",
    .details = "It has the resources, environment, container and data of the task or the profile, "
               "and works in the live project. With a run's id it has that run's code, settings "
               "and folder, even after its end. One exit gives everything back. A command after -- "
               "runs in place of the prompt. The exit status is the shell's.",
    .examples = "stint shell --gpus 2 -t 1h\nstint shell train -- ipython\nstint shell 42.best -- "
                "python sample.py\n"
                "stint shell --run train lr=1e-3",
    .common = WORDS(KEY(profile), KEY(partition), KEY(account), KEY(time), KEY(gpus),
                    KEY(cpus_per_task), KEY(mem), "run"),
    .options = (const struct option[]){{"run", 0, NULL,
                                        "Start the command as 'stint run' would, but on this "
                                        "terminal, for breakpoint() and input()."},
                                       OPTION_FORWARD,
                                       {0}},
    .most_words = 1,
    .takes_settings = true,
    .refused_traits = OF_CODE,
    .reach = REACH_TERMINAL,
    .main = UNLESS_CLIENT(shell_main),
};
