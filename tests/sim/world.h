/*
 * A simulated site for the real program, from its `main` down to the scheduler and the agents.
 *
 * Its processes are real ones, with real pipes and signals, but only one runs at a time, and time
 * passes only when all of them wait. So a seed gives the same story every time. All that they know
 * in common is this one structure, in shared memory.
 */
#pragma once

#include <math.h>
#include <semaphore.h>
#include <stdint.h>

#include "jobs/dispatch.h"

/* Stand-ins have the signatures of what they stand in for. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

/* Defines what the product gets in place of `name`, which stays at hand as REAL(name). */
#define WRAP(result, name, ...)                                                                    \
    result __real_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__);                                                             \
    result __wrap_##name(__VA_ARGS__)
#define REAL(name) __real_##name
void __real__exit(int code) __attribute__((noreturn));

enum {
    LOGIN = 0, /* The controller is here too. */
    HOSTS = 5,
    MOST_JOB_HOSTS = 3,
    MOST_PROCESSES = 128,
    MOST_JOBS = 400,
    MOST_RUNS = 12,
    MOST_WORDS = 8,
    MOST_LOGGED = 200,
    MOST_ABSENCES = 256,
    TRACE_LINES = 2000,
    UNIX_EPOCH = 1800000000,
};

struct process {
    pid_t pid; /* 0 for a free entry. */
    struct process *parent;
    int host;
    int job;    /* Counted from 1; 0 for none. */
    long start; /* Of that job, which a requeue starts again. */
    bool is_batch;
    bool only_looks;
    bool steers; /* It is a command that changes the course of runs. */
    bool in_step;
    bool adopts;
    bool dies_with_parent;
    bool holds_signals;
    bool stopped;
    bool survives; /* The death of everything above it. */
    bool polls;
    bool stirred; /* Something may have happened to its descriptors. */
    double wake_at;
    long training; /* The run whose program it is, or 0. */
    long attempt;
    pid_t supervisor;
    sem_t turn;
};

/* Each lasts until the time given. */
struct host {
    double dead_until;
    double cut_until;   /* From the other hosts. */
    double apart_until; /* From the other nodes, but not from the controller. */
    double diskless_until;
    long faulty_checks; /* It fails that many more. */
    double heard_at;    /* By the controller. */
    bool has_rebooted;
    bool is_down; /* In the controller's eyes. */
    double skew;
};

enum sim_phase {
    SIM_PENDING,
    SIM_RUNNING,
    SIM_COMPLETING,
    SIM_ENDED
};

struct sim_job {
    enum sim_phase phase;
    char token[20];
    char command[MOST_WORDS][128];
    int array; /* The first job of its array, or 0. */
    long element;
    bool held;
    bool has_spares;
    bool is_abandoned; /* It has lost its batch node, and goes on. */
    long nodes;        /* That it has, or had last. */
    long fewest;
    long most;
    bool avoids[HOSTS];
    long limit;
    long least_limit;
    int hosts[MOST_JOB_HOSTS]; /* LOGIN in place of one that has been taken out. */
    bool has_ranks[HOSTS];
    long fenced;
    double hastened_to;
    int needs[MOST_RUNS]; /* Jobs that must have succeeded. */
    int after[MOST_RUNS]; /* And those that must have ended. */
    long restarts;
    long start; /* What `restarts` was when it last started. */
    bool requeued;
    double visible_at; /* A stalled controller makes a job late. */
    double eligible_at;
    double started_at;
    double ends_at;
    double preempted_at;
    double suspended_at;
    double suspended_until;
    double kill_at;
    double ended_at;
    enum ended_by cause;
    int status; /* Of the batch process, as waitpid gives it; -1 while that lives. */
    enum ended_by log[MOST_LOGGED];
    long logged;
};

enum manner {
    SAVES_AND_EXITS_0,
    SAVES_AND_EXITS_75,
    IGNORES_IT,
    DIES_OF_IT,
    MANNERS
};

/* What is really so of a run, whatever stint believes. */
struct truth {
    double work;
    double saved;
    long crashes_left;
    enum manner on_warning;
    enum manner on_term;
    long needs; /* A run, or 0. */
    long starts;
    long finishing_attempt;
    long finishers;
    bool finished;
    bool finished_untold; /* It had been neither warned nor stopped. */
    bool has_only_exit;   /* Its supervisor died, so its end is known only from runs_dir. */
    double done_at; /* When it finished with nothing to keep stint from recording that, or 0. */
    double loss;
    bool is_hopeless; /* A better run had completed before it started. */
    char point[40];
    char records[160];
    /* What commands have promised: */
    bool cancelled;
    bool held;
    bool has_ended;
    long gigabytes;
    bool may_need_help; /* Something has happened after which stint need not carry it on. */
    enum state shown;
};

/* What the user submits. */
struct scene {
    long limit;
    long nodes;
    long spare_nodes;
    long points;
    long workers;
    long slots;
    long worker_limit;
    long setup_seconds;
    long link_seconds; /* Of a script that submits itself again. */
    bool links_first;  /* It does so before its work, and not after. */
    bool on_cluster;
    bool resumable;
    bool has_time_min;
    bool has_two_stages;
    bool is_search;
};

