#include "cli/cli.h"

static int report_main(struct invocation *call, struct error *err)
{
    return error_usage(err, "%s is not supported", call->argv[0]);
}

const struct subcommand report_command = {.name = "report",
                                          .usage = "",
                                          .summary = "",
                                          .details = "",
                                          .examples = "",
                                          .options = (const struct option[]){{0}},
                                          .main = report_main};
