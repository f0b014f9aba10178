#include "client/cli/launch.h"

static int submit_main(struct invocation *call, struct error *err)
{
    EACH_PLATFORM (platform) {
        const struct script_format *format = platform->scripts;
        int is_link = format && format->submit_itself ? format->submit_itself(&call->args, err) : 0;
        if (is_link)
            return MIN(is_link, 0);
    }
    return launch_from_arguments(call, false, err);
}

const struct subcommand submit_command = {
    .name = "submit",
    .purpose = TO_START,
    .usage = "[TASK] [NAME=VALUES...] [OPTIONS] [-- COMMAND... | SCRIPT ARGUMENTS...]",
    .summary = "Submit and return.",
    .details = "Standard output is the submission's id alone. After a task's name, the words after "
               "-- are extra arguments for it. Everything after the path of an sbatch script "
               "belongs to the script. A .yaml file in place of the task is a W&B sweep. "
               "The exit status is 1 if the site's job limit left some runs for 'stint resume'.",
    .examples = "stint submit train lr=1e-3,3e-4 seed=0..4 -t 24h\nstint submit lr=0.1,0.2 -- "
                "python train.py --lr {lr}\nstint submit -t 4h job.sbatch arg1\n./my_jobs.py | "
                "stint submit --commands -",
    .common = WORDS(KEY(profile), KEY(partition), KEY(account), KEY(time), KEY(gpus),
                    KEY(cpus_per_task), KEY(mem), KEY(resumable), KEY(max_parallel), KEY(workers),
                    KEY(minimize), KEY(samples), KEY(tag), "skip-done", "dry-run"),
    .options =
        OPTIONS(OPTION_COMMANDS, OPTION_SETTINGS, OPTION_FROM, OPTION_SKIP_DONE, OPTION_DRY_RUN,
                OPTION_VERBOSE, {"json", 0, NULL, "With --dry-run, print JSON."}),
    .most_words = SIZE_MAX,
    .takes_settings = true,
    .takes_scripts = true,
    .conduct = CONDUCT_SUBMITS,
    .main = UNLESS_CLIENT(submit_main),
};
