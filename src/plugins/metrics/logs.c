/* The source that finds a run's `metrics` patterns in its logs. */
#include <string.h>

#include "base/regex.h"
#include "base/text.h"
#include "core/spec.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/source.h"
#include "store/log_writer.h"

/* Matching can take time that grows with the square of a line's length. */
enum {
    LONGEST_LINE = 4096
};

struct search {
    struct metric_reader *reader;
    struct pattern {
        const char *name;
        struct regex *regex;
    } * patterns;
    size_t count;
    long attempt;
};

static const char *parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    const struct search *search = context;
    size_t start, end;
    double value;

    (void)offset;
    if (text_after(line, "stint: "))
        return NULL;
    text_remove_escapes(line);
    size_t length = strnlen(line, LONGEST_LINE);
    row->attempt = search->attempt;
    for (struct pattern *at = search->patterns; at < search->patterns + search->count; at++) {
        if (!regex_match(at->regex, line, length) || !regex_group(at->regex, &start, &end))
            continue;
        char after = line[end];
        line[end] = '\0';
        if (number_in_words(line + start, &value))
            metric_row_add(row, at->name, value);
        else if (end > start)
            source_note(search->reader, at->name,
                        "the pattern of metric '%s' found \"%.40s\", which is not one number",
                        at->name, line + start);
        line[end] = after;
    }
    row->is_asked_for = row->count;
    return NULL;
}

static void compile_patterns(struct search *search, const json_t *settings)
{
    const char *name;
    json_t *text;

    json_object_foreach (spec_metrics(settings), name, text) {
        AUTO_ERROR err = {0};
        struct regex *regex =
            regex_new(json_is_string(text) ? json_string_value(text) : "", REGEX_CAPTURE, &err);
        if (regex)
            *APPEND(search->patterns, search->count) = (struct pattern){name, regex};
        else if (json_is_string(text))
            source_note(search->reader, name, "bad pattern for metric '%s': %s", name, err.message);
    }
}

static void read_logs(struct metric_reader *reader, const struct metric_scope *scope,
                      bool of_last_rank)
{
    struct search search = {.reader = reader};

    for (size_t i = 0; i < scope->attempt_count; i++) {
        const struct metric_attempt *attempt = &scope->attempts[i];
        if (attempt->skip_logs || (of_last_rank && attempt->last_rank <= 0))
            continue;
        if (!search.count)
            compile_patterns(&search, scope->settings);
        AUTO_FREE char *path =
            log_path(scope->records, attempt->number, of_last_rank ? attempt->last_rank : 0);
        search.attempt = attempt->number;
        if (search.count)
            source_read_lines(reader, &(struct metric_file){"the log", path, .is_whole = true},
                              parse_line, &search);
    }
    for (size_t i = 0; i < search.count; i++) {
        if (regex_gave_up(search.patterns[i].regex))
            source_note(reader, search.patterns[i].name,
                        "the pattern of metric '%s' took too much work on some lines, which were "
                        "passed over; avoid a repeat inside a repeat",
                        search.patterns[i].name);
        regex_free(search.patterns[i].regex);
    }
    free(search.patterns);
}

static void read_first_logs(struct metric_reader *reader, const struct metric_scope *scope)
{
    read_logs(reader, scope, false);
}

/* Some frameworks report from the last rank. */
static void read_last_logs(struct metric_reader *reader, const struct metric_scope *scope)
{
    read_logs(reader, scope, true);
}

const struct metric_source first_log_source = {.read = read_first_logs};
const struct metric_source last_log_source = {.read = read_last_logs};
