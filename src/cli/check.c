#include "cli/cli.h"

static int check_main(struct invocation *call, struct error *err)
{
    return error_usage(err, "%s is not supported", call->argv[0]);
}

const struct subcommand check_command = {.name = "check",
                                         .usage = "",
                                         .summary = "",
                                         .details = "",
                                         .examples = "",
                                         .options = (const struct option[]){{0}},
                                         .main = check_main};
