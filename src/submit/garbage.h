/* Freeing space. Each function adds to `freed`; with `dry_run` it only counts. */
#pragma once

#include "backend/backend.h"
#include "submit/reliance.h"

struct collection {
    bool dry_run;
    struct strvec *leaving; /* The ids of submissions whose files go too. This adds to them. */
    bool force;             /* Also runs that a later submission has taken over. */
    double grace; /* Seconds for which something new is spared, as a submitter may need it. */
    long bytes;
    long things;
    struct mentions mentions;
};

void collection_free(struct collection *freed);

/* Snapshots, files, environments, images and binaries that no submission refers to. */
int collect_unreferenced(struct scheduler_cache *answers, struct collection *freed,
                         struct error *err);
/* The folders and logs of these runs, which must have ended. Their history stays. */
int collect_runs(struct submission *sub, const struct ranges *runs, struct collection *freed,
                 struct error *err);
