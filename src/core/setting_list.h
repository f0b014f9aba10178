/*
 * Every setting, once: its name, group, type, traits, letter, placeholder and help. Whoever
 * includes this defines SETTING and DERIVED first. It gives the YAML keys, the flags, the help and
 * the reference in the docs (config/table.c), and the readers that the code uses (core/spec.h).
 */
/* clang-format off */
SETTING(run, "Task", COMMAND, NO_FLAG | FIXED, 0, "COMMAND",
    "A string that bash runs, or a list of words.")
SETTING(strict, "Task", SWITCH, ON_BY_DEFAULT, 0, NULL,
    "Shell strings stop at their first failure, in a pipe too. Default: true.")
SETTING(stdin, "Task", LINES, NO_FLAG | FIXED, 0, "LINE",
    "What each rank reads on its standard input. Default: nothing.")
SETTING(help, "Task", TEXT, NO_FLAG | FIXED | NEUTRAL, 0, "TEXT",
    "One line for 'stint tasks'.")
SETTING(needs, "Task", WORDS, NO_FLAG | FIXED | WHOLE, 0, "TASKS",
    "Tasks that must complete first. A sweep of theirs fans this one out too.")
SETTING(gather, "Task", WORDS, NO_FLAG | FIXED | WHOLE, 0, "TASKS",
    "Tasks of which every run must complete first. This one runs once.")

SETTING(profile, "Where", TEXT, FIXED | WHOLE | NEUTRAL, 'P', "NAME",
    "Your own, or a backend's name. Of several, a,b, the one that can start first.")
SETTING(host, "Where", TEXT, FIXED | WHOLE | NEUTRAL, 0, "HOST",
    "Do all this on that SSH destination; local is this machine.")
SETTING(backend, "Where", CHOICE, FIXED | WHOLE | NEUTRAL, 0, PLATFORM_CHOICES,
    "What runs the jobs.")
SETTING(machines, "Where", WORDS, FIXED | WHOLE | OF_REQUEST | NEUTRAL, 0, "HOSTS",
    "Spread the runs over these SSH destinations, which share a folder.")
SETTING(runs_dir, "Where", PATH, FIXED | WHOLE | NEUTRAL, 0, "DIR",
    "Holds run folders and logs. Default: $STINT_HOME/runs.")
SETTING(dir, "Where", PATH, FIXED, 0, "DIR",
    "The run's folder by name, such as models/{name}. Two live runs never share one.")
SETTING(output, "Where", TEXT, NEUTRAL, 'o', "FILE",
    "Also write the program's output there, with sbatch's % patterns and {param}.")
SETTING(error, "Where", TEXT, NEUTRAL, 0, "FILE",
    "The same for standard error. Default: with the output.")
SETTING(scratch, "Where", TEXT, NEUTRAL, 0, "DIR",
    "A folder on each node's own disk, for staged data. $VAR is expanded on the node.")
SETTING(per_host, "Where", PER_HOST, NO_FLAG, 0, "MAP",
    "The params and env to use when an attempt's first node is in a host list.")

SETTING(job_name, "Resources", TEXT, FIXED | OF_REQUEST | NEUTRAL, 'J', "NAME",
    "Default: the task's or the program's name.")
SETTING(partition, "Resources", TEXT, OF_REQUEST | NEUTRAL, 'p', "NAME",
    "The partition, or queue.")
SETTING(qos, "Resources", TEXT, OF_REQUEST | NEUTRAL, 'q', "NAME",
    "Slurm quality of service.")
SETTING(account, "Resources", TEXT, OF_REQUEST | NEUTRAL, 'A', "NAME",
    "The account, or Grid Engine's project.")
SETTING(time, "Resources", DURATION, OF_REQUEST | NEUTRAL, 't', "TIME",
    "Limit for each attempt: 90s, 24h, 1d12h or any Slurm form.")
SETTING(time_min, "Resources", DURATION, NEUTRAL, 0, "TIME",
    "A resumable run accepts an allocation this short, if that lets it start sooner.")
SETTING(nodes, "Resources", POSITIVE, 0, 'N', "N",
    "Nodes. The local backend simulates them.")
SETTING(spare_nodes, "Resources", NUMBER, NEUTRAL, 0, "N",
    "More nodes in the job, which stand idle until one has to replace a failed node.")
