/* The list of a snapshot's files. The hash of its text names the snapshot. */
#pragma once

#include <sys/types.h>

#include "base/hash.h"
#include "base/json.h"

enum item_kind {
    ITEM_FILE,
    ITEM_PROGRAM, /* A file that may be executed. */
    ITEM_SYMLINK, /* One of the project's own links. */
    ITEM_FOLDER,  /* One that is empty, or closed to others. "." is the project itself. */
    ITEM_LINKED,  /* Not stored: the run gets the original, as `sharing` says. */
};

enum sharing {
    SHARE_LINK,    /* A link. */
    SHARE_GRANTED, /* A link that the user asked for, or to a tool's own folder. */
    SHARE_COPY,
    SHARE_CLONE, /* Too large to copy: a clone where the file system has them, else a link. */
    SHARE_OWN,   /* A folder, as ignored.h lists it. */
};

struct item {
    enum item_kind kind;
    enum sharing sharing;
    char *path; /* That of a linked item may start with "../". */
    char *target;
    struct hash hash;
    long size;
    mode_t withheld; /* The permissions that a copy must not give. */
};

struct manifest {
    struct item *items;
    size_t count;
};

#define AUTO_MANIFEST CLEANUP(manifest_free) struct manifest

/* 077 if the group may not read it, 007 if others may not, or 0. */
mode_t mode_withheld(mode_t mode);
/* The same for a path below `top`, counting the folders on the way, and `top` itself. */
mode_t path_withheld(const char *top, const char *path);

void manifest_free(struct manifest *manifest);
struct item *manifest_add(struct manifest *manifest, enum item_kind kind, const char *path);
void manifest_add_like(struct manifest *manifest, const struct item *item, const char *path);
bool item_has_content(const struct item *item);
void manifest_sort(struct manifest *manifest);
/* Needs a sorted manifest. */
const struct item *manifest_find(const struct manifest *manifest, const char *path);
/* Would `path` exist in a run: as an item, as a folder of items, or below a link? */
bool manifest_provides(const struct manifest *manifest, const char *path);
void manifest_write(const struct manifest *manifest, struct strbuf *out);
/* False if a line is malformed or a stored path leads outside the project. */
bool manifest_parse(struct manifest *manifest, const char *text, size_t length);
