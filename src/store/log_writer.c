#include "store/log_writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "store/layout.h"
#include "store/records.h"

struct rank_log {
    int fd;
    int trial_fd;
    enum log_stream stream;
    bool mid_line;
    double marked_at;
    int gap_cause; /* The errno by which output has been lost since the last that was written. */
};

struct log_writer {
    char *records;
    long attempt;
    long node;
    long count;
    bool alone;
    double opened_at;
    int marks;
    struct rank_log *ranks;
};

char *log_path(const char *records, long attempt, long rank)
{
    AUTO_FREE char *suffix = xformat(ATTEMPT_LOG, rank);

    return attempt_path(records, attempt, suffix);
}

char *trial_log_path(const char *records, long trial, long rank)
{
    return xformat("%s/" RUN_TRIAL_LOG, records, trial, rank);
}

static int open_for_append(const char *path)
{
    return file_open(path, O_WRONLY | O_CREAT | O_APPEND, 0644);
}

static int rank_fd(struct log_writer *log, long local_rank)
{
    struct rank_log *rank = &log->ranks[local_rank];

    if (rank->fd < 0) {
        AUTO_FREE char *path =
            log_path(log->records, log->attempt, log->node * log->count + local_rank);
        rank->fd = open_for_append(path);
    }
    return rank->fd;
}

void log_write_header(const char *records, long attempt, long rank, const char *header)
{
    AUTO_FREE char *path = log_path(records, attempt, rank);
    AUTO_FREE char *printable = text_printable(header);
    AUTO_FREE char *line = xformat("stint: %s\n", printable);

    file_write(path, line, strlen(line), 0644, NULL);
}

struct log_writer *log_writer_open(const char *records, long attempt, long node,
                                   long ranks_per_node, bool alone)
{
    struct log_writer *log = xcalloc(1, sizeof *log);

    *log = (struct log_writer){.records = xstrdup(records),
                               .attempt = attempt,
                               .node = node,
                               .count = ranks_per_node,
                               .alone = alone,
                               .opened_at = clock_now(),
                               .marks = -1,
                               .ranks = xcalloc((size_t)ranks_per_node, sizeof *log->ranks)};
    for (long i = 0; i < ranks_per_node; i++)
        log->ranks[i].fd = log->ranks[i].trial_fd = -1;
    return log;
}

/* Before the data, so that a reader never sees bytes whose mark is still to come. */
static void mark(struct log_writer *log, long local_rank, enum log_stream stream)
{
    struct rank_log *rank = &log->ranks[local_rank];
    double now = clock_now();
    /* The order among ranks is kept finely at first; over weeks that would outgrow the logs. */
    double precision = MIN((now - log->opened_at) / 200, 1);

    if (stream == rank->stream && (log->alone || now < rank->marked_at + precision))
        return;
    if (log->marks < 0) {
        AUTO_FREE char *suffix = xformat(ATTEMPT_MARKS, log->node);
        AUTO_FREE char *path = attempt_path(log->records, log->attempt, suffix);
        log->marks = open_for_append(path);
    }
    AUTO_FREE char *line =
        xformat("[%.0f,%ld,%d,%ld]\n", now * 1000, log->node * log->count + local_rank, stream,
                (long)lseek(rank_fd(log, local_rank), 0, SEEK_END));
    fd_write_all(log->marks, line, strlen(line));
    rank->stream = stream;
    rank->marked_at = now;
}

static char *gap_line(const struct rank_log *rank)
{
    return xformat("\nstint: output is missing here: %s\n", strerror(rank->gap_cause));
}

/* False while the disk still takes nothing. A part of the line is taken back. */
static bool close_gap(struct log_writer *log, long local_rank)
{
    struct rank_log *rank = &log->ranks[local_rank];
    AUTO_FREE char *line = gap_line(rank);
    int fd = rank_fd(log, local_rank);
    off_t end = lseek(fd, 0, SEEK_END);

    if (fd_write_all(fd, line, strlen(line)) == 0)
        rank->gap_cause = 0;
    else if (end >= 0 && ftruncate(fd, end) < 0)
        return false;
    return !rank->gap_cause;
}

/* With no room to the last, the line takes the place of the log's last bytes. */
static void force_gap_line(struct log_writer *log, long local_rank)
{
    AUTO_FREE char *path =
        log_path(log->records, log->attempt, log->node * log->count + local_rank);
    AUTO_FREE char *line = gap_line(&log->ranks[local_rank]);
    AUTO_CLOSE fd = file_open(path, O_WRONLY, 0);

    if (fd >= 0 && lseek(fd, -(off_t)strlen(line), SEEK_END) >= 0)
        fd_write_all(fd, line, strlen(line));
}

void log_write(struct log_writer *log, long local_rank, enum log_stream stream, const char *data,
               size_t length)
{
    struct rank_log *rank = &log->ranks[local_rank];

    if (!rank->gap_cause || close_gap(log, local_rank)) {
        mark(log, local_rank, stream);
        int fd = rank_fd(log, local_rank);
        if (fd < 0 || fd_write_all(fd, data, length) < 0)
            rank->gap_cause = errno;
    }
    if (stream != LOG_NOTE && log->ranks[local_rank].trial_fd >= 0)
        fd_write_all(log->ranks[local_rank].trial_fd, data, length);
    log->ranks[local_rank].mid_line = data[length - 1] != '\n';
}

void log_note(struct log_writer *log, long local_rank, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    AUTO_FREE char *line =
        xformat("%sstint: %s\n", log->ranks[local_rank].mid_line ? "\n" : "", text);
    log_write(log, local_rank, LOG_NOTE, line, strlen(line));
    /* Another writer may be next, and takes an unmarked stretch for standard output. */
    mark(log, local_rank, LOG_OUT);
}

void log_writer_set_trial(struct log_writer *log, long trial)
{
    for (long i = 0; i < log->count; i++) {
        AUTO_FREE char *path =
            trial ? trial_log_path(log->records, trial, log->node * log->count + i) : NULL;
        fd_close(&log->ranks[i].trial_fd);
        log->ranks[i].trial_fd = path ? file_open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644) : -1;
    }
}

void log_writer_flush(struct log_writer *log)
{
    fd_close(&log->marks);
    for (struct rank_log *rank = log->ranks; rank < log->ranks + log->count; rank++) {
        /* A file server reports a full disk or quota only now. */
        if (rank->fd >= 0 && close(rank->fd) < 0)
            rank->gap_cause = errno;
        rank->fd = -1;
    }
}

void log_writer_close(struct log_writer *log)
{
    log_writer_set_trial(log, 0);
    log_writer_flush(log);
    for (long i = 0; i < log->count; i++)
        if (log->ranks[i].gap_cause && !close_gap(log, i))
            force_gap_line(log, i);
    log_writer_flush(log);
    free(log->records);
    free(log->ranks);
    free(log);
}
