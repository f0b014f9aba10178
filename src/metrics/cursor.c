/* Reading a source's files on from where the reader stopped. */
#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/record.h"
#include "base/text.h"
#include "metrics/reader.h"
#include "os/clock.h"
#include "os/file.h"

struct cursor {
    long offset;
    const char *mark; /* Of the bytes before it, which change if the file is rewritten. */
    long modified;    /* In microseconds, of a file that is written whole. */
};

static const struct field cursor_fields[] = {
    FIELD(cursor, offset), FIELD(cursor, mark), FIELD(cursor, modified), {0}};

static struct cursor cursor_of(const struct metric_reader *reader, const char *path)
{
    const json_t *kept = json_object_get(reader->cursors, path);
    struct cursor cursor = {0};

    record_read(cursor_fields, &cursor,
                kept ? kept : json_object_get(reader->earlier_cursors, path));
    return cursor;
}

static void keep_cursor(struct metric_reader *reader, const char *path, struct cursor cursor)
{
    json_object_set_new_nocheck(reader->cursors, path,
                                record_write(cursor_fields, &cursor, json_object()));
}

bool source_has_changed(struct metric_reader *reader, const struct metric_file *file)
{
    struct cursor cursor = cursor_of(reader, file->path);
    long modified = lround(file->modified * 1e6);
    bool changed = cursor.modified != modified;

    keep_cursor(reader, file->path, changed ? (struct cursor){.modified = modified} : cursor);
    return changed;
}

static struct hash mark_at(int fd, off_t offset)
{
    char bytes[256];
    off_t length = MIN(offset, (off_t)sizeof bytes);
    ssize_t got = length > 0 ? pread(fd, bytes, (size_t)length, offset - length) : 0;

    return hash_bytes(bytes, (size_t)MAX(got, 0));
}

static bool is_late(const struct metric_reader *reader)
{
    return reader->limits.deadline > 0 && reader->bytes_read >= reader->limits.at_least &&
           clock_steady() >= reader->limits.deadline;
}

/* Gives the place where it stopped. */
static off_t read_between(struct metric_reader *reader, int fd, off_t from, off_t size,
                          chunk_parser *parse, void *context)
{
    AUTO_FREE char *buffer = xrealloc(NULL, (size_t)MIN(size - from, METRIC_CHUNK) + 1);
    off_t tail = reader->limits.tail;

    while (from < size) {
        bool skips = size - from > tail && is_late(reader);
        if (skips && !tail)
            break;
        reader->bytes_skipped += skips ? size - tail - from : 0;
        from = skips ? size - tail : from;
        ssize_t got = pread(fd, buffer, (size_t)MIN(size - from, METRIC_CHUNK), from);
        if (got <= 0)
            break;
        buffer[got] = '\0';
        bool ends = from + got == size;
        struct metric_chunk chunk = {buffer, (size_t)got, from,
                                     skips,  ends,        ends && reader->limits.is_last};
        size_t used = parse(reader, &chunk, context);
        if (!used || used > (size_t)(size - from))
            break;
        from += (off_t)used;
        reader->bytes_read += MIN((off_t)used, got);
        if (reader->on_bytes)
            reader->on_bytes(used, reader->context);
    }
    return from;
}

void source_read_chunks(struct metric_reader *reader, const char *path, chunk_parser *parse,
                        void *context)
{
    /* By opening: stat() on NFS may answer from its cache. A program may have left a pipe here. */
    AUTO_CLOSE fd = file_open(path, O_RDONLY | O_NONBLOCK, 0);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    struct cursor cursor = cursor_of(reader, path);

    if (size <= 0)
        return;
    struct hash mark = mark_at(fd, cursor.offset);
    if (cursor.offset < 0 || cursor.offset > size || !text_equal(mark.hex, cursor.mark))
        cursor.offset = 0;
    if (cursor.offset < size) {
        cursor.offset = read_between(reader, fd, cursor.offset, size, parse, context);
        mark = mark_at(fd, cursor.offset);
    }
    cursor.mark = mark.hex;
    keep_cursor(reader, path, cursor);
}

struct lines {
    enum last_line last;
    line_parser *parse;
    void *context;
};

/* A line longer than a chunk is read as several. */
static size_t split_lines(struct metric_reader *reader, struct metric_chunk *chunk, void *context)
{
    const struct lines *lines = context;
    bool takes_rest = chunk->ends_all && lines->last == LAST_LINE_MAY_BE_OPEN;
    size_t at = 0;

    while (at < chunk->length) {
        char *line = chunk->data + at;
        size_t length = strcspn(line, "\r\n");
        if (at + length == chunk->length && !takes_rest && length < METRIC_CHUNK)
            return at;
        line[length] = '\0';
        if (length && (at || !chunk->follows_gap))
            lines->parse(&reader->row, line, chunk->offset + (off_t)at, lines->context);
        if (reader->row.count)
            source_report(reader);
        at += length + 1;
    }
    return chunk->length;
}

void source_read_lines(struct metric_reader *reader, const char *path, enum last_line last,
                       line_parser *parse, void *context)
{
    source_read_chunks(reader, path, split_lines, &(struct lines){last, parse, context});
}
