#include "core/sweep.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    MOST_PLACES = 400 /* No double has more. */
};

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
        long value = first + (range_field(item, 1) < first ? -position : position);
        struct strbuf text = {0};
        if (width > 1)
            return xformat("%0*ld", width, value);
        strbuf_add_number(&text, value);
        return text.data;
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

/* By its digits and not as a double, which would make two long numbers one. */
char *value_meaning(const char *value)
{
    const char *const decimal = "0123456789";
    const char *whole = value + (*value == '-');
    int whole_length = (int)strspn(whole, decimal);
    const char *fraction = whole + whole_length + (whole[whole_length] == '.');
    int fraction_length = (int)strspn(fraction, decimal);
    const char *rest = fraction + fraction_length;
    long exponent;

    /* 007 is a name, as of a shard. */
    if (!whole_length || (whole_length > 1 && *whole == '0') || (*rest != 'e' && *rest != 'E'))
        return xstrdup(value);
    bool is_small = *++rest == '-';
    if (!number_parse(rest + (is_small || *rest == '+'), &exponent) || exponent > MOST_PLACES)
        return xstrdup(value);
    long places = fraction_length + (is_small ? exponent : -exponent);
    AUTO_FREE char *digits = xformat("%0*d%.*s%.*s", (int)MAX(places, 1), 0, whole_length, whole,
                                     fraction_length, fraction);
    long count = (long)strlen(digits);
    for (; places > 0 && digits[count - 1] == '0'; places--)
        count--;
    if (places <= 0)
        return xstrdup(value);
    long zeros = MIN((long)strspn(digits, "0"), count - places - 1);
    return xformat("%.*s%.*s.%.*s", (int)(whole - value), value, (int)(count - places - zeros),
                   digits + zeros, (int)places, digits + count - places);
}

bool values_agree(const char *one, const char *other)
{
    AUTO_FREE char *first = value_meaning(one);
    AUTO_FREE char *second = value_meaning(other);

    return text_equal(first, second);
}

bool sweep_has(const json_t *items, const char *value)
{
    for (long position = sweep_value_count(items); position-- > 0;) {
        AUTO_FREE char *listed = sweep_value_at(items, position);
        if (values_agree(listed, value))
            return true;
    }
    return false;
}
