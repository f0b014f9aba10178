/* Which submissions and runs a command is asked for, and in what order and form. */
#pragma once

#include "base/regex.h"
#include "client/cli/target.h"
#include "client/view/conditions.h"
#include "client/view/digest.h"

enum output {
    OUTPUT_TABLE,
    OUTPUT_JSON,
    OUTPUT_CSV,
    OUTPUT_MARKDOWN,
    OUTPUT_LATEX
};

struct query {
    bool any_state;
    bool states[STATE_COUNT];
    struct regex *pattern;    /* Or NULL. */
    struct strvec tags;       /* All of them. */
    struct conditions *where; /* Or NULL. It keeps track of what it has seen. */
    double since;
    double before;    /* Or 0. */
    char *project;    /* A path, a name or NULL. */
    bool by_label;    /* By tag, value, time or project, which without an id choose submissions. */
    bool is_narrowed; /* By anything. */
    bool needs_runs; /* It asks what only runs have, so their submissions are not what is listed. */
    bool whole_history;
    const char *sort;
    struct strvec mean_over;
    struct table_style style;
    enum output output;
};

#define AUTO_QUERY CLEANUP(query_free) struct query
#define OPTION_METRICS                                                                             \
    OPTION("metrics", 0, "NAME=PATTERN...", "Read the logs again, for this metric too.")
#define OPTIONS_TO_FILTER                                                                          \
    OPTION("state", 0, "STATES", "Only these states, with commas between."),                       \
        OPTION("tag", 0, "TAG,...", "Only what has all of these tags."),                           \
        OPTION("where", 0, "CONDITION,...",                                                        \
               "Only runs with such values, as in 'lr<1e-3,optimizer=adam'."),                     \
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
/* By --where alone, for a run as `ls --json` has it. */
bool query_takes_described(const struct query *query, json_t *run);
/* Once the runs have been chosen: refuses a condition that none of them could have met. */
int query_check_conditions(const struct query *query, struct error *err);
/* By everything but the pattern and --where. */
bool query_takes_digest(const struct query *query, const struct digest *digest);

/* Those of the target's runs that it takes. */
struct ranges query_choose_runs(const struct query *query, const struct target *target);
void query_add_runs(const struct query *query, const struct target *target, struct row_list *rows);
/* Before they are arranged: refuses what cannot be done with these runs, and notes what is missing.
 */
int query_check_runs(const struct query *query, const struct row_list *rows, struct error *err);
/* The names that a host must be asked for, as --columns takes them; NULL if there are none. */
char *query_costly_names(const struct query *query);
/* Replaces runs by their means, if those were asked for, and sorts them. */
int query_arrange(const struct query *query, struct row_list *rows, struct error *err);
