#include "metrics/json_line.h"

#include <math.h>

#include "base/text.h"
#include "os/path.h"

enum {
    DEEPEST = 8,
    LONGEST_NAME = 200,
    LONGEST_VALUE = 400
};

char *metrics_path(const char *records)
{
    return path_join(records, "metrics.jsonl");
}

/* Each of these gives the place after what it has read, or NULL if that is malformed. */

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\t')
        at++;
    return at;
}

static const char *skip_string(const char *at)
{
    for (at++; *at != '"'; at++)
        if (!*at || (*at == '\\' && !*++at))
            return NULL;
    return at + 1;
}

static const char *skip_list(const char *at)
{
    size_t depth = 0;

    do {
        depth += *at == '[';
        depth -= *at == ']';
        at = *at == '"' ? skip_string(at) : *at ? at + 1 : NULL;
    } while (at && depth);
    return at;
}

static const char *read_name(struct strbuf *into, const char *at)
{
    const char *end = *at == '"' ? skip_string(at) : NULL;
    bool plain = true;

    if (!end)
        return NULL;
    for (const char *c = at; c < end; c++)
        plain = plain && *c != '\\' && (unsigned char)*c < 0x80;
    if (plain) {
        strbuf_add(into, at + 1, (size_t)(end - at - 2));
        return end;
    }
    AUTO_JSON *name = json_loadb(at, (size_t)(end - at), JSON_DECODE_ANY, NULL);
    if (name)
        strbuf_add_text(into, json_string_value(name));
    return name ? end : NULL;
}

static const char *read_scalar(struct metric_row *row, const char *at, const struct strbuf *name)
{
    char *end = (char *)(*at == '"' ? skip_string(at) : NULL);
    double value = *at == '"' ? NAN : strtod(at, &end);

    for (const char *const *word = WORDS("true", "false", "null"); end == at && *word; word++)
        if (text_after(at, *word))
            return text_after(at, *word);
    if (!end || end == at)
        return NULL;
    if (name->length && name->length <= LONGEST_NAME && end - at <= LONGEST_VALUE) {
        struct metric_field *field = metric_row_add(row, name->data, value);
        if (*at == '"')
            strbuf_add(&field->text, at, (size_t)(end - at));
    }
    return end;
}

static const char *read_object(struct metric_row *row, const char *at, struct strbuf *name,
                               int depth)
{
    strbuf_add_text(name, depth ? "/" : "");
    size_t prefix_length = name->length;
    if (*at != '{' || depth > DEEPEST)
        return NULL;
    if (*skip_space(at + 1) == '}')
        return skip_space(at + 1) + 1;
    do {
        strbuf_set_length(name, prefix_length);
        at = read_name(name, skip_space(at + 1));
        if (!at || *(at = skip_space(at)) != ':')
            return NULL;
        at = skip_space(at + 1);
        at = *at == '{'   ? read_object(row, at, name, depth + 1)
             : *at == '[' ? skip_list(at)
                          : read_scalar(row, at, name);
    } while (at && *(at = skip_space(at)) == ',');
    return at && *at == '}' ? at + 1 : NULL;
}

void json_line_parse(struct metric_row *row, const char *text, struct strbuf *name)
{
    name->length = 0;
    const char *end = read_object(row, skip_space(text), name, 0);
    if (!end || *skip_space(end))
        row->count = 0;
}

struct metrics_file {
    const struct attempts *attempts;
    off_t *starts; /* Of each attempt. */
    size_t current;
    struct strbuf name;
};

static void parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    struct metrics_file *file = context;

    while (file->current + 1 < file->attempts->count && file->starts[file->current + 1] <= offset)
        file->current++;
    row->attempt = file->attempts->count ? file->attempts->items[file->current].number : 0;
    json_line_parse(row, line, &file->name);
}

void source_json_lines(struct metric_reader *reader, const struct metric_run *run)
{
    size_t count = run->attempts->count;
    AUTO_FREE char *path = metrics_path(run->records);
    AUTO_FREE off_t *starts = xcalloc(count, sizeof *starts);
    struct metrics_file file = {.attempts = run->attempts, .starts = starts};

    /* After a purge the file begins anew, and the attempts before that have no part in it. */
    for (size_t i = count; i-- > 1;) {
        AUTO_FACTS facts = attempt_facts(&run->attempts->items[i]);
        starts[i] = facts.metrics_start;
        starts[i] = i + 1 < count ? MIN(starts[i], starts[i + 1]) : starts[i];
    }
    source_read_lines(reader, path, parse_line, &file);
    strbuf_free(&file.name);
}
