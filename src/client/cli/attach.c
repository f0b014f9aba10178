#include "base/text.h"
#include "client/cli/session.h"
#include "client/cli/target.h"

/* Of several runs, the one that is running is meant, if there is just one. */
static const struct run *choose_run(const struct target *target, struct error *err)
{
    const struct run *chosen = target_single(target);
    long id = target->sub.plan.id;
    long running = 0;

    RANGES_FOREACH (&target->runs, index)
        if (target->sub.runs[index - 1].state == STATE_RUNNING && !running++)
            chosen = &target->sub.runs[index - 1];
    if (running > 1)
        error_usage(err, "%ld runs of %ld are running; name one, such as %ld.%ld", running, id, id,
                    chosen->index);
    else if (!chosen)
        error_usage(err, "none of those runs is running; see: stint ls %ld", id);
    else if (!running || !run_current_attempt(chosen))
        error_usage(err, "run %ld.%ld is %s, not running; 'stint shell' opens a new allocation", id,
                    chosen->index, state_names[chosen->state]);
    else if (chosen->stale)
        error_usage(err, "run %ld.%ld cannot be reached from here; see: stint show %ld.%ld", id,
                    chosen->index, id, chosen->index);
    else
        return chosen;
    return NULL;
}

static long choose_node(const struct strvec *hosts, const char *typed, struct error *err)
{
    long node = typed ? words_find(strvec_words(hosts), typed) : 0;

    if (node >= 0 || (number_parse(typed, &node) && (size_t)node < hosts->count))
        return node;
    AUTO_FREE char *list = strvec_join(hosts, ", ");
    return error_usage(err, "this run has no node '%s'; give a number from 0, or one of: %s", typed,
                       list);
}

static int attach_main(struct invocation *call, struct error *err)
{
    const struct arguments *args = &call->args;
    size_t own_words = args->words.count - args->rest.count;
    AUTO_TARGET target = {0};

    if (own_words > 1)
        return error_usage(err, "unexpected '%s'; a command goes after --", args->words.items[1]);
    if (target_open(&target, call, own_words ? first_word(call) : NULL, TARGET_NAMED, err) < 0)
        return -1;
    const struct run *chosen = choose_run(&target, err);
    if (!chosen)
        return -1;
    const struct attempt *attempt = run_current_attempt(chosen);
    AUTO_FACTS facts = attempt_facts(attempt);
    long node = choose_node(&facts.hosts, option_text(args, "node"), err);
    if (node < 0)
        return -1;

    struct begin begin = {.attempt = attempt->number,
                          .deadline = facts.deadline,
                          .first_host = strvec_words(&facts.hosts)[0],
                          .gpus = facts.gpus,
                          .beside = {true, node}};
    AUTO_ASSIGNMENT run = assignment_new(&call->store, &target.sub.plan, &target.sub.journal,
                                         attempt->round, chosen->index);
    struct visit visit = {facts.plain_job_id, facts.hosts.items[node], .run = &run};
    return session_open(call, visit, &begin, &args->rest, err);
}

const struct subcommand attach_command = {
    .name = "attach",
    .purpose = TO_WATCH,
    .usage = "ID [OPTIONS] [-- COMMAND...]",
    .summary = "Open a shell beside a running job.",
    .details = "It starts in the run's folder, with its GPUs, environment, container and data. "
               "Leaving it does not touch the run. A command after -- runs in place of the prompt.",
    .examples = "stint attach 42.3\nstint attach 42 --node 1 -- nvidia-smi",
    .options = OPTIONS(
        {"node", 0, "N|HOST", "Which of the run's nodes, counted from 0. Default: the first."},
        OPTION_FORWARD, OPTION_JOB),
    .most_words = SIZE_MAX,
    .reach = REACH_TERMINAL,
    .main = UNLESS_CLIENT(attach_main),
};
