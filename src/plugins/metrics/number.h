/* The values of metrics: as programs print them, and as JSON. */
#pragma once

#include "base/decimal.h"
#include "base/json.h"

/* The number that is the whole text, also as 12% or tensor(0.41). */
bool number_in_text(const char *text, double *value);
/*
 * The number that a program means by this text: also in tensor(0.41), '0.5', 1,234.5, 1.2k and
 * 12ms. False for what only starts like one, such as 0,5, 00:12, 1h30m, [1, 2] or "info".
 */
bool number_in_words(const char *text, double *value);

/* NaN and the infinities become the strings "NaN", "Infinity" and "-Infinity". */
json_t *metric_number(double value);
/* The other way, with null as NaN. False for anything else. */
bool metric_as_number(const json_t *value, double *number);
