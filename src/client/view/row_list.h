/*
 * The rows of a listing, as short texts in named columns, outside memory. A row is a run, or
 * anything that has been described in JSON: a host's run, a group of runs or a submission.
 */
#pragma once

#include "base/error.h"
#include "client/view/comparison.h"

enum row_group {
    ROW_FIELDS,
    ROW_DIFFERS,
    ROW_PARAMS,
    ROW_METRICS,
    ROW_GROUP_COUNT
};

/* The key that a described row has for each group. */
extern const char *const row_group_keys[ROW_GROUP_COUNT];

/* The first columns. */
enum row_field {
    ROW_ID,
    ROW_NAME,
    ROW_STATE,
    ROW_JOB_ID,
    ROW_REASON,
    ROW_NOTE,
    ROW_TAGS,
    ROW_MINIMIZE, /* These three have a line for each name. */
    ROW_MAXIMIZE,
    ROW_MEAN_OVER,
    ROW_FIELD_COUNT
};

struct row_column {
    enum row_group group;
    char *name;
    char *first;
    size_t shared; /* The length of what all its texts start with. */
    size_t filled;
    bool has_others; /* Texts other than the first. */
};

struct row_source {
    const struct submission *sub; /* Or NULL, and then it is described. */
    union {
        long index;
        json_t *described;
    };
    size_t offset;
    size_t length;
    bool is_on_front; /* As ranking.h finds it. */
};

/* What is to be shown of the rows. Zeroed means the usual. */
struct table_style {
    struct strvec names; /* Of the columns; see row_value.h. */
    struct strvec asked; /* Those, and the names that sort or filter. */
    const char *at;      /* Such as "min:loss": a run has the metrics of its best step. */
    bool has_digits;
    int digits; /* After the point. */
};

/* Zeroed means empty. The submissions must outlive it. */
struct row_list {
    struct comparison *comparison; /* Or NULL. */
    const char *order;             /* The key that it will be sorted by, or NULL. */
    struct table_style style;      /* Borrowed. */
    bool is_of_means;
    struct strvec
        best_values; /* Such as min:loss: what judges some of the runs is shown for all. */

    struct row_source *sources; /* Their order is the caller's to change. */
    size_t count;
    struct row_column *columns;
    size_t column_count;
    struct row_source best; /* Of a search, as ranking.h finds it; else zeroed. */
    json_t *with_notes;     /* The first row that has `metric_notes`, described. */

    json_t *positions; /* In `columns`, by group and name. */
    json_t *means;     /* For scores.h. */
    size_t likely_column;
    struct spool *cells;
    struct strbuf record;
    struct spool_window window;
};

struct row_figures {
    long attempt; /* 0 before the first. */
    double elapsed;
    double deadline;
    double expected_start;
    bool stale;
    bool caveat;
    bool has_config; /* Or may have. */
};

struct row_cell {
    const char *text; /* NULL if the row has none. */
    bool is_number;   /* As JSON writes it. */
    size_t reading;
};

/* One row at a time. Set `list`, which must have all its rows by then. */
struct row {
    const struct row_list *list;
    const struct row_source *source;
    struct row_figures figures;
    struct row_cell *cells;
    size_t reading;
    struct spool_window window;
    json_t *config; /* Once it has been asked for. */
};

#define AUTO_ROW_LIST CLEANUP(row_list_free) struct row_list
#define AUTO_ROW CLEANUP(row_free) struct row

void row_list_add_run(struct row_list *list, const struct submission *sub, const struct run *run);
/* Adds each of an array. */
void row_list_add_described(struct row_list *list, const json_t *rows);
void row_list_free(struct row_list *list);

/* -1 if there is none. */
long row_list_find(const struct row_list *list, enum row_group group, const char *name);
void row_list_names(const struct row_list *list, enum row_group group, struct strvec *names);
bool row_list_varies(const struct row_list *list, size_t column);

void row_read(struct row *row, size_t position);
struct row_cell row_cell(const struct row *row, size_t column);
json_t *row_cell_value(struct row_cell cell);
bool row_is_best(const struct row *row);
/* As `ls --json` has it. */
json_t *row_describe(const struct row *row);
/* Only its fields and groups, and its `dir`, which is much quicker. */
json_t *row_sketch(const struct row *row);
/* The caller frees it. */
char *row_command(const struct row *row);
void row_free(struct row *row);

/* The metric in an order such as "min:loss" or "-max:accuracy"; NULL for another. */
const char *order_best_of(const char *order, bool *is_highest);
