/* The files that a dataset means at this moment. Links in the source are followed. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "base/error.h"
#include "base/hash.h"
#include "plugins/data/set.h"

/*
 * One version of a file. A copy carries it as its size and its time of modification: the source's
 * seconds, and nanoseconds mixed from the rest of its times. So a copy needs no record beside it,
 * and an edit that restores the old time is still noticed.
 */
struct file_version {
    int64_t size;
    int64_t seconds;
    int64_t mix;
};

struct file_version version_of_source(const struct stat *info);
bool version_is_in_copy(const struct file_version *version, const struct stat *copy);

enum data_kind {
    DATA_FILE,
    DATA_FOLDER,
    DATA_ARCHIVE, /* A file that is unpacked in place of being copied. */
    DATA_OTHER,   /* A device, a broken link or a loop: only ever linked. */
    DATA_MISSING,
};

/* Small, since there may be millions. */
struct data_file {
    char *name; /* Below the listing's folder. */
    struct file_version version;
    uint32_t rank;
    uint8_t kind;
    uint8_t state; /* For the listing's user; 0 at first. */
    bool is_executable;
    bool is_required; /* Named outright, so its absence is an error. */
};

struct data_listing {
    char *folder; /* Without links in it. */
    int folder_fd;
    char *only_name;         /* Set if `from` is a file, which is then all there is. */
    struct data_file *files; /* By priority. */
    size_t count;
    long file_count; /* Not counting folders. */
    long bytes;
    struct hash version; /* Of every name and file, whatever their order. */
};

#define AUTO_LISTING CLEANUP(data_listing_free) struct data_listing

/* Fails, as the user's error, if a file is missing or there is none. */
int data_listing_read(struct data_listing *listing, const struct dataset *set, struct error *err);
void data_listing_free(struct data_listing *listing);
/* The same verdict, without walking a dataset that is a whole folder. */
int dataset_check(const struct dataset *set, struct error *err);
