#include <unistd.h>

#include "base/text.h"
#include "client/cli/session.h"
#include "client/submit/create.h"
#include "config/resolve.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/process.h"
#include "platform/local/ledger.h"
#include "store/records.h"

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

/* It takes its turn with the local queues, which then leave these GPUs alone. */
static void hold_gpus(const struct store *store, struct slots *slots, long count,
                      struct grant *grant)
{
    AUTO_FREE char *text = xformat("%ld", count);
    AUTO_JSON *settings = json_pack("{ss}", "gpus", text);
    AUTO_JSON *own = process_identity(getpid());

    for (bool first = true;; first = false) {
        slots->lock(slots);
        bool fits = slots->fit(slots, settings, grant) == ROOM_NOW;
        if (fits)
            slots->hold(slots, getpid(), grant);
        slots->unlock(slots);
        if (fits)
            return;
        AUTO_FREE char *blockers = first ? ledger_describe_blockers(store, own) : NULL;
        if (first)
            note("waiting for %ld free GPU%s%s; Ctrl-C gives up", count, plural(count), blockers);
        clock_sleep(0.25);
    }
}

static int open_here(const struct invocation *call, const struct assignment *run,
                     const struct strvec *command, struct error *err)
{
    long count = run->shape.gpus_per_node;
    struct slots *slots = count > 0 ? ledger_open(run->store, 0, err) : NULL;
    struct grant grant = {0};

    if (count > 0 && !slots)
        return -1;
    if (slots)
        hold_gpus(run->store, slots, count, &grant);
    AUTO_FREE char *list = strvec_join(&grant.gpus, ",");
    struct begin begin = {.gpus = {.items = (char *[]){list, NULL}, .count = count >= 0}};
    int status = session_open(call, (struct visit){.run = run}, &begin, command, err);
    if (slots)
        slots->close(slots);
    strvec_free(&grant.gpus);
    return status;
}

static int shell_main(struct invocation *call, struct error *err)
{
    AUTO_PLAN plan = {0};
    AUTO_PREPARATION prepared = {0};

    if (plan_shell(&plan, &call->config, &call->args, err) < 0 ||
        submission_prepare(&prepared, &plan, &call->answers, true, err) < 0)
        return -1;
    /* It is never recorded, so it keeps the id 0. */
    const struct submission *sub = &prepared.sub;
    AUTO_ASSIGNMENT run = assignment_new(&call->store, &sub->plan, &sub->journal, 1, 1);
    AUTO_FREE char *root = runs_root(&sub->plan);
    const struct strvec *command = option_is_set(&call->args, "run") ? NULL : &call->args.rest;
    int status =
        platform_of(run.settings)->is_cluster
            ? session_open(call, (struct visit){.run = &run}, &(struct begin){0}, command, err)
            : open_here(call, &run, command, err);

    tree_remove(run.records, NULL);
    AUTO_FREE char *records = records_folder(&sub->plan, 0);
    rmdir(records);
    rmdir(run.folder);
    rmdir(root);
    return status;
}

const struct subcommand shell_command = {
    .name = "shell",
    .usage = "[TASK] [NAME=VALUE...] [OPTIONS] [-- COMMAND...]",
    .summary = "Open a shell in a new allocation.",
    .details = "It has the resources, environment, container and data of the task or the profile, "
               "and works in the live project. One exit gives everything back. A command after -- "
               "runs in place of the prompt. The exit status is the shell's.",
    .examples = "stint shell --gpus 2 -t 1h\nstint shell train\nstint shell train -- ipython\n"
                "stint shell --run train lr=1e-3",
    .options = (const struct option[]){{"run", 0, NULL,
                                        "Start the command as 'stint run' would, but on this "
                                        "terminal, for breakpoint() and input()."},
                                       OPTION_FORWARD,
                                       {0}},
    .most_words = 1,
    .takes_settings = true,
    .refused_traits = OF_CODE,
    .reach = REACH_TERMINAL,
    .main = shell_main,
};
