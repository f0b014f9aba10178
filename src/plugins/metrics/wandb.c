/*
 * The source for W&B's run file, which it writes online and offline alike. That is a LevelDB log:
 * blocks of fragments, each with a sum, which make up records.
 */
#include <endian.h>
#include <string.h>
#include <zlib.h>

#include "base/text.h"
#include "plugins/metrics/reader.h"
#include "plugins/metrics/wandb_record.h"

#define MAGIC ":W&B\xe1\xbe"

enum {
    BLOCK = 32 << 10,
    HEADER = 7, /* Of the file, and of a fragment: its sum, length and type. */
    LONGEST_RECORD = 16 << 20
};

enum fragment_type {
    CUT_SHORT = -1,
    DAMAGED,
    WHOLE_RECORD,
    FIRST_PART,
    MIDDLE_PART,
    LAST_PART
};

struct run_file {
    struct wandb_run run;
    struct strbuf record; /* The parts that have come so far. */
    bool is_in_record;
};

static bool is_run_file(const char *path)
{
    return text_ends_with(path, ".wandb");
}

static enum fragment_type check_fragment(const char *at, size_t available, size_t in_block,
                                         size_t *length)
{
    uint32_t sum;
    uint16_t count;

    if (available < HEADER)
        return CUT_SHORT;
    memcpy(&sum, at, sizeof sum);
    memcpy(&count, at + sizeof sum, sizeof count);
    *length = le16toh(count);
    int type = (unsigned char)at[HEADER - 1];
    if (type < WHOLE_RECORD || type > LAST_PART || HEADER + *length > in_block)
        return DAMAGED;
    if (HEADER + *length > available)
        return CUT_SHORT;
    return crc32_z(0, (const Bytef *)at + HEADER - 1, *length + 1) == le32toh(sum)
               ? (enum fragment_type)type
               : DAMAGED;
}

static void take_fragment(struct run_file *file, enum fragment_type type, const char *data,
                          size_t length)
{
    const char *name = file->run.reader->file->name;

    if (type == WHOLE_RECORD)
        wandb_record_read(&file->run, data, length);
    if (type == WHOLE_RECORD || type == FIRST_PART) {
        file->is_in_record = type == FIRST_PART;
        file->record.length = 0;
    }
    if (file->is_in_record && file->record.length > LONGEST_RECORD) {
        source_note(file->run.reader, name, "%s has a record of over 16 MB, which was passed over",
                    name);
        file->is_in_record = false;
    }
    if (file->is_in_record)
        strbuf_add(&file->record, data, length);
    if (file->is_in_record && type == LAST_PART) {
        wandb_record_read(&file->run, file->record.data, file->record.length);
        file->is_in_record = false;
    }
}

static size_t left_in_block(const struct metric_chunk *chunk, size_t at)
{
    return BLOCK - ((size_t)chunk->offset + at) % BLOCK;
}

/* After damage, the next fragment that can be told is at the start of a block. */
static size_t parse_fragments(struct metric_reader *reader, struct metric_chunk *chunk,
                              void *context)
{
    struct run_file *file = context;
    const char *name = reader->file->name;
    size_t at = !chunk->offset ? HEADER : chunk->follows_gap ? left_in_block(chunk, 0) % BLOCK : 0;
    size_t done = 0; /* The cursor rests between records, unless one is longer than a chunk. */

    if (!chunk->offset && memcmp(chunk->data, MAGIC, MIN(chunk->length, strlen(MAGIC))) != 0)
        source_note(reader, name, "%s does not begin as W&B's files do", name);
    file->is_in_record = file->is_in_record && !chunk->follows_gap;
    for (size_t length = 0; at <= chunk->length;) {
        size_t in_block = left_in_block(chunk, at);
        done = file->is_in_record ? done : at;
        if (in_block < HEADER) {
            at += in_block;
            continue;
        }
        enum fragment_type type =
            check_fragment(chunk->data + at, chunk->length - at, in_block, &length);
        if (type == CUT_SHORT)
            break;
        if (type == DAMAGED) {
            source_note(reader, name, "%s has damaged records, which were passed over", name);
            file->is_in_record = false;
            at += in_block;
            continue;
        }
        take_fragment(file, type, chunk->data + at + HEADER, length);
        at += HEADER + length;
        done = file->is_in_record ? done : at;
    }
    if (chunk->ends_all)
        return chunk->length;
    if (!done && !chunk->ends_file)
        return at;
    file->is_in_record = false;
    return done;
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (const struct metric_file *at = scope->files; at && at < scope->files + scope->file_count;
         at++) {
        struct run_file file = {.run = {reader, .attempt = scope_attempt_of(scope, at)}};
        source_read_chunks(reader, at, parse_fragments, &file);
        strbuf_free(&file.record);
        wandb_run_free(&file.run);
    }
}

const struct metric_source wandb_source = {is_run_file, .read = read_files};
