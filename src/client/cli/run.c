#include "client/cli/launch.h"

static int run_main(struct invocation *call, struct error *err)
{
    return launch_from_arguments(call, true, err);
}

const struct subcommand run_command = {
    .name = "run",
    .purpose = TO_START,
    .usage = "[TASK] [NAME=VALUES...] [OPTIONS] [-- COMMAND... | SCRIPT ARGUMENTS...]",
    .summary = "Submit, stream the output and wait.",
    .details = "Ctrl-C cancels; a lost terminal leaves the runs going. USR1 warns the runs on this "
               "machine, and TERM also cancels them once they have saved. For one run the exit "
               "status is the program's, 124 on timeout, and 1 for any other end short of "
               "completed. For several it is 0 or 1.",
    .examples = "stint run -- python train.py\nstint run train lr=0.1 --gpus 1 -- --debug",
    .common =
        WORDS(KEY(profile), KEY(partition), KEY(account), KEY(time), KEY(gpus), KEY(cpus_per_task),
              KEY(mem), KEY(nodes), KEY(nproc_per_node), KEY(resumable), "dry-run"),
    .options = OPTIONS(OPTION_COMMANDS, OPTION_SETTINGS, OPTION_FROM, OPTION_SKIP_DONE,
                       OPTION_DRY_RUN, OPTION_VERBOSE),
    .most_words = SIZE_MAX,
    .takes_settings = true,
    .takes_scripts = true,
    .conduct = CONDUCT_SUBMITS | CONDUCT_WAITS | CONDUCT_STREAMS,
    .main = UNLESS_CLIENT(run_main),
};
