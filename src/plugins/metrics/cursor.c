/* Reading a source's files on from where the reader stopped. */
#include "plugins/metrics/cursor.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/record.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "plugins/metrics/reader.h"

static const struct field cursor_fields[] = {
    FIELD(cursor, offset), FIELD(cursor, mark), FIELD(cursor, modified), {0}};

struct cursor cursor_of(const struct metric_reader *reader, const struct metric_file *file)
{
    const char *key = file->key ?: file->path;
    const json_t *kept = json_object_get(reader->cursors, key);
    struct cursor cursor = {0};

    record_read(cursor_fields, &cursor,
                kept ? kept : json_object_get(reader->earlier_cursors, key));
    return cursor;
}

void cursor_keep(struct metric_reader *reader, const struct metric_file *file, struct cursor cursor)
{
    json_object_set_new_nocheck(reader->cursors, file->key ?: file->path,
                                record_write(cursor_fields, &cursor, json_object()));
}

bool source_has_changed(struct metric_reader *reader, const struct metric_file *file)
{
    struct cursor cursor = cursor_of(reader, file);
    long modified = lround(file->modified * 1e6);
    bool changed = cursor.modified != modified;

    cursor_keep(reader, file, changed ? (struct cursor){.modified = modified} : cursor);
    return changed;
}

bool cursor_is_late(const struct metric_reader *reader)
{
    return reader->limits.deadline > 0 && reader->bytes_read >= reader->limits.at_least &&
           clock_steady() >= reader->limits.deadline;
}

void cursor_count_bytes(struct metric_reader *reader, size_t count)
{
    reader->bytes_read += (off_t)MIN(count, METRIC_CHUNK);
    if (reader->on_bytes)
        reader->on_bytes(count, reader->context);
}

/* Gives the place where it stopped. */
static off_t read_between(struct metric_reader *reader, int fd, off_t from, off_t size,
                          chunk_parser *parse, void *context)
{
    AUTO_FREE char *buffer = xrealloc(NULL, (size_t)MIN(size - from, METRIC_CHUNK) + 1);
    off_t tail = reader->limits.tail;

    while (from < size) {
        bool skips = size - from > tail && cursor_is_late(reader);
        if (skips && !tail)
            break;
        reader->bytes_skipped += skips ? size - tail - from : 0;
        from = skips ? size - tail : from;
        ssize_t got = pread(fd, buffer, (size_t)MIN(size - from, METRIC_CHUNK), from);
        if (got <= 0)
            break;
        buffer[got] = '\0';
        bool ends = from + got == size;
        struct metric_chunk chunk = {
            buffer, (size_t)got, from,
            skips,  ends,        ends && (reader->limits.is_last || reader->file->copy)};
        size_t used = parse(reader, &chunk, context);
        if (!used || used > (size_t)(size - from))
            break;
        from += (off_t)used;
        cursor_count_bytes(reader, used);
    }
    return from;
}

void source_read_chunks(struct metric_reader *reader, const struct metric_file *file,
                        chunk_parser *parse, void *context)
{
    struct cursor cursor = cursor_of(reader, file);

    if (file->copy && cursor.offset == file->size && text_equal(cursor.mark, file->mark)) {
        cursor_keep(reader, file, cursor);
        return;
    }
    /* By opening: stat() on NFS may answer from its cache. */
    AUTO_CLOSE fd = metric_file_open(file);
    off_t size = fd < 0 ? 0 : file->copy ? file->size : lseek(fd, 0, SEEK_END);
    if (size <= 0)
        return;
    if (cursor.offset <= 0 || cursor.offset > size ||
        !source_has_mark(fd, cursor.offset, cursor.mark))
        cursor.offset = MAX(file->from, 0);
    metric_reader_enter(reader, file);
    if (cursor.offset < size)
        cursor.offset = read_between(reader, fd, cursor.offset, size, parse, context);
    reader->file = NULL;
    struct hash mark = source_mark(fd, cursor.offset);
    cursor.mark = mark.hex;
    cursor_keep(reader, file, cursor);
}

static void tell_bad_line(struct metric_reader *reader, const char *fault, const char *line)
{
    const char *name = reader->file->name;

    reader->bad_lines = reader->bad_lines ?: json_object();
    long count = json_get_long(reader->bad_lines, name) + 1;
    json_set_long(reader->bad_lines, name, count);
    json_object_del(reader->notes, name);
    source_note(reader, name, "%s has %ld bad line%s; the last %s: %.60s", name, count,
                plural(count), fault, line);
}

struct lines {
    line_parser *parse;
    void *context;
};

/* A line longer than a chunk is read as several. */
static size_t split_lines(struct metric_reader *reader, struct metric_chunk *chunk, void *context)
{
    const struct lines *lines = context;
    const struct metric_file *file = reader->file;
    size_t at = chunk->offset ? 0 : (size_t)(source_skip_bom(chunk->data) - chunk->data);

    while (at < chunk->length) {
        char *line = chunk->data + at;
        size_t length = strcspn(line, "\r\n");
        bool is_open = at + length == chunk->length && length < METRIC_CHUNK;
        const char *fault = NULL;
        if (is_open && !(chunk->ends_all && (file->is_whole || file->copy)))
            return at;
        line[length] = '\0';
        /* A part of a number could pass for a whole. */
        if (is_open && !file->is_whole)
            fault = "was cut off with the program";
        else if (length && (at || !chunk->follows_gap))
            fault = lines->parse(&reader->row, line, chunk->offset + (off_t)at, lines->context);
        if (fault && !(is_open && reader->limits.is_live))
            tell_bad_line(reader, fault, line);
        if (reader->row.count)
            source_report(reader);
        at += length + 1;
    }
    return chunk->length;
}

void source_read_lines(struct metric_reader *reader, const struct metric_file *file,
                       line_parser *parse, void *context)
{
    source_read_chunks(reader, file, split_lines, &(struct lines){parse, context});
}
