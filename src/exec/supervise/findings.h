/* What the agents of one attempt have reported. Times are on the steady clock. */
#pragma once

#include "core/settings.h"
#include "core/verdict.h"
#include "protocol/message.h"

struct rank_failure {
    struct rank_exit exit; /* Its rank is -1 if none has failed. */
    long node;
    double began;
};

struct findings {
    struct shape shape;
    struct attempt_end end;
    struct rank_failure failure; /* The one to blame. */
    char *problem;               /* What went wrong outside the ranks. */
    long problem_node;
    const char *loss; /* What became of its supervisor, where no node is to blame. */
    json_t *blocked;  /* At a stall: [{rank, on}]. */
    struct strvec notices;
    struct strvec bad_hosts;
    json_t *host_faults;  /* The cause for each of them, by name. */
    char **faults;        /* By node: what it has found wrong with itself, or NULL. */
    char *own_successor;  /* The job that an existing script has submitted itself as. */
    char *link_token;     /* That job's, if it is ours. */
    enum mpi_library mpi; /* That a node has seen `mpi_program` to use. */
    char *mpi_program;
    char *master;
    long port;
    char *summary; /* Of the trials, in place of the last one's exit. */
    char *remark;  /* Of the rank to blame, or else the first that had one. */
    bool *ready;   /* By node. */
    bool *done;
    double last_exit_at;
    double began_at;    /* Its set-up; Unix seconds, as is the next. */
    double training_at; /* 0 until the program has started. */
    double lease_wait;
    long meet_count;
    long ready_count;
    long done_count;
    double finished_at; /* Of the last of those, by its clock. INFINITY if one was disturbed. */
    long exit_count;
    long memory_kills_before; /* The attempt began. */
    bool agent_was_killed;
    bool was_kept_back; /* A node was unfit, so the program never had its chance. */
    bool any_word;      /* From an agent. */
    bool any_heartbeat;
    bool launch_failed;
    bool lingers;
    int outside_signal; /* It reached the ranks, and not from us. */
    bool stop_file_appeared;
    long outside_terms; /* Agents that TERM has reached, and not from us. */
    json_t *nodes;      /* What each node has added to the record. */
    long session;       /* Of the process that is a batch script. */
};

#define AUTO_FINDINGS CLEANUP(findings_free) struct findings

struct findings findings_new(struct shape shape);
void findings_free(struct findings *found);
void findings_take(struct findings *found, const struct message *message, double now);
/* Keeps the first problem only. */
void findings_add_problem(struct findings *found, int exit_code, const char *problem);

/* Forgets the exits of the step before. */
void findings_begin_step(struct findings *found);
bool findings_all_ranks_ended(const struct findings *found);
/* They have been told to save and leave, so one that leaves is no reason to stop the others. */
bool findings_ranks_are_leaving(const struct findings *found);
/* The rank that failed first, unless it was told to stop; or -1. */
long findings_culprit(const struct findings *found);
