/* The score of benchmark trials, by MLPerf's rule. Each is {number, seconds, exit_code}. */
#pragma once

#include "base/json.h"

/*
 * {count, failed, mean, stdev, min, max, score}. The spread is that of the trials that passed. The
 * score drops the fastest and the slowest and averages the rest; one failed trial counts as the
 * slowest. It is null with fewer than three trials, or with two failures.
 */
json_t *trials_statistics(const json_t *trials);
/* Too many have failed for the result to stand. */
bool trials_are_void(const json_t *trials);

/* What `:::MLLOG` lines have said so far. Times are in milliseconds, and 0 means not seen. */
struct mllog {
    double run_start;
    double run_stop;
    bool aborted;
};

void mllog_take_line(struct mllog *log, const char *line);
