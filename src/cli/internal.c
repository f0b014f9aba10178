/* `internal-supervise HOME ID ROUND RUNS`, `internal-agent HOME ID ROUND RUN`, and the like. */
#include <unistd.h>

#include "base/text.h"
#include "cli/cli.h"
#include "environment/prelude.h"
#include "node/node.h"
#include "os/environment.h"
#include "store/journal_file.h"
#include "worker/worker.h"

struct opened_order {
    struct store store;
    struct plan plan;
    struct journal journal;
    struct order order;
};

static void order_close(struct opened_order *job)
{
    ranges_free(&job->order.runs);
    journal_free(&job->journal);
    plan_free(&job->plan);
    store_close(&job->store);
}

static int order_open(struct opened_order *job, const char *const *words, struct error *err)
{
    struct order *order = &job->order;
    long id;

    *order = (struct order){.store = &job->store, .plan = &job->plan, .journal = &job->journal};
    if (!words[0] || !words[1] || !words[2] || !words[3] || !number_parse(words[1], &id) ||
        !number_parse(words[2], &order->round) || !ranges_parse(&order->runs, words[3]))
        return error_usage(err, "this command is for stint's own use");
    if (store_open(&job->store, words[0], err) < 0 ||
        store_load_plan(&job->store, id, &job->plan, err) < 0 ||
        journal_load(&job->store, id, &job->journal, err) < 0)
        return error_wrap(err, "the nodes must be able to read STINT_HOME");
    if (order->round < 1 || (size_t)order->round > job->journal.count ||
        ranges_at(&order->runs, 0) < 1 ||
        order->runs.spans[order->runs.count - 1].last > job->plan.run_count)
        return error_set(err, "submission %ld has no such round or run", id);
    return 0;
}

static int act_as_agent(const struct order *order)
{
    AUTO_ASSIGNMENT run = assignment_new(order->store, order->plan, order->journal, order->round,
                                         ranges_at(&order->runs, 0));

    return node_main(&run, env_own_number("SLURM_PROCID", 0), STDIN_FILENO, STDOUT_FILENO);
}

int internal_main(const char *const *argv)
{
    CLEANUP(order_close) struct opened_order job = {0};
    AUTO_ERROR err = {0};
    bool is_agent = text_equal(argv[0], "internal-agent");

    if (text_equal(argv[0], "internal-state")) {
        prelude_print_state();
        return 0;
    }
    if (!argv[0])
        return -1;
    if (!is_agent && !text_equal(argv[0], "internal-supervise"))
        return node_internal_main(argv);
    int status = order_open(&job, argv + 1, &err) < 0 ? -1
                 : is_agent                           ? act_as_agent(&job.order)
                                                      : worker_run(&job.order, &err);
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
