/* Reads one attempt's logs in the order in which they were written, and again as they grow. */
#pragma once

#include "store/log_writer.h"

enum {
    ALL_RANKS = -1
};

struct log_reader;
typedef void log_sink(long rank, enum log_stream stream, const char *data, size_t length,
                      void *context);

struct log_reader *log_reader_open(const char *records, long attempt, long nodes,
                                   long ranks_per_node, long only_rank);
/* Before the first drain: passes over all but so many lines of each rank. */
void log_reader_skip(struct log_reader *reader, long lines);
/* Hands `sink` everything that has been written since the last call. */
void log_reader_drain(struct log_reader *reader, log_sink *sink, void *context);
void log_reader_close(struct log_reader *reader);

/* Where the last so many lines of a log begin. */
off_t log_tail_start(int fd, long lines);
