/*
 * Bytes that are put away and read back by their place, in bounded memory. The first megabyte is
 * simply kept; more goes to a temporary file that has no name, if there is room for one.
 */
#pragma once

#include <sys/types.h>

#include "base/strbuf.h"

struct spool;

/* It lasts as long as its spool. */
struct spooled {
    const struct spool *spool;
    size_t offset;
    size_t length;
};

/* One reader's buffer, which reads ahead while the pieces come in order. Zeroed means empty. */
struct spool_window {
    size_t spool; /* By its serial number, since it may outlast that. */
    size_t offset;
    struct strbuf bytes;
};

#define AUTO_SPOOL CLEANUP(spool_free) struct spool
#define AUTO_WINDOW CLEANUP(spool_window_free) struct spool_window

/* What a file has now, even if it is then replaced. NULL if it cannot be read. Add nothing to it.
 */
struct spool *spool_of_file(const char *path);
/* Makes *spool if that is NULL. */
struct spooled spool_add(struct spool **spool, const void *data, size_t length);
void spool_free(struct spool **spool);
/* 0 for NULL. */
size_t spool_size(const struct spool *spool);

/* The piece's bytes, until the window or the spool is used again. NULL if the disk fails. */
const char *spool_read(struct spooled piece, struct spool_window *window);
/* Moves `line` on to the next one, with its newline, and gives its bytes. NULL after the last. */
const char *spool_next_line(struct spooled *line, struct spool_window *window);
/* This thread's own, for a reader that is done with the bytes before anything else reads. */
struct spool_window *spool_window_at_hand(void);
void spool_window_free(struct spool_window *window);
