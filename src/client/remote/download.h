/*
 * Writing fetched files. Their names are another machine's word, so none may lead out of the
 * folder.
 */
#pragma once

#include "base/error.h"
#include "client/remote/results.h"

struct download {
    const char *to;
    struct error *err;
    long files; /* Finished. */
    long bytes; /* Received. */
    struct strvec changed;
    /* Of the stream. */
    json_t *names; /* Of the files that are in place, by inode. */
    struct strbuf unread;
    json_t *head;
    struct result file;
    int folder;
    int part;
};

#define AUTO_DOWNLOAD CLEANUP(download_free) struct download

void download_free(struct download *download);
/* Begins a stream, and gives what of `list` it must bring, by the hash of each name. Or NULL. */
json_t *download_plan(struct download *download, const json_t *list);
/* A stream_sink for a download. A file has its name only once it is whole. */
bool download_take(const struct strbuf *bytes, void *context);
