/* The reader's place in each file, for a source that cannot be read as a stretch of bytes. */
#pragma once

#include "plugins/metrics/source.h"

struct cursor {
    long offset;
    const char *mark;
    long modified; /* In place of the mark: a time that changes when the file is written anew. */
};

struct cursor cursor_of(const struct metric_reader *reader, const struct metric_file *file);
/* One that is not kept in a call is forgotten. */
void cursor_keep(struct metric_reader *reader, const struct metric_file *file,
                 struct cursor cursor);
/* By the reader's limits, only a tail is to be read now. */
bool cursor_is_late(const struct metric_reader *reader);
void cursor_count_bytes(struct metric_reader *reader, size_t count);