SETTING(nproc_per_node, "Resources", RANKS, 0, 0, "N|gpu",
    "Ranks on each node; gpu means one for each GPU. Default: 1.")
SETTING(mpi, "Resources", TEXT, 0, 0, "TYPE",
    "How MPI ranks meet, as in srun: pmix, pmi2 or none. Default: what the program needs.")
SETTING(gpus, "Resources", GPUS, OF_REQUEST, 'G', "[TYPE:]N",
    "GPUs for the whole run, or a share of one, such as 0.25.")
SETTING(gpus_per_node, "Resources", GPUS, OF_REQUEST, 0, "[TYPE:]N",
    "GPUs on each node.")
SETTING(gres, "Resources", TEXT, OF_REQUEST | NEUTRAL, 0, "LIST",
    "Generic resources on each node, such as gpu:a100:2.")
SETTING(cpus_per_task, "Resources", POSITIVE, OF_REQUEST | NEUTRAL, 'c', "N",
    "CPUs for each rank.")
SETTING(mem, "Resources", SIZE, OF_REQUEST | NEUTRAL, 0, "SIZE",
    "Memory on each node, such as 16G; 0 is all of it.")
SETTING(mem_per_cpu, "Resources", SIZE, OF_REQUEST | NEUTRAL, 0, "SIZE",
    "Memory for each CPU.")
SETTING(mem_per_gpu, "Resources", SIZE, OF_REQUEST | NEUTRAL, 0, "SIZE",
    "Memory for each GPU.")
SETTING(constraint, "Resources", TEXT, OF_REQUEST | NEUTRAL, 'C', "FEATURES",
    "Features that the nodes must have; on PBS, resources such as model=a100.")
SETTING(exclude, "Resources", HOSTS, OF_REQUEST | NEUTRAL, 'x', "HOSTS",
    "Nodes to avoid.")
SETTING(exclusive, "Resources", SWITCH, OF_REQUEST | NEUTRAL, 0, NULL,
    "Take whole nodes.")
SETTING(mail_type, "Resources", MAIL, OF_REQUEST | NEUTRAL, 0, "EVENTS",
    "When the scheduler sends mail, for each run: BEGIN, END, FAIL, ALL and so on.")
SETTING(mail_user, "Resources", TEXT, OF_REQUEST | NEUTRAL, 0, "ADDRESS",
    "Who gets that mail.")
SETTING(sbatch, "Resources", OPTIONS, 0, 0, "OPTION",
    "Any other sbatch options, each as --name=value.")

SETTING(qsub, "Grid Engine and PBS", OPTIONS, 0, 0, "OPTION",
    "Any other qsub options, each with its value, such as '-l arch=lx-amd64'.")
SETTING(parallel_env, "Grid Engine and PBS", TEXT, NEUTRAL, 0, "NAME",
    "Grid Engine's, for several CPUs or nodes. Default: one whose allocation rule gives the run's shape.")
SETTING(gpu_resource, "Grid Engine and PBS", TEXT, NEUTRAL, 0, "NAME",
    "The site's resource for GPUs. Default: ngpus, or on Grid Engine also gpu, gpus or gpu_card.")
SETTING(mem_resource, "Grid Engine and PBS", TEXT, NEUTRAL, 0, "NAME",
    "The site's resource for memory. Default: mem, or Grid Engine's usual consumable.")

SETTING(node_rank, "Without Slurm", NUMBER, WHOLE, 0, "R",
    "Run only this node of the run here. Start the others by hand.")
SETTING(master, "Without Slurm", TEXT, WHOLE | NEUTRAL, 0, "HOST[:PORT]",
    "The machine of node 0. Default port: 29500.")
SETTING(tmux, "Without Slurm", SWITCH, FIXED | WHOLE | NEUTRAL, 0, NULL,
    "Show each node's output in a tmux pane.")

SETTING(params, "Sweep", PARAMS, FIXED, 0, "NAME=VALUES",
    "Parameters. A list, 1,2,3 or 0..9 sweeps.")
SETTING(pass_as, "Sweep", FORMS, FIXED, 0, "[NAME=]FORM",
    "Add parameters as flags, hydra, switch, words, wandb, none or like '--{name}={value}'.")
