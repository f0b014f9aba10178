#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "client/cli/selection.h"
#include "client/view/rows.h"
#include "client/view/table.h"
#include "os/file.h"
#include "store/folder_claim.h"

/* Leaves only the first in the list's order. */
static int keep_best(struct row_list *rows, struct error *err)
{
    AUTO_ROW row = {.list = rows};

    if (row_list_sort(rows, err) < 0)
        return -1;
    long column = row_list_order_column(rows);
    row_read(&row, 0);
    if (column >= 0 && text_equal(row_cell(&row, (size_t)column).text ?: "NaN", "NaN"))
        return error_usage(err, "no run here has a number for '%s'", rows->columns[column].name);
    rows->count = 1;
    return 0;
}

/* A run that has yet to start is about to have its folder. */
static int check_folders(const struct row_list *rows, struct error *err)
{
    for (size_t i = 0; i < rows->count; i++) {
        const struct row_source *row = &rows->sources[i];
        if (row->sub && !state_is_live(row->sub->runs[row->index - 1].state) &&
            folder_check_tenant(&row->sub->plan, row->index, err) < 0)
            return -1;
    }
    return 0;
}

static void print_folders(const struct row_list *rows, bool as_ids)
{
    AUTO_ROW row = {.list = rows};

    for (size_t i = 0; i < rows->count; i++) {
        row_read(&row, i);
        AUTO_JSON *run = row_sketch(&row);
        const char *text = json_get_text(run, as_ids ? "id" : "dir");
        /* A script needs the very bytes. */
        if (isatty(STDOUT_FILENO))
            print_line("%s", text);
        else
            puts(text);
        if (!as_ids && rows->count == 1 && !file_is_folder(text))
            note("that folder does not exist: run %s has not started, or its files were removed",
                 json_get_text(run, "id"));
    }
}

static int path_main(struct invocation *call, struct error *err)
{
    AUTO_QUERY query = {0};
    AUTO_SELECTION selection = {0};
    AUTO_ROW_LIST rows = {0};

    if (query_read(&query, &call->args, err) < 0 ||
        selection_open(&selection, call, &query, err) < 0)
        return -1;
    query.sort = option_text(&call->args, "best");
    bool only_successes = query.sort && query.any_state;
    for (enum state state = 0; only_successes && state < STATE_COUNT; state++)
        query.states[state] = state_is_success(state);
    query.any_state = query.any_state && !only_successes;
    selection_list(&selection, &query, &rows);
    if (query_check_conditions(&query, err) < 0)
        return -1;
    if (!rows.count)
        return error_usage(err, only_successes
                                    ? "no run here has completed; --state takes in the others"
                                    : "no run matches");
    if ((query.sort && keep_best(&rows, err) < 0) ||
        (!option_is_set(&call->args, "id") && check_folders(&rows, err) < 0))
        return -1;
    if (query.output == OUTPUT_JSON)
        row_list_print_json(&rows);
    else
        print_folders(&rows, option_is_set(&call->args, "id"));
    return 0;
}

const struct subcommand path_command = {
    .name = "path",
    .purpose = TO_USE,
    .usage = "[ID...] [OPTIONS]",
    .summary = "Print the folders of runs, or of the best of them.",
    .details = "--best takes what 'ls --sort' does, and looks at the completed runs unless --state "
               "names others. --json prints the runs as 'ls' does.",
    .examples = "cd \"$(stint path 42.3)\"\nstint path 41 42 --best min:loss\nstint show $(stint "
                "path --tag paper --best max:accuracy --id)",
    .common = WORDS("best", "id", "where", "tag"),
    .options = OPTIONS({"best", 0, "KEY", "Only the first run by this, such as min:loss."},
                       {"id", 0, NULL, "Print the run's id in place of its folder."},
                       OPTIONS_TO_FILTER, OPTION_HOST, OPTION_STORE, OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .reach = REACH_LATEST,
    .main = path_main,
};
