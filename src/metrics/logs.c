/* The source that finds a run's `metrics` patterns in its logs. */
#include <ctype.h>
#include <string.h>

#include "base/regex.h"
#include "base/text.h"
#include "metrics/source.h"
#include "store/log_writer.h"

/* Matching can take time that grows with the square of a line's length. */
enum {
    LONGEST_LINE = 4096
};

struct search {
    struct pattern {
        const char *name;
        struct regex *regex;
    } * patterns;
    size_t count;
    long attempt;
};

static void remove_colours(char *line)
{
    char *to = strchr(line, '\033');

    for (const char *from = to; from;) {
        if (text_after(from, "\033[")) {
            from += 2 + strspn(from + 2, "0123456789;?");
            from += *from != '\0';
        } else if (!(*to++ = *from++)) {
            return;
        }
    }
}

/* "0.4," and "12ms" are numbers. "1,024", "00:12" and "info" only start like one. */
static bool read_number(const char *text, double *value)
{
    char *rest;

    *value = strtod(text, &rest);
    bool goes_on = *rest && strchr(",:.", *rest) && isdigit((unsigned char)rest[1]);
    return rest > text && !goes_on &&
           !(isalpha((unsigned char)rest[-1]) && isalnum((unsigned char)*rest));
}

static void parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    const struct search *search = context;
    size_t start, end;
    double value;

    (void)offset;
    if (text_after(line, "stint: "))
        return;
    remove_colours(line);
    size_t length = strnlen(line, LONGEST_LINE);
    row->attempt = search->attempt;
    for (struct pattern *at = search->patterns; at < search->patterns + search->count; at++) {
        if (!regex_match(at->regex, line, length) || !regex_group(at->regex, &start, &end))
            continue;
        AUTO_FREE char *text = xstrndup(line + start, end - start);
        if (read_number(text, &value))
            metric_row_add(row, at->name, value);
    }
}

static void read_logs(struct metric_reader *reader, const struct metric_run *run, bool of_last_rank)
{
    struct search search = {0};
    const char *name;
    json_t *text;

    json_object_foreach (json_object_get(run->settings, "metrics"), name, text) {
        struct regex *regex =
            json_is_string(text) ? regex_new(json_string_value(text), REGEX_CAPTURE, NULL) : NULL;
        if (regex)
            *APPEND(search.patterns, search.count) = (struct pattern){name, regex};
    }
    for (size_t i = 0; search.count && i < run->attempts->count; i++) {
        AUTO_FACTS facts = attempt_facts(&run->attempts->items[i]);
        long last = attempt_agent_count(&facts) * facts.ranks_per_node - 1;
        search.attempt = run->attempts->items[i].number;
        AUTO_FREE char *path = log_path(run->records, search.attempt, of_last_rank ? last : 0);
        if (!of_last_rank || last > 0)
            source_read_lines(reader, path, parse_line, &search);
    }
    for (size_t i = 0; i < search.count; i++) {
        if (regex_gave_up(search.patterns[i].regex))
            note("the pattern of metric '%s' took too much work on some lines, which were passed "
                 "over; avoid a repeat inside a repeat",
                 search.patterns[i].name);
        regex_free(search.patterns[i].regex);
    }
    free(search.patterns);
}

void source_first_log(struct metric_reader *reader, const struct metric_run *run)
{
    read_logs(reader, run, false);
}

/* Some frameworks report from the last rank. */
void source_last_log(struct metric_reader *reader, const struct metric_run *run)
{
    read_logs(reader, run, true);
}