SETTING(zip, "Sweep", WORDS, FIXED | WHOLE | NEUTRAL, 0, "NAMES",
    "Parameters that advance together instead of forming a grid.")
SETTING(cases, "Sweep", CASES, FIXED | WHOLE | NEUTRAL, 0, "FILE.csv",
    "Maps of parameters, or as a flag a table's rows. Each is crossed with params.")
SETTING(without, "Sweep", CASES, FIXED | WHOLE | NEUTRAL, 0, "'NAME=VALUES...'",
    "Leave out the runs that have all these values.")
SETTING(max_parallel, "Sweep", POSITIVE, WHOLE | NEUTRAL, 0, "N",
    "The most runs at one time.")

SETTING(workers, "Workers", NUMBER, WHOLE | NEUTRAL, 0, "N",
    "At most this many jobs carry all the runs; 0 gives each run a job.")
SETTING(slots, "Workers", POSITIVE, WHOLE | NEUTRAL, 0, "N",
    "Runs side by side in a worker. Default: 1, or as many as share a GPU.")
SETTING(worker_time, "Workers", DURATION, WHOLE | NEUTRAL, 0, "TIME",
    "A worker's time limit. Default: enough for its share of the runs, within the site's limit.")
SETTING(worker_setup, "Workers", LINES, WHOLE, 0, "LINE",
    "Shell lines that a worker runs once on each node. Its runs get what they export.")

SETTING(minimize, "Search", OBJECTIVES, FIXED | WHOLE | NEUTRAL, 0, "METRICS",
    "Judge a run by its last value, or its best as in min:loss. Several give a trade-off.")
SETTING(maximize, "Search", OBJECTIVES, FIXED | WHOLE | NEUTRAL, 0, "METRICS",
    "The same, where the highest is the best.")
SETTING(mean_over, "Search", WORDS, FIXED | WHOLE | NEUTRAL, 0, "PARAMS",
    "Run each point for all their values, such as the seeds, and judge it by the mean.")
SETTING(samples, "Search", POSITIVE, FIXED | WHOLE, 0, "N",
    "Draw this many runs from uniform(A,B), loguniform(A,B), randint(A,B) and lists.")
SETTING(sampler, "Search", CHOICE, FIXED | WHOLE, 0, "bayes|random|tpe",
    "How they are drawn. Default: bayes with a metric, else random. tpe means bayes.")
SETTING(sample_seed, "Search", LARGE, FIXED | WHOLE, 0, "N",
    "Default: drawn, and recorded.")
SETTING(learn_from, "Search", WORDS, FIXED | WHOLE, 0, "IDS",
    "Start from what these earlier grids or searches have found.")
SETTING(early_stop, "Search", STEP, FIXED | WHOLE, 0, "[AXIS:]STEP",
    "At this step, and at 4, 16 and more times it, stop runs that are not in the best quarter.")
SETTING(budget, "Search", HOURS, WHOLE | NEUTRAL, 0, "HOURS",
    "Start nothing new after this many GPU-hours, or hours where there are no GPUs.")
SETTING(max_failures, "Search", NUMBER, WHOLE | NEUTRAL, 0, "N",
    "Start nothing new once so many runs in a row have failed and none has completed. Default: 10 with samples, else 0, which is no limit.")
SETTING(best, "Search", POSITIVE, NO_FLAG | FIXED | WHOLE, 0, "N",
    "Take only the N best runs of the search that this task needs or gathers.")

SETTING(snapshot, "Code", SWITCH, ON_BY_DEFAULT | FIXED | WHOLE | OF_CODE | NEUTRAL, 0, NULL,
    "Freeze the project. On by default; --no-snapshot runs in place.")
SETTING(ref, "Code", TEXT, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, "REF",
    "Freeze this branch or commit, without uncommitted edits.")
SETTING(with_edits, "Code", SWITCH, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, NULL,
    "Lay the uncommitted edits on top of ref.")
SETTING(outputs, "Code", WORDS, FIXED | WHOLE | OF_CODE, 0, "PATTERNS",
    "More ignored paths that start absent in each run.")
SETTING(links, "Code", WORDS, FIXED | WHOLE | OF_CODE, 0, "PATTERNS",
    "More paths that are links to the originals, which all runs share and may change.")
