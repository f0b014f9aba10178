/*
 * Writing that is safe on NFS and Lustre: no locks, and a reader sees all of a file or none of it.
 * A failure leaves the old file as it was.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/strbuf.h"

enum durability {
    DURABLE,       /* The file and its name survive a power cut. */
    DURABLE_BYTES, /* The caller syncs the folder, once for many files. */
    DISPOSABLE,    /* It can be made again, or the caller syncs the whole disk. */
};

/* Random hexadecimal digits, unique across hosts. The caller frees them. */
char *unique_token(size_t length);
/* A fresh name beside `path`. */
char *temporary_name(const char *path);
bool is_temporary_name(const char *name);

int file_publish(const char *path, const struct strbuf *content, mode_t mode,
                 enum durability durability, struct error *err);
/* The same for content that is too large to hold. `writer` returns -1, with errno set, or 0. */
typedef int file_writer(int fd, const void *context);
int file_publish_by(const char *path, file_writer *writer, const void *context, mode_t mode,
                    enum durability durability, struct error *err);
/* rename(), believing the disk over the report: NFS can say no after it has succeeded. */
int file_move(const char *from, const char *to, struct error *err);
/* Creates `path` unless it exists. Of all who try, exactly one gets 1 and the others 0. */
int file_claim(const char *path, const struct strbuf *content, struct error *err);
int file_claim_as(const char *path, const struct strbuf *content, enum durability durability,
                  struct error *err);
/* Adds whole lines to a file that only this process writes. */
int file_append(const char *path, const struct strbuf *lines, enum durability durability,
                struct error *err);

/* From now on, each publication and claim of this process fails as on a read-only disk. */
void publishing_forbid(void);
