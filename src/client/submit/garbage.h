/* Freeing space. Each function adds to `freed`; with `dry_run` it only counts. */
#pragma once

#include "client/submit/reliance.h"
#include "jobs/dispatch.h"

struct collection {
    bool dry_run;
    struct strvec *leaving; /* The ids of submissions whose files go too. This adds to them. */
    enum consent consent;
    bool forget;  /* Their history goes too. */
    double grace; /* Seconds for which something new is spared, as a submitter may need it. */
    long bytes;
    long things;
    struct mentions mentions;
    char *named_dir; /* The one that the latest tree was spared for. */
};

void collection_free(struct collection *freed);

/* Snapshots, files, environments, images and binaries that no submission refers to. */
int collect_unreferenced(struct scheduler_cache *answers, struct collection *freed,
                         struct error *err);
/*
 * The folders and logs of these runs, which must have ended. Their history stays, and so does a
 * run that holds another's `dir`. Those that go are added to `deleted`.
 */
int collect_runs(struct submission *sub, const struct ranges *runs, struct collection *freed,
                 struct ranges *deleted, struct error *err);
/* Takes out of `runs` those that others need. If they go whole, they need nothing themselves. */
int spare_needed(const struct submission *sub, struct ranges *runs, bool goes_whole,
                 struct collection *freed, struct error *err);
/*
 * The superseded checkpoints of these runs, which must have ended and be needed by none. `pattern`
 * may stand in for their `checkpoint`. The paths that go are added to `deleted`.
 */
int collect_checkpoints(const struct submission *sub, const struct ranges *runs,
                        const char *pattern, struct collection *freed, struct strvec *deleted,
                        struct error *err);
