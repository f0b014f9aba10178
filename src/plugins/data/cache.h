/*
 * Which datasets a node has, and for how long.
 *
 *   ROOT                    Locked for a moment, to add or remove a view.
 *     data/BOOT-SOURCE      One source folder. Locked by the one job that is copying from it.
 *       VERSION             A view: one selection of files as they were at one time. Every job
 *                           that uses it holds a shared lock.
 *         files/            What the program sees.
 *         holds/RUN-NAME    See hold.h.
 *         keep              Present after `keep: true`. It holds a hash of the selection.
 *
 * Jobs that want the same files share a view. A changed source makes a new one, which takes the
 * unchanged files from the others by hard links, so no view ever changes its content.
 *
 * Copies are not synced, so they are not trusted after a reboot: hence the boot's id in the name.
 */
#pragma once

#include "base/hash.h"
#include "store/assignment.h"

/* Names the file of a worker's lease. What its runs stage stays while that does, if there is room.
 */
#define WORKER_LEASE_VARIABLE "STINT_WORKER_LEASE"

struct cache_view {
    const char *root;
    char *source_folder;
    char *folder;
    char *files;
    char *hold_name;
    int lock;
    bool is_new;
};

#define AUTO_VIEW CLEANUP(cache_view_close) struct cache_view

struct view_request {
    const struct assignment *run;
    long attempt;
    const char *name; /* Of the dataset. */
    const char *source;
    struct hash version;
    const char *keep_as; /* The selection, if the view is to be kept. */
};

int cache_view_open(struct cache_view *view, const char *root, const struct view_request *request,
                    struct error *err);
void cache_view_close(struct cache_view *view);
/* Lets go of the older views that this one replaces, for this run and for its `keep`. */
void cache_view_supersede(const struct cache_view *view);
/* Marks a view as used just now, which starts its holds' time again. */
void cache_view_touch(const char *folder);
/* Adds the folder of each view of `source`. */
void cache_list_views(const char *root, const char *source, struct strvec *folders);

/* Removes what no job uses, no run holds and nobody keeps. `ended` is a hold_owner, or NULL. */
void cache_sweep(const char *root, const char *ended);
/* Removes views that are only kept, least recently used first, until there is room or none. */
void cache_make_room(const char *root, long bytes);
