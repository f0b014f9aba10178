#include <stdio.h>

#include "client/cli/catalogue.h"
#include "client/cli/live_table.h"
#include "client/cli/ls_hosts.h"
#include "client/cli/over_ssh.h"
#include "client/cli/selection.h"
#include "client/remote/hosts.h"
#include "client/view/csv.h"
#include "client/view/listing.h"
#include "client/view/paper_table.h"
#include "client/view/rows.h"
#include "client/view/run_metrics.h"
#include "client/view/worker_use.h"
#include "store/trouble.h"

static void note_none(const struct query *query)
{
    note(query->is_narrowed ? "nothing matches" : "nothing has been submitted yet");
}

static void note_workers(const struct plan *plan)
{
    AUTO_FREE char *summary = worker_use_summary(plan);

    fflush(stdout);
    if (summary)
        note("submission %ld: %s", plan->id, summary);
}

static bool has_too_many_rows(const struct invocation *call, const struct selection *selection)
{
    long most = json_get_long(call->args.options, OPTION_MOST_ROWS);
    long count = 0;

    for (size_t i = 0; i < selection->count; i++)
        count += ranges_size(&selection->targets[i].runs);
    return most && count > most;
}

static int list_runs(struct invocation *call, const struct query *query, const char *host,
                     struct error *err)
{
    AUTO_SELECTION selection = {0};
    AUTO_ROW_LIST rows = {0};
    AUTO_JSON *described = json_array();
    bool spans = ls_spans_hosts(call);
    bool is_printed = false;
    int status = spans  ? ls_each_host(call, query, described, err)
                 : host ? ls_host(call, query, host, described, &is_printed, err)
                        : 0;

    if (!status && (spans ? call->args.words.count > 0 : !host))
        status = selection_open(&selection, call, query, err);
    if (status || is_printed)
        return status;
    if (has_too_many_rows(call, &selection))
        return puts("{}"), 0;
    row_list_add_described(&rows, described);
    selection_list(&selection, query, &rows);
    note_unread_metrics(host ? NULL : rows.with_notes);
    /* The machine that has asked for the rows may have others beside them, and judges the whole. */
    bool is_part = call->answers.delivery && !option_is_set(&call->args, OPTION_WHOLE);
    if ((!spans && query_check_conditions(query, err) < 0) ||
        (!is_part && query_check_runs(query, &rows, err) < 0) ||
        query_arrange(query, &rows, err) < 0 ||
        (!is_part && row_list_check_names(&rows, "--columns", &query->style.names, err) < 0))
        return -1;
    if (query->output == OUTPUT_JSON)
        row_list_print_json(&rows);
    else if (query->output == OUTPUT_CSV)
        csv_print_rows(&rows);
    else if (!rows.count)
        note_none(query);
    else if (query->output == OUTPUT_TABLE)
        listing_print_runs(&rows);
    else
        paper_table_print(&rows, query->output == OUTPUT_LATEX);
    for (size_t i = 0; query->output == OUTPUT_TABLE && i < selection.count; i++)
        note_workers(&selection.targets[i].sub.plan);
    return 0;
}

static void print_digests(const struct digests *digests, const struct query *query)
{
    if (query->output == OUTPUT_JSON)
        digests_print_json(digests);
    else if (digests->count)
        listing_print_submissions(digests);
    else
        note_none(query);
}

static void print_submissions(const json_t *rows, const struct query *query)
{
    AUTO_DIGESTS digests = {0};

    if (query->output == OUTPUT_CSV) {
        csv_print_submissions(rows);
        return;
    }
    for (size_t i = 0; i < json_array_size(rows); i++)
        *APPEND(digests.items, digests.count) = digest_of(json_array_get(rows, i));
    print_digests(&digests, query);
}

struct gathering {
    const struct query *query;
    json_t *rows;
    bool as_they_come; /* A table for each host, so that none waits for another. */
};

static void gather(json_t *rows, void *context)
{
    struct gathering *all = context;

    if (all->as_they_come && json_array_size(rows)) {
        fputs(json_array_size(all->rows) ? "\n" : "", stdout);
        print_submissions(rows, all->query);
        fflush(stdout);
    }
    json_array_extend(all->rows, rows);
}

