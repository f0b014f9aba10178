#include "store/log_reader.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "store/layout.h"
#include "store/records.h"

enum {
    CHUNK = 1 << 18
};

struct stretch {
    long time;
    long rank;
    enum log_stream stream;
    off_t start;
    off_t end;
};

struct rank_cursor {
    struct stretch open; /* From what has been read, onwards. */
    off_t size;
    bool in_header;
};

struct log_reader {
    char *records;
    long attempt;
    long nodes;
    long rank_count;
    long only_rank;
    struct rank_cursor *ranks;
    off_t *marks_read;
    struct stretch *ready;
    size_t ready_count;
};

struct log_reader *log_reader_open(const char *records, long attempt, long nodes,
                                   long ranks_per_node, long only_rank)
{
    struct log_reader *reader = xcalloc(1, sizeof *reader);

    *reader = (struct log_reader){.records = xstrdup(records),
                                  .attempt = attempt,
                                  .nodes = nodes,
                                  .rank_count = nodes * ranks_per_node,
                                  .only_rank = only_rank};
    reader->ranks = xcalloc((size_t)reader->rank_count, sizeof *reader->ranks);
    reader->marks_read = xcalloc((size_t)nodes, sizeof *reader->marks_read);
    for (long rank = 0; rank < reader->rank_count; rank++)
        reader->ranks[rank] =
            (struct rank_cursor){.open.rank = rank, .in_header = rank % ranks_per_node == 0};
    return reader;
}

void log_reader_close(struct log_reader *reader)
{
    if (!reader)
        return;
    free(reader->records);
    free(reader->ranks);
    free(reader->marks_read);
    free(reader->ready);
    free(reader);
}

static bool is_wanted(const struct log_reader *reader, long rank)
{
    return reader->only_rank == ALL_RANKS || reader->only_rank == rank;
}

static void cut_at(struct log_reader *reader, struct rank_cursor *cursor, off_t end)
{
    if (end <= cursor->open.start)
        return;
    cursor->open.end = end;
    if (is_wanted(reader, cursor->open.rank))
        *APPEND(reader->ready, reader->ready_count) = cursor->open;
    cursor->open.start = end;
}

/* Each line is [milliseconds,rank,stream,offset]. */
static void take_mark(struct log_reader *reader, const char *line)
{
    long fields[4];

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (*line++ != (i ? ',' : '[') || !number_scan(&line, &fields[i]))
            return;
    if (fields[1] >= reader->rank_count || fields[2] >= LOG_STREAMS)
        return;
    struct rank_cursor *cursor = &reader->ranks[fields[1]];
    cut_at(reader, cursor, fields[3]);
    cursor->open.time = MAX(cursor->open.time, fields[0]);
    cursor->open.stream = (enum log_stream)fields[2];
}

static void take_marks(struct log_reader *reader, long node)
{
    AUTO_FREE char *suffix = xformat(ATTEMPT_MARKS, node);
    AUTO_FREE char *path = attempt_path(reader->records, reader->attempt, suffix);
    AUTO_STRBUF text = {0};

    file_read_part(path, reader->marks_read[node], SIZE_MAX, &text, NULL);
    for (const char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        take_mark(reader, line);
        reader->marks_read[node] += end + 1 - line;
    }
}

static int compare_stretches(const void *a, const void *b)
{
    const struct stretch *left = a;
    const struct stretch *right = b;

    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    if (left->rank != right->rank)
        return left->rank < right->rank ? -1 : 1;
    return left->start < right->start ? -1 : 1;
}

static int open_log(const struct log_reader *reader, long rank)
{
    AUTO_FREE char *path = log_path(reader->records, reader->attempt, rank);

    return file_open(path, O_RDONLY, 0);
}

off_t log_tail_start(int fd, long lines)
{
    AUTO_FREE char *buffer = xrealloc(NULL, CHUNK);
    off_t size = lseek(fd, 0, SEEK_END);

    /* The last byte ends a line, or is part of one. */
    for (off_t end = size - 1, start; lines && end > 0; end = start) {
        start = MAX(end - CHUNK, 0);
        ssize_t got = pread(fd, buffer, (size_t)(end - start), start);
        while (got-- > 0)
            if (buffer[got] == '\n' && !--lines)
                return start + got + 1;
    }
    return lines ? 0 : size;
}

void log_reader_skip(struct log_reader *reader, long lines)
{
    for (long rank = 0; rank < reader->rank_count; rank++) {
        struct rank_cursor *cursor = &reader->ranks[rank];
        AUTO_CLOSE fd = is_wanted(reader, rank) ? open_log(reader, rank) : -1;
        cursor->open.start = fd < 0 ? 0 : log_tail_start(fd, lines);
        cursor->in_header = cursor->in_header && !cursor->open.start;
    }
}

static void emit(struct log_reader *reader, int fd, struct stretch stretch, char *buffer,
                 log_sink *sink, void *context)
{
    struct rank_cursor *cursor = &reader->ranks[stretch.rank];

    while (stretch.start < stretch.end) {
        ssize_t got =
            pread(fd, buffer, (size_t)MIN(stretch.end - stretch.start, CHUNK), stretch.start);
        if (got < 0)
            file_read_failed(reader->records);
        if (got <= 0)
            return;
        const char *newline = cursor->in_header ? memchr(buffer, '\n', (size_t)got) : NULL;
        got = newline ? newline + 1 - buffer : got;
        sink(stretch.rank, cursor->in_header ? LOG_NOTE : stretch.stream, buffer, (size_t)got,
             context);
        cursor->in_header = cursor->in_header && !newline;
        stretch.start += got;
    }
}

void log_reader_drain(struct log_reader *reader, log_sink *sink, void *context)
{
    AUTO_FREE char *buffer = xrealloc(NULL, CHUNK);
    AUTO_CLOSE fd = -1;
    long open_rank = -1;

    /* Sizes before marks, and by opening: stat() on NFS may answer from its cache. */
    for (long rank = 0; rank < reader->rank_count; rank++) {
        if (!is_wanted(reader, rank))
            continue;
        fd_close(&fd);
        fd = open_log(reader, open_rank = rank);
        reader->ranks[rank].size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    }
    for (long node = 0; node < reader->nodes; node++)
        take_marks(reader, node);
    for (long rank = 0; rank < reader->rank_count; rank++)
        cut_at(reader, &reader->ranks[rank], reader->ranks[rank].size);
    if (reader->ready_count)
        qsort(reader->ready, reader->ready_count, sizeof *reader->ready, compare_stretches);
    AUTO_FREE struct stretch *ready = TAKE(reader->ready);
    size_t count = reader->ready_count;
    reader->ready_count = 0;
    for (struct stretch *stretch = ready; count--; stretch++) {
        off_t size = reader->ranks[stretch->rank].size;
        /* A file server may get a mark before the bytes that it ends. */
        if (stretch->end > size) {
            struct stretch rest = *stretch;
            stretch->end = rest.start = MAX(rest.start, size);
            *APPEND(reader->ready, reader->ready_count) = rest;
        }
        if (fd < 0 || stretch->rank != open_rank) {
            fd_close(&fd);
            fd = open_log(reader, open_rank = stretch->rank);
        }
        emit(reader, fd, *stretch, buffer, sink, context);
    }
}
