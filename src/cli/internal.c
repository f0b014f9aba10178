/* `internal-supervise HOME ID ROUND RUNS`, `internal-agent HOME ID ROUND RUN LEASE`, and others. */

#include "base/text.h"
#include "cli/cli.h"
#include "environment/prelude.h"
#include "node/node.h"
#include "slurm/allocation.h"
#include "slurm/step.h"
#include "store/journal_file.h"
#include "worker/worker.h"

static void order_free(struct order *order)
{
    ranges_free(&order->runs);
}

static int obey_order(const char *const *words, bool is_agent, struct error *err)
{
    CLEANUP(store_close) struct store store = {0};
    AUTO_PLAN plan = {0};
    CLEANUP(journal_free) struct journal journal = {0};
    CLEANUP(order_free) struct order order = {.store = &store, .plan = &plan, .journal = &journal};
    long id;

    if (!words[0] || !words[1] || !words[2] || !words[3] || !number_parse(words[1], &id) ||
        !number_parse(words[2], &order.round) || !ranges_parse(&order.runs, words[3]))
        return error_usage(err, "this command is for stint's own use");
    if (store_open(&store, words[0], err) < 0 || store_load_plan(&store, id, &plan, err) < 0 ||
        journal_load(&store, id, &journal, err) < 0 || journal_grow_plan(&journal, &plan, err) < 0)
        return error_wrap(err, "the nodes must be able to read STINT_HOME");
    if (order.round < 1 || (size_t)order.round > journal.count || ranges_at(&order.runs, 0) < 1 ||
        order.runs.spans[order.runs.count - 1].last > plan.run_count)
        return error_set(err, "submission %ld has no such round or run", id);
    if (!is_agent)
        return worker_run(&order, err);
    AUTO_ASSIGNMENT run =
        assignment_new(&store, &plan, &journal, order.round, ranges_at(&order.runs, 0));
    run.lease = xstrdup(words[4]);
    return run.lease ? slurm_guard_agent(&run) : EXIT_USAGE;
}

int internal_main(const char *const *argv)
{
    AUTO_ERROR err = {0};
    bool is_agent = text_equal(argv[0], "internal-agent");

    if (text_equal(argv[0], "internal-state")) {
        prelude_print_state();
        return 0;
    }
    if (!argv[0])
        return -1;
    if (text_equal(argv[0], STEP_ROLE) && argv[1])
        return slurm_step_main(argv + 1);
    if (!is_agent && !text_equal(argv[0], "internal-supervise"))
        return node_internal_main(argv);
    int status = obey_order(argv + 1, is_agent, &err);
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
