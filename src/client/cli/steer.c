/* hold, release and update. */

#include "client/submit/steer.h"
#include "client/cli/target.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "config/varied_check.h"
#include "store/results.h"

struct action {
    const char *done;
    const char *needed_state;
    int (*take)(struct invocation *call, struct target *target, struct ranges *steered,
                struct error *err);
    bool spares_running; /* Which its user may not expect. */
};

static int steer_one(struct invocation *call, const struct action *action, const char *word,
                     json_t *rows, struct error *err)
{
    AUTO_TARGET target = {0};
    AUTO_RANGES steered = {0};

    if (target_open(&target, call, word, TARGET_NAMED, err) < 0 ||
        action->take(call, &target, &steered, err) < 0)
        return -1;
    struct tally tally = submission_tally(&target.sub, &target.runs);
    RANGES_FOREACH (&target.runs, index) {
        bool is_starting = target.sub.runs[index - 1].is_starting && !ranges_has(&steered, index);
        tally.counts[STATE_PENDING] -= is_starting;
        tally.counts[STATE_RUNNING] += is_starting;
    }
    AUTO_FREE char *summary = tally_in_words(&tally);
    AUTO_FREE char *name = target_name(&target);
    AUTO_FREE char *list = runs_in_words(target.sub.plan.id, &steered);
    long running = tally.counts[STATE_RUNNING];
    RANGES_FOREACH (&steered, index)
        running -= target.sub.runs[index - 1].state == STATE_RUNNING;
    if (!steered.count)
        note("nothing of %s is %s: %s", name, action->needed_state, summary);
    else if (running && action->spares_running)
        note("%s %s, but not the %ld running", action->done, list, running);
    else
        note("%s %s", action->done, list);
    ranges_free(&target.runs);
    target.runs = ranges_slice(&steered, 0, ranges_size(&steered));
    AUTO_JSON *described = rows ? target_describe(&target, false) : NULL;
    json_array_extend(rows, described);
    return 0;
}

static int steer(struct invocation *call, const struct action *action, struct error *err)
{
    const struct strvec *words = &call->args.words;
    AUTO_JSON *rows = option_is_set(&call->args, "json") ? json_array() : NULL;

    for (size_t i = 0; i < MAX(words->count, 1); i++)
        if (steer_one(call, action, strvec_words(words)[i], rows, err) < 0)
            return -1;
    if (rows)
        print_json(rows);
    return 0;
}

static int hold(struct invocation *call, struct target *target, struct ranges *steered,
                struct error *err)
{
    return submission_hold(&target->sub, &target->runs, &call->answers, steered, err);
}

static int release(struct invocation *call, struct target *target, struct ranges *steered,
                   struct error *err)
{
    return submission_release(&target->sub, &target->runs, &call->answers, steered, err);
}

static int update(struct invocation *call, struct target *target, struct ranges *steered,
                  struct error *err)
{
    return submission_update(&target->sub, &target->runs, call->args.settings.values,
                             call->args.settings.places, &call->answers, steered, err);
}

static int hold_main(struct invocation *call, struct error *err)
{
    return steer(call, &(struct action){"held", "waiting", hold, true}, err);
}

static int release_main(struct invocation *call, struct error *err)
{
    return steer(call, &(struct action){"released", "held", release, false}, err);
}

static int update_main(struct invocation *call, struct error *err)
{
    const struct layer *changes = &call->args.settings;

    if (call->args.has_rest)
        return error_usage(err, "update keeps the command as it was; use rerun to change it");
    if (layer_forbid(changes, FIXED, "is part of what the run is; use extend or rerun", err) < 0 ||
        varied_forbid(changes, err) < 0)
        return -1;
    if (!json_object_size(changes->values))
        return error_usage(err, "give the settings to change, as in: stint update 42 --time 8h");
    return steer(call, &(struct action){"updated", "waiting", update, true}, err);
}

const struct subcommand hold_command = {
    .name = "hold",
    .purpose = TO_STEER,
    .usage = "ID...",
    .summary = "Keep runs that wait from starting.",
    .details = "They stay pending until 'stint release'. Runs that have started go on.",
    .examples = "stint hold 42\nstint hold 42.10-99",
    .options = OPTIONS(OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .main = UNLESS_CLIENT(hold_main),
};

const struct subcommand release_command = {
    .name = "release",
    .purpose = TO_STEER,
    .usage = "ID...",
    .summary = "Let held runs start.",
    .details = "It undoes 'stint hold'.",
    .examples = "stint release 42\nstint release 42.10-19",
    .options = OPTIONS(OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .main = UNLESS_CLIENT(release_main),
};

const struct subcommand update_command = {
    .name = "update",
    .purpose = TO_STEER,
    .usage = "ID... [OPTIONS]",
    .summary = "Change the settings of runs that wait.",
    .details = "A job keeps its place in the queue where the scheduler can make the change, and is "
               "replaced otherwise. Runs that have started keep their settings.",
    .examples = "stint update 42 --time 8h -p short\nstint update 42 --max-parallel 16",
    .common = WORDS(KEY(partition), KEY(account), KEY(time), KEY(gpus), KEY(cpus_per_task),
                    KEY(mem), KEY(max_parallel)),
    .options = OPTIONS(OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .takes_settings = true,
    .refused_traits = FIXED,
    .main = UNLESS_CLIENT(update_main),
};
