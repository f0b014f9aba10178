/* Which runs `ls` is asked for, and in what order and form. */
#pragma once

#include "base/regex.h"
#include "cli/target.h"
#include "store/results.h"

enum output {
    OUTPUT_TABLE,
    OUTPUT_JSON,
    OUTPUT_CSV
};

struct query {
    bool any_state;
    bool states[STATE_COUNT];
    struct regex *pattern; /* Or NULL. */
    bool whole_history;
    const char *sort;
    struct strvec mean_over;
    enum output output;
};

#define AUTO_QUERY CLEANUP(query_free) struct query

int query_read(struct query *query, const struct arguments *args, struct error *err);
void query_free(struct query *query);

bool query_takes_text(const struct query *query, const char *text);
bool query_takes_run(const struct query *query, const struct submission *sub,
                     const struct run *run);
bool query_takes_tally(const struct query *query, const struct tally *tally);

/* Adds the descriptions of those of the target's runs that it takes. */
void query_add_runs(const struct query *query, const struct target *target, json_t *rows);
/* Replaces described runs by their means, if those were asked for, and sorts them. */
int query_arrange(const struct query *query, json_t *rows, struct error *err);
