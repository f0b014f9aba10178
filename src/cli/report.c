#include "view/report.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/target.h"
#include "os/file.h"
#include "view/table.h"

static int report_main(struct invocation *call, struct error *err)
{
    const char *output = option_text(&call->args, "output");
    bool as_json = option_is_set(&call->args, "json");
    AUTO_TARGET target = {0};
    AUTO_STRBUF page = {0};

    if (as_json && output)
        return error_usage(err, "--json prints to standard output; give either that or -o");
    if (target_open(&target, call, first_word(call), TARGET_OR_LATEST, err) < 0)
        return -1;
    AUTO_JSON *data = report_describe(&target.sub, &target.runs);
    if (as_json) {
        print_json(data);
        return 0;
    }
    report_write_page(data, &page);
    if (text_equal(output, "-")) {
        fputs(page.data, stdout);
        return 0;
    }
    AUTO_FREE char *path =
        output ? xstrdup(output) : xformat("report-%ld.html", target.sub.plan.id);
    if (file_write(path, page.data, page.length, 0666, err) < 0)
        return error_usage(err, "%s; name another file with -o", err->message);
    print_line("%s", path);
    return 0;
}

const struct subcommand report_command = {
    .name = "report",
    .usage = "[ID] [-o FILE]",
    .summary = "Write an HTML page with a submission's table, curves, timeline and failures.",
    .details = "The page is one file and needs no network. Standard output is its path.",
    .examples = "stint report 42 -o sweep.html",
    .options = OPTIONS({"output", 'o', "FILE|-", "Where to write it. Default: report-ID.html."},
                       OPTION_JOB, OPTION_JSON),
    .most_words = 1,
    .reach = REACH_LATEST,
    .main = report_main,
};
