#include "cli/cli.h"

static int shell_main(struct invocation *call, struct error *err)
{
    return error_usage(err, "%s is not supported", call->argv[0]);
}

const struct subcommand shell_command = {.name = "shell",
                                         .usage = "",
                                         .summary = "",
                                         .details = "",
                                         .examples = "",
                                         .options = (const struct option[]){{0}},
                                         .main = shell_main};
