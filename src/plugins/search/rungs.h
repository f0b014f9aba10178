/* Reads a run's objective as it goes, and has the study judge it once at each rung. */
#pragma once

#include "plugins/metrics/run.h"
#include "plugins/search/study.h"

struct progress_report {
    double step;
    bool lacks_axis; /* The one that `early_stop` names has never been reported. */
    bool has_news;
    bool fell_behind; /* In this call. */
};

/*
 * Goes on from where the call before stopped. The study is read only once a rung may be new. Unless
 * `may_stop`, the values are only kept for comparing others.
 */
struct progress_report rungs_read_on(struct study *study, const struct assignment *run,
                                     const struct attempts *attempts, bool may_stop, bool is_last);