struct abilities {
    long largest_array;
    long cpus; /* Of a node. */
    long most_jobs;
    bool refuses_requeue;
    bool waiting_pays;
    bool lacks_dependencies;
    bool lacks_warning; /* No grace time, and no TERM before KILL. */
    bool refuses_nodes; /* Only the login host may submit. */
    double node_timeout;
};

struct absence {
    int host;
    uint64_t name;
    uint64_t folder;
    double until;
};

struct world {
    uint64_t random;
    double now;
    long turns_this_instant;
    pid_t dying;
    pid_t bereaved;
    struct process processes[MOST_PROCESSES];
    struct host hosts[HOSTS];

    char home[100];
    double disk_away_until;
    double disk_full_until;
    double disk_slow_until;
    bool disk_is_stale;
    bool tears_next_write;
    struct absence absences[MOST_ABSENCES];
    size_t absence_count;

    double controller_away_until;
    struct abilities platform;
    struct sim_job jobs[MOST_JOBS];
    int job_count;

    struct scene scene;
    long run_count; /* As last shown. */
    struct truth runs[MOST_RUNS + 1];
    double troubled_until; /* 0 if there has been no fault. */
    bool kills_after_work;
    bool has_unrecorded_job; /* A successor is sent even on a full disk, and may start later. */
    bool has_lost_files;
    long steerings;
    long pauses;
    long guard_queries;
    long job_queries; /* All that jobs have asked about themselves. */

    char trace[TRACE_LINES][160];
    long trace_count;
    char failure[200];
};

extern struct world *world;
extern struct process *self_process;

/* kernel.c */
long draw(long bound);
bool chance(long percent);
void trace(const char *format, ...) PRINTF(1, 2);
void fail(const char *format, ...) PRINTF(1, 2) __attribute__((noreturn));
void kernel_boot(void);
/* Runs `work` in a new process on that host, which exits with what that returns. */
struct process *kernel_spawn(int host, int (*work)(long), long argument);
void kernel_signal(struct process *process, int number);
/* Others are woken only once a process has written to a pipe, or closed one. */
int kernel_note_file(int fd);
void kernel_note_use(int fd);
bool hosts_are_linked(int a, int b);
#define EACH_PROCESS(name)                                                                         \
    for (struct process *name = world->processes; (name) < world->processes + MOST_PROCESSES;      \
         (name)++)                                                                                 \
        if ((name)->pid)
#define EACH_JOB(name)                                                                             \
    for (struct sim_job *name = world->jobs; (name) < world->jobs + world->job_count; (name)++)
#define EACH_RUN(name)                                                                             \
    for (struct truth *name = world->runs + 1; (name) <= world->runs + MOST_RUNS; (name)++)

/* disk.c: returns when this host can reach the store. */
void disk_await(void);

/* machine.c */
/* The real `main`. `words` begin with the program's name. */
int stint(const char *const *words);
struct slots *machine_slots(long count, long nodes_of_a_run);

/* controller.c */
void controller_tick(void);
bool controller_answers(void);
int job_number(const struct sim_job *job);
struct sim_job *job_add(const char *const *command, const json_t *settings);
/* Sets the entry of each host in a list such as "n1,n3". */
void mark_hosts(const char *list, bool marked[HOSTS]);
void job_stop(struct sim_job *job, enum ended_by cause, bool requeue);
bool job_has_host(const struct sim_job *job, int host);
void job_cancel(struct sim_job *job);
void job_preempt(struct sim_job *job);
void job_suspend(struct sim_job *job, double seconds);

/* story.c: max_attempts is low, so that any run may use it up. */
bool has_few_attempts(void);

/* platforms.c: the launcher of a worker's processes on its nodes. */
#define LAUNCHER "launcher"
int launcher_main(const char *const *command);

/* program.c: an agent and its one rank, in one process. */
enum {
    FIRST_RUNG = 10 /* A step takes a second. */
};
/* `promised` is the run's truth when it was launched. */
int program_main(struct assignment *run, long node, const struct truth *promised, pid_t supervisor);
void check_programs(void);

/* commands.c: what the user types, each for kernel_spawn. */
int user_submits(long unused);
int user_looks(long unused);
int user_cancels(long run);
/* Run 0 stands for the whole submission. */
int user_resumes(long run);
int user_resumes_with_more_time(long unused);
int user_holds(long run);
int user_releases(long run);
int user_updates(long run);
int user_extends(long unused);
int user_collects(long all);

/* faults.c */
/* No run need carry on by itself any more. */
void excuse_all(const char *why);
/* For so long, a program's end may go unrecorded. */
void trouble_for(double seconds);
struct sim_job *some_running_job(void);
void break_for(double *until, const char *what, long seconds);
void lose_host(int number, double until);
void set_host_apart(int number, double until);
void purge_runs_dir(void);
void cause_fault(void);

/* story.c */
void story_run(void);

/* month.c: a long run, in place of a story, if the days are not 0. */
extern long month_days;
void month_run(void);

/* plants.c: bugs that the simulator must find. */
extern const char *const plant_names[];
extern int planted;
bool plant_may_show(void);
bool fence_is_planted_out(void);
