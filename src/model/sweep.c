#include "model/sweep.h"

#include <stdlib.h>

#include "base/text.h"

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

static char *value_at(const json_t *items, long position)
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

static bool is_zipped(const json_t *settings, const char *name)
{
    const json_t *zip = json_object_get(settings, "zip");

    for (size_t i = 0; i < json_array_size(zip); i++)
        if (text_equal(json_text_at(zip, i), name))
            return true;
    return false;
}

long sweep_size(const json_t *settings)
{
    const char *name;
    json_t *items;
    long size = 1;
    bool zip_counted = false;

    json_object_foreach (json_object_get(settings, "params"), name, items) {
        bool zipped = is_zipped(settings, name);
        if (!zipped || !zip_counted)
            size = MIN(size * sweep_value_count(items), SWEEP_MAX_RUNS + 1);
        zip_counted = zip_counted || zipped;
    }
    return size;
}

json_t *sweep_positions(const json_t *settings, long point)
{
    json_t *positions = json_object();
    const char *name;
    json_t *items;
    long stride = sweep_size(settings);
    long zip_position = -1;

    json_object_foreach (json_object_get(settings, "params"), name, items) {
        bool zipped = is_zipped(settings, name);
        long position = zip_position;
        if (!zipped || zip_position < 0) {
            long count = sweep_value_count(items);
            stride = count ? MAX(stride / count, 1) : 1;
            position = count ? point / stride % count : 0;
        }
        zip_position = zipped ? position : zip_position;
        json_set_long(positions, name, position);
    }
    return positions;
}

long sweep_point_at(const json_t *settings, const json_t *positions)
{
    const char *name;
    json_t *items;
    long point = 0;
    bool zip_counted = false;

    json_object_foreach (json_object_get(settings, "params"), name, items) {
        bool zipped = is_zipped(settings, name);
        if (!zipped || !zip_counted)
            point = point * sweep_value_count(items) +
                    json_get_long(positions, name) % sweep_value_count(items);
        zip_counted = zip_counted || zipped;
    }
    return point;
}

json_t *sweep_point(const json_t *settings, long point)
{
    AUTO_JSON *positions = sweep_positions(settings, point);
    json_t *values = json_object();
    const char *name;
    json_t *items;

    json_object_foreach (json_object_get(settings, "params"), name, items) {
        AUTO_FREE char *value = value_at(items, json_get_long(positions, name));
        json_set_text(values, name, value);
    }
    return values;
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
