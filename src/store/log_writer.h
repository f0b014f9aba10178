/*
 * One node's logs for one attempt. Each rank has a plain text file with both of its streams, in the
 * order in which they came. The node's marks file says which stretch is which stream and when it
 * began; a lone rank that prints only to standard output needs none.
 */
#pragma once

#include <sys/types.h>

#include "base/memory.h"

enum log_stream {
    LOG_OUT,
    LOG_ERR,
    LOG_NOTE,
    LOG_STREAMS
};

struct log_writer;

/* The first line of the log of a node's first rank. */
void log_write_header(const char *records, long attempt, long rank, const char *header);
/* One node may have several writers at a time. `alone` says that the run has just one rank. */
struct log_writer *log_writer_open(const char *records, long attempt, long node,
                                   long ranks_per_node, bool alone);
/* A full disk loses output, and the log then says so there, but it never stops the program. */
void log_write(struct log_writer *log, long local_rank, enum log_stream stream, const char *data,
               size_t length);
/* A line of stint's own. */
void log_note(struct log_writer *log, long local_rank, const char *format, ...) PRINTF(3, 4);
/* From now on, what the ranks print also goes to this trial's own logs. 0 ends that. */
void log_writer_set_trial(struct log_writer *log, long trial);
/* Lets other hosts of a network file system see what has been written. */
void log_writer_flush(struct log_writer *log);
void log_writer_close(struct log_writer *log);

char *trial_log_path(const char *records, long trial, long rank);
char *log_path(const char *records, long attempt, long rank);
