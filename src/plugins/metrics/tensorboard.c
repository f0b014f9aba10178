/* The source for TensorBoard's event files: records of a length and an event, each with a sum. */
#include <endian.h>
#include <string.h>

#include "base/text.h"
#include "os/path.h"
#include "plugins/metrics/crc32c.h"
#include "plugins/metrics/event.h"

enum {
    LENGTH_BYTES = 8,
    SUM_BYTES = 4,
    HEADER_BYTES = LENGTH_BYTES + SUM_BYTES,
    LONGEST_EVENT =
        METRIC_CHUNK - HEADER_BYTES - SUM_BYTES /* A longer one is an image or a graph. */
};

struct event_file {
    const struct metric_scope *scope;
    const char *path;
    const char *folder; /* Its name. */
    bool is_split;      /* A folder such as Keras's `validation`, with the same tags as `train`. */
    bool may_have_subtag;
};

static bool is_event_file(const char *path)
{
    return strstr(path_name(path), ".tfevents.") && !text_ends_with(path, ".profile-empty");
}

static bool sum_follows(const char *data, size_t length)
{
    uint32_t sum = crc32c(data, length);
    uint32_t written;

    memcpy(&written, data + length, sizeof written);
    return le32toh(written) == (sum >> 15 | sum << 17) + 0xa282ead8;
}

/* add_scalars("a/b", {"c": ...}) writes the tag a/b in a folder a_b_c. Gives the c, or NULL. */
static const char *subtag_of(const char *folder, const char *tag)
{
    for (; *tag; tag++, folder++)
        if (*folder != (*tag == '/' ? '_' : *tag))
            return NULL;
    return *folder == '_' ? folder + 1 : NULL;
}

static void tell_apart(const struct event_file *file, struct strbuf *name)
{
    const char *subtag = file->may_have_subtag ? subtag_of(file->folder, name->data) : NULL;

    if (subtag) {
        strbuf_add_char(name, '/');
        strbuf_add_text(name, subtag);
    } else if (file->is_split && !text_after(name->data, file->folder)) {
        AUTO_FREE char *tag = strbuf_take(name);
        strbuf_format(name, "%s/%s", file->folder, tag);
    }
}

static void report_event(struct metric_reader *reader, const struct event_file *file,
                         const char *data, size_t length)
{
    struct metric_row *row = source_row(reader);

    row->time = event_parse(row, data, length);
    row->attempt = scope_attempt_at(file->scope, row->time);
    for (size_t i = 0; i + 1 < row->count; i++)
        tell_apart(file, &row->fields[i].name);
    source_report(reader);
}

/* After damage, the next record is wherever both sums are right again. */
static size_t parse_records(struct metric_reader *reader, struct metric_chunk *chunk, void *context)
{
    const struct event_file *file = context;
    bool is_quiet = chunk->follows_gap;
    size_t at = 0;

    while (chunk->length - at >= HEADER_BYTES) {
        const char *record = chunk->data + at;
        uint64_t length;
        memcpy(&length, record, sizeof length);
        length = le64toh(length);
        bool has_header = length <= INT32_MAX && sum_follows(record, LENGTH_BYTES);
        size_t end = at + HEADER_BYTES + length + SUM_BYTES;
        if (has_header && end > chunk->length && !chunk->ends_all)
            return at || length <= LONGEST_EVENT ? at : end;
        if (has_header && end <= chunk->length && sum_follows(record + HEADER_BYTES, length)) {
            report_event(reader, file, record + HEADER_BYTES, length);
            at = end;
            continue;
        }
        /* A writer that is at work, or was killed, has written only a part of its last record. */
        is_quiet = is_quiet || (has_header && end > chunk->length);
        if (!is_quiet)
            source_note(reader, file->path, "%s has damaged records, which were passed over",
                        file->path);
        is_quiet = true;
        at++;
    }
    return chunk->ends_all ? chunk->length : at;
}

static bool lies_in_event_folder(const struct metric_scope *scope, const char *folder)
{
    AUTO_FREE char *above = path_parent(folder);

    for (size_t i = 0; i < scope->file_count; i++)
        if (path_below(above, scope->files[i].path) == path_name(scope->files[i].path))
            return true;
    return false;
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (size_t i = 0; i < scope->file_count; i++) {
        AUTO_FREE char *folder = path_parent(scope->files[i].path);
        const char *name = path_name(folder);
        struct event_file file = {
            scope, scope->files[i].path, name,
            words_find(WORDS("validation", "valid", "val", "eval", "test"), name) >= 0,
            lies_in_event_folder(scope, folder)};
        source_read_chunks(reader, &scope->files[i], parse_records, &file);
    }
}

const struct metric_source tensorboard_source = {is_event_file, .read = read_files};
