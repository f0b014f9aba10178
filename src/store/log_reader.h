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
/* Hands `sink` everything that has been written since the last call. */
void log_reader_drain(struct log_reader *reader, log_sink *sink, void *context);
void log_reader_close(struct log_reader *reader);