SETTING(snapshot_max_files, "Code", POSITIVE, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, "N",
    "Refuse a snapshot of more files. Default: 20000.")
SETTING(snapshot_max_size, "Code", SIZE, FIXED | WHOLE | OF_CODE | NEUTRAL, 0, "SIZE",
    "Refuse a larger snapshot. Default: 500M.")
SETTING(link_above, "Code", SIZE, FIXED | WHOLE | OF_CODE, 0, "SIZE",
    "A larger file is not frozen. Default: 10M.")
SETTING(copy_limit, "Code", SIZE, FIXED | WHOLE | OF_CODE, 0, "SIZE",
    "How much of the ignored and large files each run copies, apart from models, and from a rest "
    "of up to 500M. Default: 50M.")
SETTING(share_code, "Code", SWITCH, FIXED | WHOLE | NEUTRAL, 0, NULL,
    "Runs share one read-only copy of each frozen file, which saves inodes and space.")
SETTING(writable, "Code", WORDS, WHOLE | NEUTRAL, 0, "PATTERNS",
    "With share_code: the files of which each run still gets its own copy.")

SETTING(env, "Environment", ENV, 0, 'e', "NAME=VALUE",
    "Variables. $VAR is expanded on the node.")
SETTING(send_env, "Environment", WORDS, WHOLE, 0, "NAMES",
    "This machine's variables that go along to a host. They are not recorded.")
SETTING(modules, "Environment", WORDS, 0, 0, "NAMES",
    "Modules to load, after a purge.")
SETTING(conda, "Environment", TEXT, FIXED | WHOLE, 0, "ENV",
    "A conda environment: its name, its prefix, or a file to build it from.")
SETTING(venv, "Environment", TEXT, FIXED | WHOLE, 0, "DIR",
    "A Python virtual environment.")
SETTING(uv, "Environment", TEXT, FIXED | WHOLE, 0, "true|LOCK",
    "The uv project's environment, built once from its lock file.")
SETTING(uv_args, "Environment", WORDS, FIXED | WHOLE, 0, "OPTIONS",
    "More options for uv sync, such as --extra=cuda.")
SETTING(pixi, "Environment", TEXT, FIXED | WHOLE, 0, "true|LOCK",
    "The pixi project's environment, built once from its lock file.")
SETTING(pixi_env, "Environment", TEXT, FIXED | WHOLE, 0, "NAME",
    "Which of its environments. Default: default.")
SETTING(requirements, "Environment", WORDS, FIXED | WHOLE, 0, "FILES",
    "pip requirements, installed once into an environment of their own.")
SETTING(container, "Environment", CONTAINER, FIXED | WHOLE, 0, "IMAGE",
    "An image, or a map of image, runtime, mounts, devices, options, build and build_args.")
SETTING(setup, "Environment", LINES, 0, 0, "LINE",
    "Shell lines, run once on each node before the program.")
SETTING(teardown, "Environment", LINES, 0, 0, "LINE",
    "Shell lines, run on each node after every attempt, however it ended.")
SETTING(teardown_time, "Environment", DURATION, NEUTRAL, 0, "TIME",
    "The limit for teardown. Default: 1m.")

SETTING(warn, "Staying alive", DURATION, NEUTRAL, 0, "TIME",
    "How long before the deadline the warning comes; 0 for none. Default: about a tenth of the limit, and at most 15m.")
SETTING(warn_signal, "Staying alive", SIGNAL, NEUTRAL, 0, "SIGNAL",
    "The warning's signal, or none. Default: USR1.")
SETTING(resumable, "Staying alive", SWITCH, NEUTRAL, 0, NULL,
    "Continue after a time limit or a stall.")
SETTING(queue_early, "Staying alive", SWITCH, ON_BY_DEFAULT | NEUTRAL, 0, NULL,
    "Queue a resumable run's next job at once, where waiting gains priority. On by default.")
SETTING(continue_file, "Staying alive", TEXT, 0, 0, "PATH",
    "The file by which the program asks for another attempt. Default: continue.")
SETTING(retries, "Staying alive", NUMBER, NEUTRAL, 0, "N",
    "Restarts after a crash, in the same allocation. Default: 0.")
