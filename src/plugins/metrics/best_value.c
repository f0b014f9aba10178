#include "plugins/metrics/best_value.h"

#include <math.h>

#include "base/text.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/reader.h"

struct best {
    const char *metric;
    bool is_highest;
    bool is_found;
    double value;
};

/* A value that is not finite stands only until another comes. */
static void take_if_better(struct best *best, double value)
{
    if (!best->is_found || !isfinite(best->value) ||
        (isfinite(value) && (value > best->value) == best->is_highest))
        best->value = value;
    best->is_found = true;
}

static void take_sample(const struct metric *metric, size_t position, void *context)
{
    struct best *best = context;

    (void)position;
    if (text_equal(metric->latest.name.data, best->metric))
        take_if_better(best, metric->latest.value);
}

/* False if the record does not know the range, as while the attempt runs. */
static bool take_recorded(struct best *best, const struct attempt_facts *facts)
{
    const json_t *range = json_object_get(facts->metric_ranges, best->metric);
    double value;

    if (metric_as_number(json_array_get(range, best->is_highest)
                             ?: json_object_get(facts->metrics, best->metric),
                         &value))
        take_if_better(best, value);
    return facts->metric_ranges;
}

json_t *metric_best_value(const struct metric_run *run, const struct attempt_facts *end,
                          const char *metric, bool is_highest)
{
    struct best best = {metric, .is_highest = is_highest};
    AUTO_METRIC_READER reader = {{.is_last = true}, .on_value = take_sample, .context = &best};
    size_t count = json_object_get(run->patterns, metric) ? 0 : run->attempts->count;
    bool is_on_record = true;

    /* An attempt that was lost has no range, but the next takes in what it left. */
    for (size_t i = 0; i < count; i++) {
        AUTO_FACTS facts = attempt_some_facts(&run->attempts->items[i],
                                              WORDS(FACT_KEY(metrics), FACT_KEY(metric_ranges)));
        is_on_record = take_recorded(&best, end && i + 1 == count ? end : &facts);
    }
    if (!is_on_record || run->patterns)
        metric_reader_read(&reader, run);
    return best.is_found ? metric_number(best.value) : NULL;
}
