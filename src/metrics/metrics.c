#include "metrics/metrics.h"

#include <math.h>

#include "metrics/reader.h"

/* A supervisor may have only seconds left, so even the record's search has an end. */
enum {
    RECORD_BYTES = 64 << 20,
    LISTING_BYTES = 1 << 20
};

static const char *const non_numbers[] = {"NaN", "Infinity", "-Infinity", NULL};

json_t *metric_number(double value)
{
    static const double largest_exact = 0x1p53;

    if (!isfinite(value))
        return json_string(non_numbers[isnan(value) ? 0 : value > 0 ? 1 : 2]);
    if (fabs(value) <= largest_exact && value == trunc(value))
        return json_integer((json_int_t)value);
    return json_real(value);
}

bool metric_as_number(const json_t *value, double *number)
{
    bool is_named = json_is_string(value) && words_find(non_numbers, json_string_value(value)) >= 0;

    *number = is_named ? strtod(json_string_value(value), NULL) : json_number_value(value);
    return is_named || json_is_number(value);
}

/* An attempt's record sums up those before it, so only the attempts after it are read. */
static json_t *latest_within(const char *records, const json_t *settings,
                             const struct attempts *attempts, off_t most)
{
    AUTO_METRIC_READER reader = {.most = most};
    struct attempts open = {0};
    json_t *latest = json_object();

    for (size_t i = attempts->count; !json_object_size(latest) && i-- > 0;) {
        AUTO_FACTS facts = attempt_facts(&attempts->items[i]);
        json_object_update(latest, facts.metrics);
        if (attempts->items[i].verdict == VERDICT_NONE && i + open.count + 1 == attempts->count)
            open = (struct attempts){attempts->items + i, open.count + 1};
    }
    if (open.count || most == RECORD_BYTES)
        metric_reader_read(&reader, &(struct metric_run){records, settings, &open});
    for (size_t i = 0; i < reader.count; i++) {
        const struct metric_field *field = &reader.metrics[i].latest;
        if (json_object_size(latest) < MOST_METRICS || json_object_get(latest, field->name.data))
            json_object_set_new(latest, field->name.data,
                                field->text.length
                                    ? json_loads(field->text.data, JSON_DECODE_ANY, NULL)
                                    : metric_number(field->value));
    }
    return latest;
}

json_t *metrics_latest(const char *records, const json_t *settings, const struct attempts *attempts)
{
    return latest_within(records, settings, attempts, RECORD_BYTES);
}

json_t *metrics_recent(const char *records, const json_t *settings, const struct attempts *attempts)
{
    return latest_within(records, settings, attempts, LISTING_BYTES);
}
