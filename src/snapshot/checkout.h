/* A snapshot as files in a folder. */
#pragma once

#include <sys/stat.h>

#include "snapshot/manifest.h"
#include "snapshot/shared_code.h"

struct checkout {
    const struct store *store;
    const struct manifest *manifest;
    const char *project; /* Where the originals of linked items are. */
    const char *folder;
    /*
     * Every file is given this time, by which one that the program has written is told from ours.
     */
    time_t stamp;
    bool is_unused; /* No program has worked there, so files are written without a look or a rename.
                     */
    /* Not NULL if files there may be links to those of other runs. */
    const struct shared_code *shared;
    /* Sorted: the files and folders that were there before the run, and so are not ours. */
    struct strvec found;
};

/* Makes the folder if need be, and takes these permissions from it. */
int checkout_make_folder(const char *path, mode_t withheld, struct error *err);
/* The stored files alone, for a person or a build. What is there already is left. */
int checkout_restore(const struct store *store, const struct manifest *manifest,
                     const char *project, const char *folder, struct error *err);

/* Writes what is missing, except the sorted paths in `dropped`. */
int checkout_fill(const struct checkout *checkout, const struct strvec *dropped, struct error *err);
/*
 * For a folder in which others have worked, so that the checkout's own files can go there. What a
 * checkout stamped `earlier` made is removed, a file that differs gets `suffix`, and what stays is
 * added to `found`.
 */
int checkout_make_room(const struct checkout *checkout, time_t earlier, const char *suffix,
                       struct strvec *found, struct error *err);
/* For a folder that was filled before: writes only the files that a power cut has emptied. */
int checkout_mend(const struct checkout *checkout, struct error *err);
/* Adds the files that were written to although this run shares them with others. */
void checkout_find_forced(const struct checkout *checkout, struct strvec *changed);
/* Has the file the content of this item? */
bool checkout_has_content(const struct item *item, const char *path, const struct stat *info);
/* Makes a file or link that the checkout wrote count as the program's own. */
void checkout_hand_over(time_t stamp, const char *path, const struct stat *info);
/* Is this a file or link as a checkout with this stamp made it? */
bool checkout_made(time_t stamp, const struct stat *info);
/*
 * Removes what is still as it was written, so that what the program made or changed stays. Adds to
 * `dropped` what the program has deleted or emptied.
 */
void checkout_clear(const struct checkout *checkout, struct strvec *dropped);
