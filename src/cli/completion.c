#include "cli/cli.h"

static int completion_main(struct invocation *call, struct error *err)
{
    return error_usage(err, "%s is not supported", call->argv[0]);
}

const struct subcommand completion_command = {.name = "completion",
                                              .usage = "",
                                              .summary = "",
                                              .details = "",
                                              .examples = "",
                                              .options = (const struct option[]){{0}},
                                              .main = completion_main};
