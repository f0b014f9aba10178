#include <stdio.h>

#include "cli/live_table.h"
#include "cli/ls_hosts.h"
#include "cli/over_ssh.h"
#include "cli/query.h"
#include "remote/hosts.h"
#include "settle/settle.h"
#include "view/csv.h"
#include "view/describe.h"
#include "view/listing.h"
#include "view/means.h"
#include "view/rows.h"
#include "view/run_metrics.h"

enum {
    RECENT = 20
};

/* A submission that has ended costs two short reads, however many runs it has. */
static int add_submission(json_t *rows, struct invocation *call, long id, const struct query *query,
                          struct error *err)
{
    AUTO_JSON *head = store_load_head(&call->store, id);
    AUTO_SUBMISSION sub = {0};
    struct tally tally = {0};
    bool found = query_takes_text(query, json_get_text(head, "command_line")) ||
                 query_takes_text(query, json_get_text(head, "project"));

    if (!head || !found || !results_load_tally(&call->store, id, &tally)) {
        if (submission_open(&sub, &call->answers, id, err) < 0)
            return -1;
        tally = submission_tally(&sub, NULL);
    }
    for (long i = 0; !found && i < sub.plan.run_count; i++)
        found = query_takes_run(query, &sub, &sub.runs[i]);
    if (found && query_takes_tally(query, &tally))
        json_array_insert_new(rows, 0, describe_submission(id, head, &tally));
    return 0;
}

static void list_submissions(json_t *rows, struct invocation *call, const struct query *query)
{
    for (long id = store_last_id(&call->store);
         id > 0 && (query->whole_history || json_array_size(rows) < RECENT); id--) {
        AUTO_ERROR err = {0};
        /* One damaged record must not hide the others. */
        if (store_has(&call->store, id) && add_submission(rows, call, id, query, &err) < 0)
            note("%s", err.message);
    }
}

static int list_runs(json_t *rows, struct invocation *call, const struct query *query,
                     struct error *err)
{
    AUTO_TARGET target = {0};

    if (target_open(&target, call, first_word(call), TARGET_OR_LATEST, err) < 0)
        return -1;
    query_add_runs(query, &target, rows);
    note_unread_metrics(rows);
    return means_check(rows, &query->mean_over, err);
}

static void print_rows(const json_t *rows, const struct query *query, bool of_runs)
{
    bool of_means = query->mean_over.count;

    if (query->output == OUTPUT_JSON)
        print_json(rows);
    else if (query->output == OUTPUT_CSV)
        (of_means ? csv_print_means : of_runs ? csv_print_runs : csv_print_submissions)(rows);
    else if (!json_array_size(rows))
        note(query->any_state && !query->pattern ? "nothing has been submitted yet"
                                                 : "nothing matches");
    else if (of_runs)
        (of_means ? listing_print_means : listing_print_runs)(rows, query->sort);
    else
        listing_print_submissions(rows);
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
        print_rows(rows, all->query, false);
        fflush(stdout);
    }
    json_array_extend(all->rows, rows);
}

/* Adds the submissions of this machine and of every known host. True if it has printed them too. */
static bool list_everywhere(json_t *rows, struct invocation *call, const struct query *query)
{
    AUTO_JSON *own = json_array();
    AUTO_STRVEC hosts = {0};

    if (!call->answers.delivery && !option_is_set(&call->args, "host"))
        hosts_list(&call->store, &hosts);
    struct gathering all = {query, rows,
                            hosts.count && query->output == OUTPUT_TABLE && !query->sort};
    list_submissions(own, call, query);
    gather(own, &all);
    if (hosts.count) {
        ls_hosts(call, query, &hosts, gather, &all);
        rows_sort(rows, "submitted", NULL);
    }
    return all.as_they_come && json_array_size(rows);
}

static int ls_main(struct invocation *call, struct error *err)
{
    AUTO_QUERY query = {0};
    AUTO_FREE char *host = NULL;
    AUTO_JSON *rows = json_array();

    if (query_read(&query, &call->args, err) < 0)
        return -1;
    bool of_runs = first_word(call) || option_is_set(&call->args, "job") || query.mean_over.count;
    if (option_is_set(&call->args, "watch"))
        return watch_runs(call, &query, of_runs, err);
    if (!call->answers.delivery && host_choose(&ls_command, call, &host, err) < 0)
        return -1;
    int status = host      ? ls_host(call, &query, host, rows, err)
                 : of_runs ? list_runs(rows, call, &query, err)
                           : 0;
    if (status || (!host && !of_runs && list_everywhere(rows, call, &query)))
        return status;
    if (host && of_runs && means_check(rows, &query.mean_over, err) < 0)
        return -1;
    if (query_arrange(&query, rows, err) < 0)
        return of_runs ? -1
                       : error_usage(err,
                                     "submissions have no '%s'; to rank the runs of one, give its "
                                     "id: stint ls ID --sort %s",
                                     query.sort + (*query.sort == '-'), query.sort);
    print_rows(rows, &query, of_runs);
    return 0;
}

const struct subcommand ls_command = {
    .name = "ls",
    .usage = "[ID] [OPTIONS]",
    .summary = "List recent submissions, or the runs of one.",
    .details = "The newest comes last. --state and --grep search the whole history. Without an id, "
               "--watch shows the runs of every live submission.",
    .examples = "stint ls --state running,pending\nstint ls 42 --sort loss\nstint ls 42 "
                "--mean-over seed --sort -accuracy\nstint ls --watch",
    .options =
        (const struct option[]){
            {"all", 'a', NULL, "The whole history, not the latest 20."},
            {"state", 0, "STATES", "Only these states, with commas between."},
            {"grep", 0, "REGEX",
             "Only where a name, command, parameter, job id or reason matches."},
            {"sort", 0, "[-]KEY", "By a metric, a parameter or a field; - reverses."},
            {"mean-over", 0, "PARAMS",
             "Mean and spread of the completed runs that differ only in these."},
            {"watch", 'w', NULL, "Keep the table up to date until the runs have ended."},
            {"csv", 0, NULL, "Print CSV, with every parameter and metric."},
            OPTION_HOST,
            OPTION_JOB,
            OPTION_JSON,
            {0}},
    .most_words = 1,
    .reach = REACH_ITSELF,
    .main = ls_main,
};
