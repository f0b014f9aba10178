/*
 * Filling a view. Each name in it is absent, a link to the source or a whole copy, and only ever
 * moves forward through those, by a rename. So any job may be killed at any point, and the next one
 * carries on from what it finds.
 */
#pragma once

#include <stdatomic.h>

#include "os/pool.h"
#include "plugins/data/cache.h"
#include "plugins/data/disk.h"
#include "plugins/data/listing.h"

enum fill_phase {
    FILL_LISTING,
    FILL_QUEUED, /* Behind another job that copies from the same source. */
    FILL_COPYING,
    FILL_UNPACKING,
};

/* Sizes are the source's, in bytes. Another process may read these while they change. */
struct fill_counts {
    _Atomic int phase;
    _Atomic long files;
    _Atomic long bytes;
    _Atomic long wanted; /* To be copied by this job. */
    _Atomic long moved;  /* Of those, with the files that are under way. */
    _Atomic long copied;
    _Atomic long from_peers; /* Part of `copied`. */
    _Atomic long reused;
};

typedef void fill_reporter(const char *text, void *context);

struct fill {
    const struct dataset *set;
    struct data_listing *listing;
    const struct cache_view *view;
    struct fill_counts *counts;
    fill_reporter *report; /* For the log. Any thread may call it. */
    void *context;

    int files_fd;
    struct work_folder work;
    int landing[POOL_MOST_WORKERS]; /* Each worker's folder in `work`; 0 until it needs one. */
    atomic_bool is_full;
    atomic_bool has_complained;
    _Atomic int link_errno;
};

/* Set the first group of fields, then call this. It makes the folders and sees what is there. */
int fill_open(struct fill *fill, struct error *err);
void fill_close(struct fill *fill);
/* Unpacks the archives and copies what fits. A file that cannot be copied is no failure. */
int fill_copy(struct fill *fill, const char *scratch, const struct assignment *run,
              struct error *err);
/* Links every name that is still absent. After that the view shows the whole dataset. */
int fill_link_rest(struct fill *fill, struct error *err);
