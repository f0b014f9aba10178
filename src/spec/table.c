#include "spec/table.h"

#include <string.h>

#include "base/text.h"
#include "model/framework.h"

/* clang-format off */
const struct setting setting_table[] = {
    {"run", "Task", VALUE_COMMAND, NO_FLAG | FIXED, 0, "COMMAND",
     "A string that bash runs, or a list of words."},
    {"strict", "Task", VALUE_SWITCH, 0, 0, NULL,
     "Shell strings stop at their first failure, in a pipe too. Default: true."},
    {"help", "Task", VALUE_TEXT, NO_FLAG | FIXED | NEUTRAL, 0, "TEXT",
     "One line for 'stint tasks'."},
    {"needs", "Task", VALUE_WORDS, NO_FLAG | FIXED | WHOLE, 0, "TASKS",
     "Tasks that must complete first. A sweep of theirs fans this one out too."},
    {"gather", "Task", VALUE_WORDS, NO_FLAG | FIXED | WHOLE, 0, "TASKS",
     "Tasks of which every run must complete first. This one runs once."},

    {"profile", "Where", VALUE_TEXT, FIXED | WHOLE | NEUTRAL, 'P', "NAME",
     "local, slurm, allocation or your own. Of several, a,b, the one that can start first."},
    {"host", "Where", VALUE_TEXT, FIXED | WHOLE | NEUTRAL, 0, "HOST",
     "Do all this on that SSH destination; local is this machine."},
    {"backend", "Where", VALUE_CHOICE, FIXED | WHOLE | NEUTRAL, 0, "local|slurm|allocation",
     "What runs the jobs."},
    {"runs_dir", "Where", VALUE_PATH, FIXED | WHOLE | NEUTRAL, 0, "DIR",
     "Holds run folders and logs. Default: $STINT_HOME/runs."},
    {"dir", "Where", VALUE_PATH, FIXED, 0, "DIR",
     "The run's folder by name, such as models/{name}. Two live runs never share one."},
    {"output", "Where", VALUE_TEXT, NEUTRAL, 'o', "FILE",
     "Also write the program's output there, with sbatch's % patterns and {param}."},
    {"error", "Where", VALUE_TEXT, NEUTRAL, 0, "FILE",
     "The same for standard error. Default: with the output."},
    {"scratch", "Where", VALUE_TEXT, NEUTRAL, 0, "DIR",
     "A folder on each node's own disk, for staged data. $VAR is expanded on the node."},
    {"per_host", "Where", VALUE_PER_HOST, NO_FLAG, 0, "MAP",
     "The params and env to use when an attempt's first node is in a host list."},

    {"job_name", "Resources", VALUE_TEXT, FIXED | TO_SBATCH | NEUTRAL, 'J', "NAME",
     "Default: the task's or the program's name."},
    {"partition", "Resources", VALUE_TEXT, TO_SBATCH | NEUTRAL, 'p', "NAME",
     "Slurm partition."},
    {"qos", "Resources", VALUE_TEXT, TO_SBATCH | NEUTRAL, 'q', "NAME",
     "Slurm quality of service."},
    {"account", "Resources", VALUE_TEXT, TO_SBATCH | NEUTRAL, 'A', "NAME",
     "Slurm account."},
    {"time", "Resources", VALUE_DURATION, TO_SBATCH | NEUTRAL, 't', "TIME",
     "Limit for each attempt: 90s, 24h, 1d12h or any Slurm form."},
    {"time_min", "Resources", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "A resumable run accepts an allocation this short, if that lets it start sooner."},
    {"nodes", "Resources", VALUE_POSITIVE, 0, 'N', "N",
     "Nodes. The local backend simulates them."},
    {"spare_nodes", "Resources", VALUE_NUMBER, NEUTRAL, 0, "N",
     "More nodes in the job, which stand idle until one has to replace a failed node."},
    {"nproc_per_node", "Resources", VALUE_RANKS, 0, 0, "N|gpu",
     "Ranks on each node; gpu means one for each GPU. Default: 1."},
    {"mpi", "Resources", VALUE_TEXT, 0, 0, "TYPE",
     "How MPI ranks meet, as in srun: pmix, pmi2 or none. Default: what the program needs."},
    {"gpus", "Resources", VALUE_GPUS, TO_SBATCH, 'G', "[TYPE:]N",
     "GPUs for the whole run, or a share of one, such as 0.25."},
    {"gpus_per_node", "Resources", VALUE_GPUS, TO_SBATCH, 0, "[TYPE:]N",
     "GPUs on each node."},
    {"gres", "Resources", VALUE_TEXT, TO_SBATCH | NEUTRAL, 0, "LIST",
     "Generic resources on each node, such as gpu:a100:2."},
    {"cpus_per_task", "Resources", VALUE_POSITIVE, TO_SBATCH | NEUTRAL, 'c', "N",
     "CPUs for each rank."},
    {"mem", "Resources", VALUE_SIZE, TO_SBATCH | NEUTRAL, 0, "SIZE",
     "Memory on each node, such as 16G; 0 is all of it."},
    {"mem_per_cpu", "Resources", VALUE_SIZE, TO_SBATCH | NEUTRAL, 0, "SIZE",
     "Memory for each CPU."},
    {"mem_per_gpu", "Resources", VALUE_SIZE, TO_SBATCH | NEUTRAL, 0, "SIZE",
     "Memory for each GPU."},
    {"constraint", "Resources", VALUE_TEXT, TO_SBATCH | NEUTRAL, 'C', "FEATURES",
     "Features that the nodes must have."},
    {"exclude", "Resources", VALUE_HOSTS, TO_SBATCH | NEUTRAL, 'x', "HOSTS",
     "Nodes to avoid."},
    {"exclusive", "Resources", VALUE_SWITCH, TO_SBATCH | NEUTRAL, 0, NULL,
     "Take whole nodes."},
    {"mail_type", "Resources", VALUE_MAIL, TO_SBATCH | NEUTRAL, 0, "EVENTS",
     "When Slurm sends mail, for each run: BEGIN, END, FAIL, ALL and so on."},
    {"mail_user", "Resources", VALUE_TEXT, TO_SBATCH | NEUTRAL, 0, "ADDRESS",
     "Who gets that mail."},
    {"sbatch", "Resources", VALUE_SBATCH, 0, 0, "OPTION",
     "Any other sbatch options, each as --name=value."},

    {"node_rank", "Without Slurm", VALUE_NUMBER, WHOLE, 0, "R",
     "Run only this node of the run here. Start the others by hand."},
    {"master", "Without Slurm", VALUE_TEXT, WHOLE | NEUTRAL, 0, "HOST[:PORT]",
     "The machine of node 0. Default port: 29500."},
    {"tmux", "Without Slurm", VALUE_SWITCH, FIXED | WHOLE | NEUTRAL, 0, NULL,
     "Show each node's output in a tmux pane."},

    {"params", "Sweep", VALUE_PARAMS, FIXED, 0, "NAME=VALUES",
     "Parameters. A list, 1,2,3 or 0..9 sweeps."},
    {"pass_as", "Sweep", VALUE_CHOICE, FIXED, 0, "hydra|flags",
     "Add the parameters that the command does not place, as name=value or as --name value."},
    {"zip", "Sweep", VALUE_WORDS, FIXED | WHOLE | NEUTRAL, 0, "NAMES",
     "Parameters that advance together instead of forming a grid."},
    {"cases", "Sweep", VALUE_CASES, NO_FLAG | FIXED | WHOLE | NEUTRAL, 0, "LIST",
     "Maps of parameters, each crossed with params: paired values, or a union of grids."},
    {"without", "Sweep", VALUE_CASES, FIXED | WHOLE | NEUTRAL, 0, "'NAME=VALUES...'",
     "Leave out the runs that have all these values."},
    {"max_parallel", "Sweep", VALUE_POSITIVE, WHOLE | NEUTRAL, 0, "N",
     "The most runs at one time."},

    {"workers", "Workers", VALUE_NUMBER, WHOLE | NEUTRAL, 0, "N",
     "At most this many Slurm jobs carry all the runs; 0 gives each run a job."},
    {"slots", "Workers", VALUE_POSITIVE, WHOLE | NEUTRAL, 0, "N",
     "Runs side by side in a worker. Default: 1, or as many as share a GPU."},
    {"worker_time", "Workers", VALUE_DURATION, WHOLE | NEUTRAL, 0, "TIME",
     "A worker's time limit. Default: enough for its share of the runs, within the site's limit."},
    {"worker_setup", "Workers", VALUE_LINES, WHOLE, 0, "LINE",
     "Shell lines that a worker runs once on each node. Its runs get what they export."},

    {"minimize", "Search", VALUE_TEXT, FIXED | WHOLE | NEUTRAL, 0, "METRIC",
     "The metric that judges a run, by its last value. The lowest is the best."},
    {"maximize", "Search", VALUE_TEXT, FIXED | WHOLE | NEUTRAL, 0, "METRIC",
     "The same, where the highest is the best."},
    {"samples", "Search", VALUE_POSITIVE, FIXED | WHOLE, 0, "N",
     "Draw this many runs from uniform(A,B), loguniform(A,B), randint(A,B) and lists."},
    {"sampler", "Search", VALUE_CHOICE, FIXED | WHOLE, 0, "tpe|random",
     "How they are drawn. Default: tpe with a metric, else random."},
    {"sample_seed", "Search", VALUE_LARGE, FIXED | WHOLE, 0, "N",
     "Default: drawn, and recorded."},
    {"early_stop", "Search", VALUE_LARGE, FIXED | WHOLE, 0, "STEP",
     "At this step, and at 4, 16 and more times it, stop runs that are not in the best quarter."},
    {"budget", "Search", VALUE_HOURS, WHOLE | NEUTRAL, 0, "HOURS",
     "Start nothing new after this many GPU-hours, or hours where there are no GPUs."},
    {"best", "Search", VALUE_POSITIVE, NO_FLAG | FIXED | WHOLE, 0, "N",
     "Take only the N best runs of the search that this task needs or gathers."},

    {"snapshot", "Code", VALUE_SWITCH, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, NULL,
     "Freeze the project. On by default; --no-snapshot runs in place."},
    {"ref", "Code", VALUE_TEXT, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, "REF",
     "Freeze this branch or commit, without uncommitted edits."},
    {"with_edits", "Code", VALUE_SWITCH, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, NULL,
     "Lay the uncommitted edits on top of ref."},
    {"outputs", "Code", VALUE_WORDS, FIXED | WHOLE | OF_CODE, 0, "PATTERNS",
     "More ignored paths that start absent in each run."},
    {"links", "Code", VALUE_WORDS, FIXED | WHOLE | OF_CODE, 0, "PATTERNS",
     "More paths that are links to the originals, which all runs share and may change."},
    {"snapshot_max_files", "Code", VALUE_POSITIVE, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, "N",
     "Refuse a snapshot of more files. Default: 20000."},
    {"snapshot_max_size", "Code", VALUE_SIZE, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, "SIZE",
     "Refuse a larger snapshot. Default: 500M."},
    {"link_above", "Code", VALUE_SIZE, FIXED | WHOLE | OF_CODE, 0, "SIZE",
     "A larger file is not frozen. Default: 10M."},
    {"copy_limit", "Code", VALUE_SIZE, FIXED | WHOLE | OF_CODE, 0, "SIZE",
     "How much of the ignored and large files each run copies, apart from models. Default: 50M."},
    {"share_code", "Code", VALUE_SWITCH, FIXED | WHOLE | NEUTRAL, 0, NULL,
     "Runs share one read-only copy of each frozen file, which saves inodes and space."},
    {"writable", "Code", VALUE_WORDS, WHOLE | NEUTRAL, 0, "PATTERNS",
     "With share_code: the files of which each run still gets its own copy."},

    {"env", "Environment", VALUE_ENV, 0, 'e', "NAME=VALUE",
     "Variables. $VAR is expanded on the node."},
    {"send_env", "Environment", VALUE_WORDS, WHOLE, 0, "NAMES",
     "This machine's variables that go along to a host. They are not recorded."},
    {"modules", "Environment", VALUE_WORDS, 0, 0, "NAMES",
     "Modules to load, after a purge."},
    {"conda", "Environment", VALUE_TEXT, FIXED | WHOLE, 0, "ENV",
     "A conda environment: its name, its prefix, or a file to build it from."},
    {"venv", "Environment", VALUE_TEXT, FIXED | WHOLE, 0, "DIR",
     "A Python virtual environment."},
    {"uv", "Environment", VALUE_TEXT, FIXED | WHOLE, 0, "true|LOCK",
     "The uv project's environment, built once from its lock file."},
    {"uv_args", "Environment", VALUE_WORDS, FIXED | WHOLE, 0, "OPTIONS",
     "More options for uv sync, such as --extra=cuda."},
    {"pixi", "Environment", VALUE_TEXT, FIXED | WHOLE, 0, "true|LOCK",
     "The pixi project's environment, built once from its lock file."},
    {"pixi_env", "Environment", VALUE_TEXT, FIXED | WHOLE, 0, "NAME",
     "Which of its environments. Default: default."},
    {"requirements", "Environment", VALUE_WORDS, FIXED | WHOLE, 0, "FILES",
     "pip requirements, installed once into an environment of their own."},
    {"container", "Environment", VALUE_CONTAINER, FIXED | WHOLE, 0, "IMAGE",
     "An image, or a map of image, runtime, mounts, devices, options, build and build_args."},
    {"setup", "Environment", VALUE_LINES, 0, 0, "LINE",
     "Shell lines, run once on each node before the program."},
    {"teardown", "Environment", VALUE_LINES, 0, 0, "LINE",
     "Shell lines, run on each node after every attempt, however it ended."},
    {"teardown_time", "Environment", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "The limit for teardown. Default: 1m."},

    {"warn", "Staying alive", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "How long before the deadline the warning comes; 0 for none. Default: a tenth of the limit."},
    {"warn_signal", "Staying alive", VALUE_SIGNAL, NEUTRAL, 0, "SIGNAL",
     "The warning's signal, or none. Default: USR1."},
    {"resumable", "Staying alive", VALUE_SWITCH, NEUTRAL, 0, NULL,
     "Continue after a time limit or a stall."},
    {"queue_early", "Staying alive", VALUE_SWITCH, NEUTRAL, 0, NULL,
     "Queue a resumable run's next job at once, where waiting gains priority. On by default."},
    {"continue_file", "Staying alive", VALUE_TEXT, 0, 0, "PATH",
     "The file by which the program asks for another attempt. Default: continue."},
    {"retries", "Staying alive", VALUE_NUMBER, NEUTRAL, 0, "N",
     "Restarts after a crash, in the same allocation. Default: 0."},
    {"max_attempts", "Staying alive", VALUE_POSITIVE, NEUTRAL, 0, "N",
     "The most attempts of any kind. Default: 100."},
    {"stall", "Staying alive", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "End an attempt that shows no output, metrics or checkpoint change for this long."},
    {"checkpoint", "Staying alive", VALUE_TEXT, 0, 0, "PATH",
     "Where the program saves, or a pattern. Three attempts that leave it unchanged stop the run."},
    {"resume_args", "Staying alive", VALUE_ARGUMENTS, 0, 0, "WORDS",
     "Added to the command once a checkpoint exists. {checkpoint} is the newest whole one."},
    {"framework", "Staying alive", VALUE_CHOICE, 0, 0, FRAMEWORK_NAMES,
     "The trainer, which then saves when it is warned and continues from its checkpoint."},
    {"check_steps", "Staying alive", VALUE_SWITCH, NEUTRAL, 0, NULL,
     "Stop a run whose steps start over in each attempt. On by default."},
    {"health", "Staying alive", VALUE_COMMAND, NEUTRAL, 0, "true|COMMAND",
     "Check each node before an attempt, by the built-in checks or a command. A bad one is left."},
    {"health_time", "Staying alive", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "The limit for each of those checks. Default: 30s."},
    {"avoid_for", "Staying alive", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "How long new jobs stay off a node that has failed a run; 0 for not at all. Default: 24h."},
    {"notify", "Staying alive", VALUE_COMMAND, NEUTRAL, 0, "COMMAND",
     "Runs once when the run has really ended."},

    {"trials", "Benchmarks", VALUE_POSITIVE, FIXED, 0, "N",
     "Repeat the command this often in one allocation, and time each trial."},
    {"preflight", "Benchmarks", VALUE_COMMAND, 0, 0, "COMMAND",
     "Runs first, once on every node. A failure ends the run."},
    {"preflight_time", "Benchmarks", VALUE_DURATION, NEUTRAL, 0, "TIME",
     "The limit for preflight. Default: 10m."},
    {"drop_caches", "Benchmarks", VALUE_TEXT, 0, 0, "true|COMMAND",
     "Empty the page cache before each trial: of the task's data, or with the site's command."},

    {"data", "Data and results", VALUE_DATA, NO_FLAG | FIXED | WHOLE, 0, "MAP",
     "Datasets to stage on each node, by name."},
    {"tag", "Data and results", VALUE_WORDS, FIXED | WHOLE | NEUTRAL, 0, "TAGS",
     "Labels to find the submission by. 'stint tag' changes them."},
    {"note", "Data and results", VALUE_TEXT, FIXED | WHOLE | NEUTRAL, 0, "TEXT",
     "A line on what the submission is for."},
    {"metrics", "Data and results", VALUE_METRICS, NO_FLAG | FIXED, 0, "MAP",
     "Patterns that find metrics in the output, by name."},
    {0},
};
/* clang-format on */

const struct setting *setting_find(const char *name)
{
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (text_equal(setting->name, name))
            return setting;
    return NULL;
}

char *setting_flag(const char *name)
{
    char *flag = xformat("--%s", name);

    for (char *c = flag; (c = strchr(c, '_'));)
        *c = '-';
    return flag;
}

char *setting_key(const char *name, size_t length)
{
    char *key = xstrndup(name, length);

    for (char *c = key; (c = strchr(c, '-'));)
        *c = '_';
    return key;
}

char *setting_advice(const char *name, const struct strvec *options)
{
    bool as_flag = options;
    AUTO_STRVEC names = {0};

    if (text_after(name + strspn(name, "-"), "ntasks") || text_equal(name, "-n"))
        return xformat("; stint starts the ranks itself, so use %s",
                       as_flag ? "--nproc-per-node" : "nproc_per_node");
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (!as_flag || !(setting->traits & NO_FLAG))
            strvec_add_owned(&names,
                             as_flag ? setting_flag(setting->name) : xstrdup(setting->name));
    if (options)
        strvec_add_all(&names, strvec_words(options));
    return suggestion(name, strvec_words(&names));
}
