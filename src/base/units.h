/* Lengths of time and amounts of memory, as people and schedulers write them. */
#pragma once

#include <stdbool.h>

/* D-H:M:S and its parts (a bare number is minutes), and 90s, 5m, 1.5h, 1d12h. No limit gives 0. */
bool duration_parse(const char *text, long *seconds);
/* The two largest units, such as 1d12h or 45s. The caller frees it. */
char *duration_format(double seconds);

/* A number with K, M, G or T and an optional B or iB. A bare number is megabytes. */
bool size_parse(const char *text, long *bytes);
char *size_format(long bytes);
