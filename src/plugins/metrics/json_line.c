#include "plugins/metrics/json_line.h"

#include <limits.h>
#include <math.h>

#include "base/text.h"
#include "os/path.h"
#include "plugins/metrics/number.h"
#include "store/layout.h"

enum {
    DEEPEST = 8,
    LONGEST_VALUE = 400
};

char *metrics_path(const char *records)
{
    return path_join(records, RUN_METRICS);
}

/* Each of these gives the place after what it has read, or NULL if that is malformed. */

static const char *skip_space(const char *at)
{
    while (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r')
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
    double value = *at == '"' ? NAN : number_read(at, &end);

    if (end == at && text_after(at, "null"))
        metric_row_add_null(row, name->data);
    for (const char *const *word = WORDS("true", "false", "null"); end == at && *word; word++)
        if (text_after(at, *word))
            return text_after(at, *word);
    if (!end || end == at)
        return NULL;
    if (end - at <= LONGEST_VALUE) {
        struct metric_field *field = metric_row_add(row, name->data, value);
        AUTO_FREE char *inside = *at == '"' ? xstrndup(at + 1, (size_t)(end - at - 2)) : NULL;
        if (inside && !number_in_text(inside, &field->value)) {
            field->value = NAN;
            strbuf_add(&field->text, at, (size_t)(end - at));
        }
    }
    return end;
}

static const char *read_object(struct metric_row *row, const char *at, struct strbuf *name,
                               int depth);

static const char *read_value(struct metric_row *row, const char *at, struct strbuf *name,
                              int depth)
{
    return *at == '{'   ? read_object(row, at, name, depth + 1)
           : *at == '[' ? skip_list(at)
                        : read_scalar(row, at, name);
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
        at = read_value(row, skip_space(at + 1), name, depth);
    } while (at && *(at = skip_space(at)) == ',');
    return at && *at == '}' ? at + 1 : NULL;
}

const char *json_object_parse(struct metric_row *row, const char *text, struct strbuf *name)
{
    name->length = 0;
    return read_object(row, skip_space(text), name, 0);
}

void json_value_parse(struct metric_row *row, const char *text, struct strbuf *name)
{
    read_value(row, skip_space(text), name, 0);
}

const char *json_line_parse(struct metric_row *row, const char *line, struct strbuf *name)
{
    const char *end = json_object_parse(row, line, name);

    if ((end && !*skip_space(end)) || !*skip_space(line))
        return NULL;
    row->count = 0;
    return "is not one JSON object";
}

struct metrics_file {
    const struct metric_scope *scope;
    off_t *starts; /* Of each attempt. */
    size_t current;
    struct strbuf name;
};

static const char *parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    struct metrics_file *file = context;

    while (file->current + 1 < file->scope->attempt_count &&
           file->starts[file->current + 1] <= offset)
        file->current++;
    row->attempt = file->scope->attempts[file->current].number;
    return json_line_parse(row, line, &file->name);
}

static void read_file(struct metric_reader *reader, const struct metric_scope *scope)
{
    size_t count = scope->attempt_count;
    AUTO_FREE char *path = metrics_path(scope->records);
    AUTO_FREE off_t *starts = xcalloc(count, sizeof *starts);
    struct metrics_file file = {.scope = scope, .starts = starts};

    /* After a purge the file begins anew, and the attempts before that have no part in it. */
    for (size_t i = count; i-- > 1;)
        starts[i] = MIN(scope->attempts[i].metrics_start, i + 1 < count ? starts[i + 1] : LONG_MAX);
    source_read_lines(reader, &(struct metric_file){"$STINT_METRICS_FILE", path, .is_whole = true},
                      parse_line, &file);
    strbuf_free(&file.name);
}

const struct metric_source json_lines_source = {.read = read_file};
