/*
 * A place where runs go: this machine, or a scheduler's cluster. All else asks it what it can do,
 * and never which it is. It has `check`, `submit`, `query`, `cancel` and `enter`, and a cluster
 * also the calls that are listed with `poll`. Any other member is NULL where it has no such thing.
 * A client (os/system.h) has only its names, and what reads its options and scripts.
 *
 * When it ends a job, stint's processes must get some signal before a program does, or an exit
 * with 0 would pass for completion. Ranks have sessions of their own, so that holds where a
 * session or a group is signalled. Where every process is, all must get CONT first.
 */
#pragma once

#include "base/error.h"
#include "base/json.h"
#include "core/ended_by.h"

/* Each is a `struct platform` named NAME_platform, in a folder of its own. The first is local,
 * and the second the scheduler that is meant where none is named or found. */
#define PLATFORMS(EACH)                                                                            \
    EACH(local) EACH(slurm) EACH(gridengine) EACH(pbs) EACH(machines) EACH(allocation)

#define SPARE_ROLE "internal-spare"

struct allocation; /* jobs/allocation.h has these three. */
struct next_nodes;
struct notice;
struct dispatch; /* jobs/dispatch.h has these two. */
struct scheduler_cache;
struct arguments;
struct assignment;
struct batch;
struct begin;
struct directives;
struct grant;
struct job;
struct job_ref;
struct job_status;
struct journal;
struct layer;
struct store;

/* Where nobody can tell how long that is, it counts as longer than any queue. */
#define WAIT_FOR_GPUS 1000000000L

enum dispatch_result {
    DISPATCH_SENT,
    DISPATCH_FULL, /* A limit on the number of jobs; fewer may fit. */
    DISPATCH_REFUSED,
    DISPATCH_UNCLEAR, /* The job may exist. */
};

enum requeue_result {
    REQUEUE_DONE,
    REQUEUE_REFUSED,
    REQUEUE_UNCLEAR
};

typedef int job_recorder(const struct job *job, void *context, struct error *err);

/* A node's share of the run; 0 where nothing limits it. */
struct allotment {
    long cpus;
    long gpus;
    long memory;
    long missing_gpus; /* Asked for, and known not to have been given. */
};

/* A command that starts several processes, and its options that say how many. */
struct launcher {
    const char *name;
    const char *count_options[4];
};

/* A shell script that takes the place of a command. */
struct stand_in {
    const char *name;
    const char *text;
};

/* What it calls its variables. The lists hold patterns. */
struct platform_variables {
    const char *job_id;
    const char *node_name;
    const char *gpu_ids; /* A node's GPUs for this job, by the machine's own numbers. */
    const char *scratch; /* A job's folder on the node's disk, if that is not TMPDIR. */
    const char *const *all;
    const char *const *site;  /* The names of those by which its commands find the cluster. */
    const char *const *ranks; /* Those by which a program would take itself for one of its tasks. */
};

/* A command to run in a job that exists, from outside it. */
struct visit {
    const char *job;  /* NULL for the one that `in_new_job` makes around it. */
    const char *host; /* NULL for the job's first. */
    /* It gets this terminal and what the run has there. With NULL, just a pipe of bytes each way.
     */
    const struct assignment *run;
    const char *const *command; /* Its first word is stint. */
};

/* A scheduler's batch scripts. core/script.h describes what is kept of one. */
struct script_format {
    const char *prefix;          /* Of a directive. */
    bool ends_at_command;        /* Later directives are comments. */
    const char *array_parameter; /* The variable, and so the parameter, that an array varies. */
    /* Adds the option that `words` starts with. Returns how many words that took, or -1. */
    int (*read_option)(struct directives *list, const char *const *words, const char *where,
                       struct error *err);
    /*
     * Fills `task` from the directives, and then from `flags`, which were on the command line. It
     * may repair `text`, and adds to `notes` what the user should know.
     */
    int (*read)(struct layer *task, const char *path, struct strbuf *text,
                const struct directives *flags, struct strvec *notes, struct error *err);
    /* Gives a script the variables and commands of its job. Off a cluster, it imitates them. */
    int (*prepare)(struct strvec *env, const struct assignment *run, long attempt,
                   struct error *err);
    /* For the names of its output files: each % pattern's letter, and a variable that it stands
     * for. */
    const char *const (*patterns)[2];
    /* Signals what the script has started with the launcher. False if that failed. */
    bool (*signal_steps)(const char *job_id, int number);
    /* For `stint submit` in a script: 1 if that was the script's own next job, 0 if other work. */
    int (*submit_itself)(const struct arguments *args, struct error *err);
};

