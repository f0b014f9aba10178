/*
 * A run's folder through its life. Between two attempts it stays as the program left it. At the
 * end, what the program did not make, change or link to is cleared out, and a resume brings that
 * back.
 */
#pragma once

#include <time.h>

#include "snapshot/shared_code.h"
#include "store/records.h"

/* Zeroed to begin with. It serves the runs of one plan. */
struct run_folders {
    struct manifest code;
    struct manifest git;
    bool loaded;
    struct shared_code shared;
    struct timespec prepared; /* By the file server's clock. */
};

#define AUTO_RUN_FOLDERS CLEANUP(run_folders_free) struct run_folders

void run_folders_free(struct run_folders *folders);

/* Before each attempt. */
int run_folder_prepare(struct run_folders *folders, const struct assignment *run,
                       struct error *err);
/* After others have added to the folder: a real folder may stand where a dataset's link was. */
int run_folder_fill_gaps(struct run_folders *folders, const struct assignment *run,
                         struct error *err);
/*
 * After each attempt, and before its end is recorded. Tells of the user's files that changed
 * behind a link and, if `failed_rank` is not -1, of inputs that this rank missed. Each sentence
 * goes to the log, and to `notices` for the record.
 */
void run_folder_check(const struct run_folders *folders, const struct assignment *run, long attempt,
                      long failed_rank, struct strvec *notices);
/* When run `index` has ended, and no other needs it. */
void run_folder_clear(struct run_folders *folders, const struct store *store,
                      const struct plan *plan, long index);
/* Undoes that, for a run that a new one is going to read. */
int run_folder_refill(struct run_folders *folders, const struct store *store,
                      const struct plan *plan, long index, struct error *err);
