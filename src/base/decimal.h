/* Doubles as text, exactly as the C library has them, but quickly for the usual decimals. */
#pragma once

#include "base/strbuf.h"

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* As strtod. */
double number_read(const char *text, char **end);
/* As "%.15g", or with the one or two more digits that it needs to read back the same. */
void number_write(struct strbuf *out, double value);
