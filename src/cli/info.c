#include "cli/cli.h"

static int info_main(struct invocation *call, struct error *err)
{
    return error_usage(err, "%s is not supported", call->argv[0]);
}

const struct subcommand info_command = {.name = "info",
                                        .usage = "",
                                        .summary = "",
                                        .details = "",
                                        .examples = "",
                                        .options = (const struct option[]){{0}},
                                        .main = info_main};
