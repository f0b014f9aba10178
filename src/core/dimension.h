/*
 * One thing that a search draws: a distribution or a list. Its value is a number: the value itself,
 * or its position in the list. Pure.
 */
#pragma once

#include "base/json.h"

enum scale {
    SCALE_LINEAR,
    SCALE_LOG,
    SCALE_NORMAL,
    SCALE_LOG_NORMAL,
    SCALE_BETA,
    SCALE_CHOICE, /* Its values have no order. */
};

struct dimension {
    const char *name;
    enum scale scale;
    double shape[2]; /* Of what is drawn before it is rounded: its ends, or mean and deviation. */
    double low;      /* Both are included. */
    double high;
    double step;     /* 0 for a real number. */
    json_t *list;    /* Items as in sweep.h; NULL for a distribution of numbers. */
    double *weights; /* By position, adding up to 1; NULL for equal ones. */
    bool *in_case;   /* By case of its space; NULL if every run has it. */
};

bool is_distribution(const char *text);
/* From a distribution, or several items. Gives what is wrong with them, or NULL. */
const char *dimension_read(struct dimension *dimension, const json_t *items);
void dimension_free(struct dimension *dimension);

/* How many values it has; infinity for a real number. */
double dimension_count(const struct dimension *dimension);
bool dimension_has(const struct dimension *dimension, double value);
/* Between 0 and 1 for its own values, where equal lengths are equally likely. */
double dimension_to_unit(const struct dimension *dimension, double value);
/* It is rounded to what the program is told. */
double dimension_from_unit(const struct dimension *dimension, double unit);
/* The next higher value of one that has a step. */
double dimension_after(const struct dimension *dimension, double value);
/* The caller frees it. */
char *dimension_format(const struct dimension *dimension, double value);
/* It may be out of range: -1 for a choice that is not listed. NaN if it should be a number. */
double dimension_parse(const struct dimension *dimension, const char *text);
