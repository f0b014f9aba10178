/* What all parts of a supervisor share: the run, its timetable, and word of being stopped. */
#pragma once

#include "jobs/allocation.h"
#include "os/publish.h"

enum {
    ASK_TIMEOUT = 10,
    HURRIED_TIMEOUT = 3
};

/* Times are on the steady clock, and INFINITY means never. */
struct timetable {
    double warn_at;
    double deadline;
    long unix_deadline; /* For others; 0 if there is none. */
    bool is_enforced;   /* By us, and not left to the scheduler. */
    bool is_the_jobs;   /* The deadline is the job's, and not the run's own limit. */
    double grace;       /* Between TERM and KILL at the deadline. */
};

struct reserve {
    bool is_possible;
    bool is_early; /* It is yet to be queued, as soon as an attempt has been claimed. */
    char *job_id;
    char *token;
};

struct supervisor {
    struct assignment *run;
    struct policy policy;
    struct journal *journal;
    size_t entries_taken; /* Of that, into the run's settings. */
    struct attempts attempts;
    char *checkpoint; /* From which the current one continues, or NULL. */
    const struct allocation *allocation;
    const struct allocation *job;     /* Around the run: its own or its worker's; NULL for none. */
    const struct platform *scheduler; /* That job's, if it is the run's own to end or requeue. */
    int signals;
    struct timetable times;
    double limit_ends;    /* In Unix seconds, unless it has no limit or its own job keeps that. */
    double began;         /* On the steady clock. */
    double terminated_at; /* When TERM came; 0 if it has not. */
    bool was_continued;   /* CONT has come. */
    struct notice notice; /* The latest answer. */
    double asked_at;
    bool folder_deleted;
    struct placement *placement;
    const char *outgrown; /* The setting that growth.h has raised beyond this job's, or NULL. */
    struct reserve reserve;
};

/* Sets the timetable for an attempt that starts now with the whole time limit before it. */
void supervisor_start_clock(struct supervisor *self);
/* Takes in what the scheduler has said, and moves the timetable with the job's end. */
void supervisor_learn(struct supervisor *self, struct notice notice);
/* Blocks for up to ASK_TIMEOUT, and learns nothing. */
struct notice supervisor_ask(const struct supervisor *self);

bool supervisor_has_spares(const struct supervisor *self);

/* Notes TERM and its like. True if `number` was one of them. */
bool supervisor_note_signal(struct supervisor *self, int number);
/* Sleeps, unless TERM comes first. */
void supervisor_pause(struct supervisor *self, double seconds);
/* Has `stint cancel` been run? It reads the journal only if that has grown. */
bool supervisor_is_cancelled(struct supervisor *self);
/* On this machine, after TERM: how much longer the program may take to save. A cancel gives none.
 */
double supervisor_time_to_save(struct supervisor *self);
/* Has a later attempt been claimed, by another job? */
bool supervisor_is_replaced(const struct supervisor *self);
/* Why this start of the job was ended, by its log. */
enum ended_by supervisor_logged_cause(const struct supervisor *self);
/* The same, with a question to the scheduler. ENDED_NOT_YET if it goes on, or nobody says. */
enum ended_by supervisor_interruption(struct supervisor *self);

/* That of its records. Those of a brief run on which nothing hangs are left to its worker. */
enum durability supervisor_durability(const struct supervisor *self);
/* Adds an event to the current attempt. A full disk is given some time to clear. */
void supervisor_record(struct supervisor *self, const struct attempt_facts *event);