struct platform {
    const char *name;  /* For the `backend` setting, and of a built-in profile. */
    const char *title; /* For messages. */
    /* Runs go to other machines, in jobs that have an id, a share and a limit. */
    bool is_cluster;
    bool is_enclosing; /* It makes no jobs: runs share the one that the user's shell is in. */
    /*
     * Its jobs hold nothing: each is a worker on a machine that others use too, takes any run for
     * which `open_slots` finds room, and stays to take over for as long as other workers have runs.
     */
    bool is_shared;
    /* Its launcher can miss the end of a task during an outage, and then waits for ever. */
    bool misses_ends;
    /* What client/submit makes up for. Without arrays, `largest_batch` gives 1. */
    bool lacks_dependencies;
    bool lacks_element_dependencies; /* A job can wait only for a whole array. */
    bool lacks_sparse_arrays;        /* An array's elements are one unbroken range. */

    /* From outside a job, and from inside where the site allows that; see jobs/job.h. */

    /* Refuses a request that can never start. */
    int (*check)(struct scheduler_cache *answers, const json_t *settings, struct error *err);
    /* It gives `record` the job that now exists: its id, or for a local one its process. */
    enum dispatch_result (*submit)(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                   job_recorder *record, void *context, struct error *err);
    /* Finds each job by its id, or else by its token, and names it. It changes nothing. */
    void (*query)(struct scheduler_cache *answers, const struct job_ref *refs,
                  struct job_status *statuses, size_t count);
    int (*cancel)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                  bool whole, struct error *err);

    /* From inside a job. Any of these may wait for a controller. */

    /* Finds the job's nodes, and gives the allocation its way to `launch` on them. */
    int (*enter)(struct allocation *self, struct assignment *run, const struct journal *journal,
                 const struct grant *grant, struct error *err);
    struct notice (*poll)(const struct allocation *self, double timeout);
    /*
     * Why it ended the job, by the job's own log from `log_start` on. Unlike `poll`, this tells a
     * cancel from a requeue once both have happened, and needs no controller.
     */
    enum ended_by (*ended_by)(const struct allocation *self, long log_start);
    /* Any of a list with commas. With `given_up`: has the scheduler declared that one dead? */
    bool (*node_is_lost)(const char *hosts, bool given_up);
    /* As `step` of an allocation, for a worker's own processes. */
    void (*worker_step)(const struct assignment *request, struct strvec *argv, struct strvec *env);

    /* The rest is optional. First, what goes with `submit`. */

    /* One call takes up to `largest_batch` runs whose `request` words are equal. */
    void (*request)(const json_t *settings, struct strvec *words);
    long (*largest_batch)(const struct scheduler_cache *answers);
    /* Which element of its array the job is that we are in, or -1. */
    long (*own_element)(void);
    /* Tells its jobs and nodes from another cluster's. `check` has been called. */
    const char *(*cluster_name)(const struct scheduler_cache *answers);
    /* The nodes of its largest partition, or 0 if that would take a question. */
    long (*most_nodes)(const struct scheduler_cache *answers);
    /* As far as its nodes go: a limit on the number of jobs does not count. */
    bool (*could_start)(struct scheduler_cache *answers, const json_t *settings);
    /* The longest time limit that the site gives such a job; 0 for none. */
    long (*longest_time)(const struct scheduler_cache *answers, const json_t *settings);
    /* Adds to the record that precedes the call, and gives the call in words. */
    char *(*describe)(struct scheduler_cache *answers, const struct dispatch *dispatch,
                      struct batch *batch);
    /* Where a job carries many runs side by side, and no scheduler has given each its share. */
    struct slots *(*open_slots)(const struct store *store, long submission, struct error *err);

    /* Changing jobs that wait. Without these, the journal alone steers a run, and a held one loses
     * its job. */
    int (*hold)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                bool held, struct error *err);
    bool (*can_update)(const struct job_ref *refs, size_t count, const char *setting,
                       const json_t *value);
    /* Of `changes` it takes those that it can. */
    int (*update)(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                  const json_t *changes, struct error *err);

    /* Continuing. With no `requeue`, work goes on in fresh jobs. */
    enum requeue_result (*requeue)(const struct allocation *self);
    int requeue_status; /* Unless 0: a requeue happens only as the job exits with this. */
    bool raises_memory; /* Its `hand_over` can give a requeued job more. */
    /*
     * The last call, for the job that carries on: it is to ask for `nodes`, and start as soon as
     * the site allows. A fresh one gets this job's mail, and the jobs that depend on this one.
     */
    void (*hand_over)(const struct allocation *self, const char *job_id,
                      const struct next_nodes *nodes);
    /* Does a job gain priority while it waits for another? */
    bool (*waiting_pays)(void);
    /* Makes every later notice to that attempt's guards say that it is over. False if it cannot. */
    bool (*fence)(const struct allocation *self, long attempt);
    /* Requeues a job that a query has found abandoned, or else ends it. */
    void (*rescue)(const char *job_id);
    /* A count that grows whenever the job's log tells of a kill for memory. */
    long (*memory_kills)(const struct allocation *self);
    /* The job as which the script in that session has submitted itself. False if no answer. */
    bool (*find_resubmission)(const struct assignment *run, long session, double since,
                              char **job_id);

    /* What it calls things. */

    /* Where this command is on PATH, runs go here by default. No other scheduler may have it. */
    const char *found_by;
    const char *chosen_by; /* A setting of its own, which also says that runs go here. */
    /* Also the name of the setting that holds further options for it. */
    const char *submit_command;
    const char *hold_option;   /* Of that: the job begins held. */
    const char *query_command; /* These three for messages. The first comes before a job's id. */
    const char *cancel_command;
    const char *launch_command;
    const char *element_marks[2]; /* Around an array's element in an id, as in 7_3 or 7[3]. */
    const char *node_daemon;      /* The process that signals a job. */
    const char *step_group;   /* What follows a job's control group in the path of one inside it. */
    const char *log_pattern;  /* Matches the files that jobs write by default. */
    struct launcher launcher; /* With which a program starts processes on its job's nodes. */
    /* For the command with which a program requeues its job, where that must not or cannot work. */
    struct stand_in requeue_stand_in;
    struct platform_variables variables;
    const struct script_format *scripts;
    const struct wrapping *wrapping; /* If its jobs start under platform/wrapper. */
    const struct runtime *runtime;   /* For containers, as a part of its launcher. */

    /* Before a job. What the user may use and what is free; docs/reference/cluster.md lists the
     * keys. */
    json_t *(*info)(struct scheduler_cache *answers, const json_t *settings, struct error *err);
    /* Refuses an item of the `submit_command` setting. */
    int (*check_option)(const char *option, struct error *err);
    /* Would the scheduler accept the request? It submits nothing. */
    int (*test_request)(const json_t *settings, struct error *err);
    /* Seconds until it expects to start such a job, WAIT_FOR_GPUS, or -1. */
    long (*expected_wait)(struct scheduler_cache *answers, const json_t *settings,
                          struct error *err);
    /*
     * Submits a job that needs no file, runs `sh -c SCRIPT sh WORDS...` on each node, and exits as
     * the worst of them. `script` has no single quote. The caller frees the id.
     */
    char *(*submit_probe)(const json_t *settings, const char *script, const char *const *words,
                          struct error *err);

    /* For `shell`, `attach` and forwarded ports. Both add to `argv`, and may change `env`. */
    void (*in_new_job)(const json_t *settings, const char *const *command, struct strvec *argv,
                       struct strvec *env);
    int (*in_job)(const struct visit *visit, struct strvec *argv, struct strvec *env,
                  struct error *err);

    /* In a job. These correct a program's variables: before `setup`, after it, and for each rank.
     */
    void (*node_env)(struct strvec *env, const struct assignment *run, const struct begin *begin);
    void (*command_env)(struct strvec *env, const struct assignment *run,
                        const struct begin *begin);
    void (*rank_env)(struct strvec *env, const struct assignment *run, long node, long local_rank);
    /* Makes them describe one slot of a worker as if that were the job. */
    void (*slot_env)(struct strvec *env, const struct assignment *run, long cpus);
    void (*terminal_env)(struct strvec *env);
    /* `share` comes as it was asked for. The scheduler knows the site's defaults too. */
    void (*allotment)(const struct strvec *env, const struct assignment *run,
                      struct allotment *share);

    /* What `internal-agent` and `internal-spare` do on a node. */
    int (*agent_main)(struct assignment *run, const struct journal *journal);
    int (*spare_main)(struct assignment *run, const char *first_host);
    /* stint as a helper of the platform's own, by all its words. -1 if they call for none. */
    int (*helper_main)(const char *const *argv);
};

