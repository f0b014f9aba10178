#include "metrics/log_metrics.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "store/log_writer.h"

/* Matching can take time that grows with the square of a line's length. */
enum {
    LONGEST_LINE = 4096
};

struct log_metrics log_metrics_new(const json_t *settings)
{
    struct log_metrics metrics = {0};
    const char *name;
    json_t *text;

    json_object_foreach (json_object_get(settings, "metrics"), name, text) {
        struct log_metric metric = {.name = name};
        if (json_is_string(text) &&
            metric_pattern_compile(&metric.pattern, json_string_value(text), NULL) == 0)
            *APPEND(metrics.items, metrics.count) = metric;
    }
    return metrics;
}

void log_metrics_free(struct log_metrics *metrics)
{
    for (size_t i = 0; i < metrics->count; i++)
        metric_pattern_free(&metrics->items[i].pattern);
    free(metrics->items);
    *metrics = (struct log_metrics){0};
}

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

bool log_metrics_match(struct log_metrics *metrics, char *line)
{
    bool any = false;

    if (text_after(line, "stint: "))
        return false;
    remove_colours(line);
    line[strnlen(line, LONGEST_LINE)] = '\0';
    for (size_t i = 0; i < metrics->count; i++) {
        struct log_metric *metric = &metrics->items[i];
        metric->matched =
            !metric->settled && metric_pattern_match(&metric->pattern, line, &metric->value);
        any = any || metric->matched;
    }
    return any;
}

void log_metrics_paths(const char *records, const struct attempt *attempt, struct strvec *paths)
{
    AUTO_JSON *facts = attempt_facts(attempt);
    long ranks = attempt_agent_count(facts) * json_get_long(facts, "ranks_per_node");

    strvec_add_owned(paths, log_path(records, attempt->number, 0));
    if (ranks > 1)
        strvec_add_owned(paths, log_path(records, attempt->number, ranks - 1));
}
