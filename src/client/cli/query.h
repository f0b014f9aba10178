/* Which submissions and runs a command is asked for, and in what order and form. */
#pragma once

#include "base/regex.h"
#include "client/cli/target.h"
#include "client/view/digest.h"
#include "client/view/row_list.h"

enum output {
    OUTPUT_TABLE,
    OUTPUT_JSON,
    OUTPUT_CSV
};

struct query {
    bool any_state;
    bool states[STATE_COUNT];
    struct regex *pattern; /* Or NULL. */
    struct strvec tags;    /* All of them. */
    double since;
    double before;    /* Or 0. */
    char *project;    /* A path, a name or NULL. */
    bool by_label;    /* By tag, time or project, which without an id choose the submissions. */
    bool is_narrowed; /* By anything. */
    bool whole_history;
    const char *sort;
    struct strvec mean_over;
    enum output output;
};

#define AUTO_QUERY CLEANUP(query_free) struct query
#define OPTION_METRICS                                                                             \
    OPTION("metrics", 0, "NAME=PATTERN...", "Read the logs again, for this metric too.")
#define OPTIONS_TO_FILTER                                                                          \
    OPTION("state", 0, "STATES", "Only these states, with commas between."),                       \
        OPTION("tag", 0, "TAG,...", "Only what has all of these tags."),                           \
        OPTION("since", 0, "WHEN", "Only what was submitted since then: 12h, 7d, 2w or a date."),  \
        OPTION("before", 0, "WHEN", "Only what was submitted before then."),                       \
        OPTION("project", 0, "DIR|NAME", "Only what was submitted from this project; . is here.")

/* 30min, 12h, 7d, 2w or 6mo, in seconds. A month is 30 days. */
bool age_parse(const char *text, long *seconds);
int age_refuse_ambiguous(const char *option, const char *text, struct error *err);

int query_read(struct query *query, const struct arguments *args, struct error *err);
void query_free(struct query *query);

bool query_takes_text(const struct query *query, const char *text);
bool query_takes_run(const struct query *query, const struct submission *sub,
                     const struct run *run);
/* By everything but the pattern. */
bool query_takes_digest(const struct query *query, const struct digest *digest);

/* Those of the target's runs that it takes. */
struct ranges query_choose_runs(const struct query *query, const struct target *target);
void query_add_runs(const struct query *query, const struct target *target, struct row_list *rows);
/* Replaces runs by their means, if those were asked for, and sorts them. */
int query_arrange(const struct query *query, struct row_list *rows, struct error *err);
