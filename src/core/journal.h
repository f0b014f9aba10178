/*
 * What people have done to a submission, in one total order: numbered entries, each of which
 * queues some runs, cancels some, or steers some that wait. An entry that queues is a round, and
 * may add its runs to the plan. Its submitter then adds a line before and after each call to the
 * scheduler, so an interruption at any point can be read back.
 */
#pragma once

#include "core/attempt.h"

enum batch_status {
    BATCH_SENDING,
    BATCH_SENT,
    BATCH_REFUSED
};

/* The site's settings that a job must know, so that it need not ask. */
struct site_habits {
    const char *mpi;         /* The type that the launcher uses unless it is told one. */
    bool binds_cpus;         /* Each task gets CPUs of its own. */
    bool signals_tasks_only; /* And not the processes below them. */
    bool has_grace;          /* Preemption may begin with a TERM that is only a notice. */
};

extern const struct field site_habit_fields[];

/* The runs of one call to a scheduler. An array numbers them by `elements`, or else from 0. */
struct batch {
    struct job job;
    const char *line; /* The call, for people. */
    const char *pool; /* If workers are to take its runs; see exec/worker/pool.h. */
    json_t *request;  /* The settings of such a worker's job. */
    double time;
    long kill_wait;
    struct site_habits site;
    bool array;
    struct ranges runs;
    struct ranges elements; /* In the order of the runs. */
    enum batch_status status;
    json_t *source;
};

struct entry {
    json_t *source; /* NULL if the entry is damaged. */
    double time;
    json_t *submitter;
    const char *program;
    json_t *overrides;
    json_t *seen;      /* By run: the attempts that it had by then. */
    json_t *adds;      /* What plan_grow takes. */
    json_t *variables; /* See client/submit/inputs.h. */
    long number;
    bool is_round;
    bool steers;   /* It holds, releases or overrides runs, and its `runs` are empty. */
    bool finished; /* Its submitter has no more to send. */
    struct ranges runs;
    struct ranges overridden; /* Those of the runs that its overrides are for. */
    struct ranges held;
    struct ranges released;
    struct batch *batches;
    size_t batch_count;
};

struct journal {
    struct entry *entries;
    size_t count;
};

/* Where one run stands in the journal. Its pointers last as long as the journal is unchanged. */
struct ticket {
    const struct entry *round; /* The latest that queued it, or NULL. */
    const struct batch *batch; /* The latest call in that round that carried it, or NULL. */
    long seen;                 /* The attempts that it had when that round began. */
    bool cancelled;            /* Since that round. */
};

void journal_free(struct journal *journal);
void journal_add_entry(struct journal *journal, const char *text, size_t length);

/* The line that opens an entry; the one that gives a batch its status, or for NULL ends it. */
void entry_write(const struct entry *entry, struct strbuf *line);
void batch_write(const struct batch *batch, struct strbuf *line);
/* Grows with each entry and each batch. */
long journal_edition(const struct journal *journal);
/* No submitter has more to add to an entry. */
bool journal_is_finished(const struct journal *journal);
struct ticket journal_ticket(const struct journal *journal, long index);
long journal_seen(const struct journal *journal, long round, long index);
bool journal_cancels(const struct journal *journal, long after_round, long index);
/* Whether the run is not to start for now. A round ends a hold, unless it has it as `held`. */
bool journal_holds(const struct journal *journal, long index);
/* Lays on `settings` what `resume` has changed up to `round`, and `update` until the run's next. */
void journal_apply_overrides(const struct journal *journal, long round, long index,
                             json_t *settings);

/* A run's element in the batch's array; -1 if that is no array. */
long batch_element(const struct batch *batch, long index);
/* "123" or "123_4" for a run of the batch, given the id of the whole. The caller frees it. */
char *batch_job_id(const struct batch *batch, const char *whole, long index);
