#include "client/view/report.h"

#include <stdio.h>

#include "base/text.h"
#include "client/cli/selection.h"
#include "client/view/ranking.h"
#include "client/view/rows.h"
#include "client/view/table.h"

enum {
    MOST_NAMED = 4,
    MOST_AVERAGED_UNASKED = 10000 /* Groups are held in memory. */
};

static char *usual_path(const struct selection *selection)
{
    struct strbuf path = {0};

    strbuf_add_text(&path, "report");
    for (size_t i = 0; i < selection->count; i++)
        if (selection->count <= MOST_NAMED || i == 0 || i + 1 == selection->count)
            strbuf_format(&path, "-%s%ld", i && selection->count > MOST_NAMED ? "to-" : "",
                          selection->targets[i].sub.plan.id);
    strbuf_add_text(&path, ".html");
    return strbuf_take(&path);
}

static int write_page(const struct report *report, const char *path, struct error *err)
{
    FILE *out = fopen(path, "we");

    if (out) {
        report_write(report, out);
        bool has_failed = ferror(out);
        if (fclose(out) == 0 && !has_failed)
            return print_line("%s", path), 0;
    }
    error_errno(err, "cannot write %s", path);
    return error_usage(err, "%s; name another file with -o", err->message);
}

static int report_main(struct invocation *call, struct error *err)
{
    const char *output = option_text(&call->args, "output");
    bool as_json = option_is_set(&call->args, "json");
    AUTO_QUERY query = {0};
    AUTO_SELECTION selection = {0};
    AUTO_ROW_LIST rows = {0};

    if (as_json && output)
        return error_usage(err, "--json prints to standard output; give either that or -o");
    if (query_read(&query, &call->args, err) < 0 ||
        selection_open(&selection, call, &query, err) < 0)
        return -1;
    selection_list(&selection, &query, &rows);
    if (query_check_conditions(&query, err) < 0)
        return -1;
    if (!rows.count)
        return error_usage(err, "no run matches, so there is nothing to report");
    ranking_apply(&rows);
    if (means_check(&rows, &query.mean_over, err) < 0 ||
        (query.sort && row_list_sort(&rows, err) < 0))
        return -1;
    if (!query.mean_over.count && rows.count <= MOST_AVERAGED_UNASKED &&
        row_list_varies(&rows, (size_t)row_list_find(&rows, ROW_PARAMS, "seed")))
        strvec_add(&query.mean_over, "seed");
    struct means means = {&query.mean_over, .any_state = !query.any_state};
    struct report report = {&rows, query.mean_over.count ? &means : NULL, !as_json};
    AUTO_FREE char *usual = usual_path(&selection);
    if (!as_json && !text_equal(output, "-"))
        return write_page(&report, output ?: usual, err);
    report_write(&report, stdout);
    return 0;
}

const struct subcommand report_command = {
    .name = "report",
    .purpose = TO_USE,
    .usage = "[ID...] [-o FILE] [OPTIONS]",
    .summary = "Write an HTML page with the runs' table, curves, timeline and failures.",
    .details = "The page is one file and needs no network. For several submissions it shows what "
               "differs between them. Standard output is its path.",
    .examples = "stint report 42 -o sweep.html\nstint report 41 42 --sort min:loss\nstint report "
                "--tag paper",
    .common = WORDS("output", "sort", "mean-over", "where", "tag"),
    .options = OPTIONS({"output", 'o', "FILE|-", "Where to write it. Default: report-ID.html."},
                       {"sort", 0, "[-]KEY", "The first order of the runs, as for ls."},
                       {"mean-over", 0, "PARAMS", "For the table of means. Default: seed."},
                       OPTIONS_TO_FILTER, OPTION_METRICS, OPTION_HOST, OPTION_STORE, OPTION_JOB,
                       OPTION_JSON),
    .most_words = SIZE_MAX,
    .reach = REACH_LATEST,
    .main = report_main,
};
