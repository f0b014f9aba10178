#include "os/clock.h"

#include <math.h>
#include <poll.h>

#include "base/memory.h"

static double read_clock(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double clock_now(void)
{
    return floor(read_clock(CLOCK_REALTIME) * 1000) / 1000;
}

double clock_steady(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

double clock_cpu(void)
{
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

struct timespec clock_span(double seconds)
{
    long microseconds = seconds <= 0 ? 0 : (long)(MIN(seconds, 86400) * 1e6) + 1;

    return (struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000};
}

void clock_sleep(double seconds)
{
    struct timespec wait = clock_span(seconds);

    ppoll(NULL, 0, &wait, NULL);
}

char *clock_format(double unix_seconds)
{
    time_t when = unix_seconds > 0 && unix_seconds < 1e11 ? (time_t)unix_seconds : 0;
    struct tm local = {0};

    localtime_r(&when, &local);
    return xformat("%d-%02d-%02d %02d:%02d:%02d", local.tm_year + 1900, local.tm_mon + 1,
                   local.tm_mday, local.tm_hour, local.tm_min, local.tm_sec);
}
