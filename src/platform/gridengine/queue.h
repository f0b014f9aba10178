/* The user's jobs: what has become of them, and holding and ending them. An id is 7 or 7.3. */
#pragma once

#include "jobs/dispatch.h"

#define TOKEN_CONTEXT "stint"

struct queue_row {
    long job;
    struct ranges tasks; /* Empty unless it is an array. */
    char *state;         /* qstat's letters. */
    double started;
    long time_limit; /* As it was asked for. */
};

struct queue {
    struct queue_row *rows;
    size_t count;
    char *failure; /* Why qstat gave no answer. */
};

struct queue *queue_read(double timeout);
void queue_free(void *memory);
const struct queue_row *queue_find(const struct queue *queue, const char *job_id);
bool queue_row_waits(const struct queue_row *row);

void queue_query(struct scheduler_cache *answers, const struct job_ref *refs,
                 struct job_status *statuses, size_t count);
int queue_hold(struct scheduler_cache *answers, const struct job_ref *refs, size_t count, bool held,
               struct error *err);
int queue_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                 bool whole, struct error *err);
