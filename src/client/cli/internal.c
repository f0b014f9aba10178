/* `internal-supervise HOME ID ROUND RUNS`, `internal-agent HOME ID ROUND RUN LEASE`, and others. */

#include "base/text.h"
#include "client/cli/cli.h"
#include "exec/worker/assigned.h"
#include "exec/worker/leader.h"
#include "exec/worker/node_worker.h"
#include "exec/worker/reconcile.h"
#include "node/node.h"
#include "plugins/environment/prelude.h"
#include "store/journal_file.h"

static void order_free(struct order *order)
{
    ranges_free(&order->runs);
}

static int load_order(struct order *order, struct store *store, const char *home, long id,
                      struct error *err)
{
    if (store_open(store, home, err) < 0 || store_load_plan(store, id, order->plan, err) < 0 ||
        journal_load(store, id, order->journal, err) < 0 ||
        journal_grow_plan(order->journal, order->plan, err) < 0)
        return error_wrap(err, "the nodes must be able to read STINT_HOME");
    return 0;
}

/* HOME ID WORKER, and for a node worker the job's START and END. */
static int take_post(const char *const *words, bool is_on_node, struct error *err)
{
    CLEANUP(store_close) struct store store = {0};
    AUTO_PLAN plan = {0};
    CLEANUP(journal_free) struct journal journal = {0};
    struct order order = {.store = &store, .plan = &plan, .journal = &journal};
    AUTO_WORKER_INFO info = {0};
    long numbers[4] = {0};

    for (size_t i = 0; i < (is_on_node ? 4 : 2); i++)
        if (!words[i] || !words[i + 1] || !number_parse(words[i + 1], &numbers[i]))
            return error_usage(err, "this command is for stint's own use");
    if (load_order(&order, &store, words[0], numbers[0], err) < 0 ||
        worker_info_open(&info, &order, numbers[1], err) < 0)
        return -1;
    struct notice job = {.answered = true, .start = (double)numbers[2], .end = (double)numbers[3]};
    return is_on_node ? node_worker_run(&info, job, err) : leader_run(&info, err);
}

static int obey_order(const char *const *words, const char *role, struct error *err)
{
    CLEANUP(store_close) struct store store = {0};
    AUTO_PLAN plan = {0};
    CLEANUP(journal_free) struct journal journal = {0};
    CLEANUP(order_free) struct order order = {.store = &store, .plan = &plan, .journal = &journal};
    long id;

    if (!words[0] || !words[1] || !words[2] || !words[3] || !number_parse(words[1], &id) ||
        !number_parse(words[2], &order.round) || !ranges_parse(&order.runs, words[3]))
        return error_usage(err, "this command is for stint's own use");
    if (load_order(&order, &store, words[0], id, err) < 0)
        return -1;
    if (order.round < 1 || (size_t)order.round > journal.count || ranges_at(&order.runs, 0) < 1 ||
        order.runs.spans[order.runs.count - 1].last > plan.run_count)
        return error_set(err, "submission %ld has no such round or run", id);
    if (text_equal(role, "internal-supervise"))
        return assigned_worker_run(&order, err);
    AUTO_ASSIGNMENT run =
        assignment_new(&store, &plan, &journal, order.round, ranges_at(&order.runs, 0));
    const struct platform *platform = platform_of(run.settings);
    if (text_equal(role, SPARE_ROLE))
        return words[4] && platform->spare_main ? platform->spare_main(&run, words[4]) : EXIT_USAGE;
    run.lease = xstrdup(words[4]);
    return run.lease && platform->agent_main ? platform->agent_main(&run, &journal) : EXIT_USAGE;
}

int internal_main(const char *const *argv)
{
    AUTO_ERROR err = {0};

    if (text_equal(argv[0], "internal-state")) {
        prelude_print_state();
        return 0;
    }
    if (!argv[0])
        return -1;
    bool is_on_node = text_equal(argv[0], NODE_WORKER_ROLE);
    bool has_post = is_on_node || text_equal(argv[0], LEADER_ROLE);
    if (!has_post &&
        words_find(WORDS("internal-supervise", "internal-agent", SPARE_ROLE), argv[0]) < 0)
        return node_internal_main(argv);
    int status =
        has_post ? take_post(argv + 1, is_on_node, &err) : obey_order(argv + 1, argv[0], &err);
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
