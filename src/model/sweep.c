#include "model/sweep.h"

#include <stdlib.h>

static long range_field(const json_t *item, size_t field)
{
    return (long)json_integer_value(json_array_get(item, field));
}

static long item_size(const json_t *item)
{
    if (!json_is_array(item))
        return 1;
    double span = (double)range_field(item, 1) - (double)range_field(item, 0);
    if (span > SWEEP_MAX_RUNS || span < -SWEEP_MAX_RUNS)
        return SWEEP_MAX_RUNS + 1;
    return labs(range_field(item, 1) - range_field(item, 0)) + 1;
}

long sweep_value_count(const json_t *items)
{
    long count = 0;

    for (size_t i = 0; i < json_array_size(items); i++)
        count += item_size(json_array_get(items, i));
    return MAX(count, 1);
}

char *sweep_value_at(const json_t *items, long position)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (position >= item_size(item)) {
            position -= item_size(item);
            continue;
        }
        if (!json_is_array(item))
            return xstrdup(json_text_at(items, i));
        long first = range_field(item, 0);
        int width = (int)(range_field(item, 2) & 31);
        return xformat("%0*ld", width,
                       first + (range_field(item, 1) < first ? -position : position));
    }
    return xstrdup("");
}

char *sweep_format(const json_t *items)
{
    AUTO_STRVEC parts = {0};

    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        int width = (int)(range_field(item, 2) & 31);
        if (json_is_array(item))
            strvec_format(&parts, "%0*ld..%0*ld", width, range_field(item, 0), width,
                          range_field(item, 1));
        else
            strvec_add(&parts, json_text_at(items, i));
    }
    return strvec_join(&parts, ",");
}
