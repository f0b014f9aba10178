#pragma once

#include <time.h>

/* Unix seconds, to the millisecond. For records and for deadlines that others share. */
double clock_now(void);
/* Seconds that never jump. For timeouts. */
double clock_steady(void);
/* The CPU seconds that this process has used. */
double clock_cpu(void);
void clock_sleep(double seconds);
/* A wait as ppoll() wants it: rounded up, never negative. */
struct timespec clock_span(double seconds);
/* "2025-03-01 14:05:09" in local time. The caller frees it. */
char *clock_format(double unix_seconds);