SETTING(max_attempts, "Staying alive", POSITIVE, NEUTRAL, 0, "N",
    "The most attempts of any kind. Default: 100.")
SETTING(mem_max, "Staying alive", SIZE, NEUTRAL, 0, "SIZE",
    "A run that ran out of memory goes on with twice as much, up to this.")
SETTING(time_max, "Staying alive", DURATION, NEUTRAL, 0, "TIME",
    "A run that ran out of time goes on with twice as much, up to this.")
SETTING(stall, "Staying alive", DURATION, NEUTRAL, 0, "TIME",
    "End an attempt that shows no output, metrics or checkpoint change for this long.")
SETTING(checkpoint, "Staying alive", TEXT, 0, 0, "PATH",
    "Where the program saves, or a pattern. Three attempts that leave it unchanged stop the run.")
SETTING(resume_args, "Staying alive", ARGUMENTS, 0, 0, "WORDS",
    "Added to the command once a checkpoint exists. {checkpoint} is the newest whole one.")
SETTING(framework, "Staying alive", CHOICE, 0, 0, FRAMEWORK_NAMES,
    "The trainer, which then saves when it is warned and continues from its checkpoint.")
SETTING(check_steps, "Staying alive", SWITCH, ON_BY_DEFAULT | NEUTRAL, 0, NULL,
    "Stop a run whose steps start over in each attempt. On by default.")
SETTING(health, "Staying alive", COMMAND, NEUTRAL, 0, "true|COMMAND",
    "Check each node before an attempt, by the built-in checks or a command. A bad one is left.")
SETTING(health_time, "Staying alive", DURATION, NEUTRAL, 0, "TIME",
    "The limit for each of those checks. Default: 30s.")
SETTING(avoid_for, "Staying alive", DURATION, NEUTRAL, 0, "TIME",
    "How long new jobs stay off a node that has failed a run; 0 for not at all. Default: 24h.")
SETTING(notify, "Staying alive", COMMAND, NEUTRAL, 0, "COMMAND",
    "Runs once when the run has really ended, or as notify_on says.")
SETTING(notify_on, "Staying alive", WORDS, NEUTRAL, 0, "EVENTS",
    "When notify runs: ended, failed, nan, stalled, preempted. Default: ended.")

SETTING(trials, "Benchmarks", POSITIVE, FIXED, 0, "N",
    "Repeat the command this often in one allocation, and time each trial.")
SETTING(preflight, "Benchmarks", COMMAND, 0, 0, "COMMAND",
    "Runs first, once on every node. A failure ends the run.")
SETTING(preflight_time, "Benchmarks", DURATION, NEUTRAL, 0, "TIME",
    "The limit for preflight. Default: 10m.")
SETTING(drop_caches, "Benchmarks", TEXT, 0, 0, "true|COMMAND",
    "Empty the page cache before each trial: of the task's data, or with the site's command.")

SETTING(data, "Data and results", DATA, NO_FLAG | FIXED | WHOLE, 0, "MAP",
    "Datasets to stage on each node, by name.")
SETTING(tag, "Data and results", WORDS, FIXED | WHOLE | NEUTRAL, 0, "TAGS",
    "Labels to find the submission by. 'stint tag' changes them.")
SETTING(note, "Data and results", TEXT, FIXED | WHOLE | NEUTRAL, 0, "TEXT",
    "A line on what the submission is for.")
SETTING(metrics, "Data and results", METRICS, FIXED, 0, "NAME=PATTERN",
    "Patterns that find metrics in the output, by name.")

/* What stint works out and keeps beside them. */
DERIVED(args, WORDS)         /* The words after --. */
DERIVED(script, MAP)         /* As core/script.h describes it. */
DERIVED(wandb, MAP)          /* As core/wandb_config.h does. */
DERIVED(environment, MAP)    /* As plugins/environment/environment.h does. */
DERIVED(dirs, WORDS)         /* For freezing: the `dir` of every task. */
DERIVED(job, MAP)            /* For comparing: the listed jobs. */
DERIVED(inherited, WORDS)    /* The parameters that are an earlier task's. */
DERIVED(best_from, TEXT)     /* The task whose best runs this one follows. */
DERIVED(follows_best, WORDS) /* The parameters that come with such a run. */

#undef SETTING
#undef DERIVED