#define DECLARE_PLATFORM(name) extern const struct platform name##_platform;
PLATFORMS(DECLARE_PLATFORM)

#define PLATFORM_CHOICE(name) "|" #name
#define PLATFORM_CHOICES (&PLATFORMS(PLATFORM_CHOICE)[1])

/* NULL follows the last. */
extern const struct platform *const platforms[];

#define EACH_PLATFORM(it)                                                                          \
    for (const struct platform *const *it##_at = platforms, *it; (it = *it##_at); it##_at++)

/* NULL if there is none. */
const struct platform *platform_named(const char *name);
/* For a record of a cluster's job. Formats 1 and 2 knew one scheduler, and do not always name it.
 */
const struct platform *platform_or_original(const char *name);
/* The first whose command is on PATH, or else the local one. */
const struct platform *platform_at_hand(void);
/* The name of the one whose `chosen_by` is among these settings, or NULL. */
const char *platform_chosen_by(const json_t *settings);
/* For what needs a scheduler and names none: the one at hand, or else the first. */
const struct platform *platform_usual_cluster(void);
/* Which element of its array an id such as 7_3 or 7[3] names, or -1. */
long platform_element_in(const struct platform *platform, const char *job_id);
/* Is that the name of one of any platform's variables? */
bool is_platform_variable(const char *name);
