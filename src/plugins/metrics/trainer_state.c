/* The source for Hugging Face's trainer_state.json. Each holds the whole history of its run. */
#include <string.h>

#include "base/text.h"
#include "os/path.h"
#include "plugins/metrics/json_line.h"

enum {
    LONGEST_ENTRY = 64 << 10
};

struct state_file {
    long attempt;
    struct strbuf name;
};

static bool is_trainer_state(const char *path)
{
    return text_equal(path_name(path), "trainer_state.json");
}

static bool has_step(const struct metric_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (text_equal(row->fields[i].name.data, "step"))
            return true;
    return false;
}

/* An entry of the history is any object with a step, so damage costs only the one that it hits. */
static size_t parse_entries(struct metric_reader *reader, struct metric_chunk *chunk, void *context)
{
    struct state_file *file = context;
    struct metric_row *row = source_row(reader);
    const char *last = chunk->data + chunk->length;

    for (const char *at = chunk->data; (at = memchr(at, '{', (size_t)(last - at)));) {
        if (!chunk->ends_file && last - at < LONGEST_ENTRY)
            return (size_t)(at - chunk->data);
        const char *end = json_object_parse(row, at, &file->name);
        if (!end || !has_step(row))
            row->count = 0;
        at = row->count ? end : at + 1;
        row->attempt = file->attempt;
        row->may_be_older = true;
        source_report(reader);
    }
    return chunk->length;
}

/* The history does not say which attempt took which steps, but the checkpoints' times do. */
static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    struct state_file file = {0};

    for (size_t i = 0; i < scope->file_count; i++) {
        AUTO_FREE char *folder = path_parent(scope->files[i].path);
        const char *number = text_after(path_name(folder), "checkpoint-");
        long step;
        file.attempt = scope_attempt_of(scope, &scope->files[i]);
        if (source_has_changed(reader, &scope->files[i]) && number && number_parse(number, &step)) {
            metric_row_add(source_row(reader), "step", (double)step);
            source_row(reader)->attempt = file.attempt;
            source_report(reader);
        }
        size_t next = i + 1;
        while (next < scope->file_count &&
               !text_equal(scope->files[next].folder, scope->files[i].folder))
            next++;
        if (next == scope->file_count)
            source_read_chunks(reader, &scope->files[i], parse_entries, &file);
    }
    strbuf_free(&file.name);
}

const struct metric_source trainer_state_source = {is_trainer_state, .read = read_files};