/* Adds the submissions of this machine and of every known host. True if it has printed them too. */
static bool list_everywhere(json_t *rows, struct invocation *call, const struct query *query)
{
    AUTO_DIGESTS found = {0};
    AUTO_STRVEC hosts = {0};

    if (!call->answers.delivery && !option_is_set(&call->args, "host"))
        hosts_list(&call->store, &hosts);
    struct gathering all = {query, rows, query->output == OUTPUT_TABLE && !query->sort};
    AUTO_ERROR mistake = {0};
    catalogue_search(call, query, &found, NULL);
    if (!call->answers.delivery && query_check_conditions(query, &mistake) < 0)
        note("%s", mistake.message);
    if (!found.count && trouble_check(NULL) < 0)
        return true;
    /* A long history's rows take longer to parse than to find. */
    if (!query->sort && query->output != OUTPUT_CSV && !hosts.count)
        return print_digests(&found, query), true;
    AUTO_JSON *own = digests_parse(&found);
    gather(own, &all);
    if (hosts.count) {
        ls_hosts(call, query, &hosts, gather, &all);
        rows_sort(rows, "submitted", NULL);
    }
    return all.as_they_come && json_array_size(rows);
}

static int list_submissions(struct invocation *call, const struct query *query, const char *host,
                            struct error *err)
{
    AUTO_JSON *rows = json_array();
    int status = host ? ls_host(call, query, host, rows, NULL, err) : 0;

    if (status || (!host && list_everywhere(rows, call, query)))
        return status;
    if (query->sort && rows_sort(rows, query->sort, err) < 0)
        return error_usage(err,
                           "submissions have no '%s'; to rank the runs of one, give its id: stint "
                           "ls ID --sort %s; for those of all that are listed, add --runs",
                           query->sort + (*query->sort == '-'), query->sort);
    print_submissions(rows, query);
    return 0;
}

static int ls_main(struct invocation *call, struct error *err)
{
    AUTO_QUERY query = {0};
    AUTO_FREE char *host = NULL;

    if (query_read(&query, &call->args, err) < 0)
        return -1;
    if (option_is_set(&call->args, "store") && !call->answers.delivery &&
        names_a_host(&call->args) && (ls_spans_hosts(call) || option_is_set(&call->args, "watch")))
        return error_usage(err, "over SSH, --store takes the ids of one host, and no --watch");
    if (option_is_set(&call->args, "watch"))
        return watch_runs(call, &query,
                          first_word(call) || option_is_set(&call->args, "job") ||
                              option_is_set(&call->args, "runs") || query.mean_over.count,
                          err);
    if (!call->answers.delivery && !ls_spans_hosts(call) &&
        host_choose(&ls_command, call, &host, err) < 0)
        return -1;
    return (ls_asks_for_runs(call, &query) ? list_runs : list_submissions)(call, &query, host, err);
}

const struct subcommand ls_command = {
    .name = "ls",
    .purpose = TO_WATCH,
    .usage = "[ID...] [OPTIONS]",
    .summary = "List recent submissions, or the runs of some.",
    .details = "The newest comes last. A filter searches the whole history. The runs of several "
               "submissions come with the code and settings that differ. Without an id, --watch "
               "shows the runs of every live submission.",
    .examples = "stint ls --state running,pending\nstint ls 42 --sort min:loss\nstint ls 41 42 "
                "--mean-over seed --sort -accuracy\nstint ls --tag paper --since 4w\nstint ls 42 "
                "--where 'lr<1e-3' --at min:val/loss --mean-over seed --columns lr,test/acc "
                "--latex\nstint ls --watch",
    .common = WORDS("watch", "sort", "mean-over", "columns", "state", "where", "tag", "since",
                    "all", "csv", "json"),
    .options = OPTIONS(
        {"all", 'a', NULL, "The whole history, not the latest 20."}, OPTIONS_TO_FILTER,
        {"grep", 0, "REGEX",
         "Only where a name, command, parameter, job id, reason or note matches."},
        {"runs", 0, NULL, "The runs of the submissions that would be listed."},
        {"sort", 0, "[-]KEY",
         "By a metric, a parameter or a field; - reverses. min:METRIC and max:METRIC go by a "
         "run's best value."},
        {"mean-over", 0, "PARAMS",
         "Mean and spread of the completed runs that differ only in these."},
        {"at", 0, "min:METRIC", "Every metric at the step where this was lowest; or max:METRIC."},
        {"columns", 0, "NAME,...",
         "Only these: parameters, metrics, config, or fields such as size."},
        {"digits", 0, "N", "Round the metrics of a table to so many decimals."},
        {"watch", 'w', NULL, "Keep the table up to date until the runs have ended."},
        {"csv", 0, NULL, "Print CSV, with every parameter and metric."},
        {"markdown", 0, NULL, "Print a Markdown table."},
        {"latex", 0, NULL, "Print a LaTeX tabular."}, OPTION_METRICS, OPTION_HOST, OPTION_STORE,
        OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .reach = REACH_ITSELF,
    .main = ls_main,
};
