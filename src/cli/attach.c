#include "cli/cli.h"

static int attach_main(struct invocation *call, struct error *err)
{
    return error_usage(err, "%s is not supported", call->argv[0]);
}

const struct subcommand attach_command = {.name = "attach",
                                          .usage = "",
                                          .summary = "",
                                          .details = "",
                                          .examples = "",
                                          .options = (const struct option[]){{0}},
                                          .main = attach_main};
