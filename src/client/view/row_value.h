/*
 * What a name means in a row of runs or of means, for --columns, --where and --sort.
 *
 * It is a parameter, else a number in the config, else a metric (or min:METRIC, max:METRIC), else
 * any value of the config, a setting that differs, or a field such as state, time or size. So `lr`
 * is the rate that was set, though it is logged too, and `loss` is the metric, though the config
 * names a loss. "params.", "config.", "metrics.", "differs." or "run." in front leaves no choice.
 */
#pragma once

#include "client/view/row_list.h"

enum value_kind {
    VALUE_AS_TYPED,
    VALUE_A_NUMBER,
    VALUE_IN_BYTES,
    VALUE_IN_SECONDS
};

enum value_origin {
    OF_PARAMS,
    OF_CONFIG,
    OF_METRICS,
    OF_DIFFERS,
    OF_FIELDS,
    ORIGIN_COUNT
};

struct row_value {
    char *text; /* NULL if the row has none. A number is as JSON writes it. */
    enum value_kind kind;
    enum value_origin origin;
    const char *key;      /* The name, less its prefix. */
    const json_t *spread; /* Of a mean. */
};

#define AUTO_ROW_VALUE CLEANUP(row_value_free) struct row_value

struct row_value row_value(struct row *row, const char *name);
struct row_value row_value_from(struct row *row, enum value_origin origin, const char *key);
/* A list stands for its length. */
struct row_value row_value_of_json(const json_t *value);
void row_value_free(struct row_value *value);
/* Borrowed until the next row is read. It may be NULL. */
const json_t *row_config(struct row *row);

/* Such a name is known even if no row has a value for it. */
bool name_is_field(const struct row_list *list, const char *name);
/* Is it left out of a run's description unless it is asked for, since it costs much to find? */
bool name_is_costly(const char *name);
/* As `ls --json` has the row, with the costly values that its list was asked for. */
json_t *row_describe_as_asked(struct row *row);
/* Adds every name that the row has a value for, as keys. */
void row_collect_names(struct row *row, json_t *names);
/* Refuses a name that no row has. `option` is where it was given. */
int refuse_name(const char *option, const char *name, const json_t *names, struct error *err);
int row_list_check_names(const struct row_list *list, const char *option,
                         const struct strvec *names, struct error *err);
