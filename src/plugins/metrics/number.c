#include "plugins/metrics/number.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

static const char *const non_numbers[] = {"NaN", "Infinity", "-Infinity", NULL};

/* Passes over quotes, brackets and the name of a type, as in np.array([. */
static const char *skip_wrappers(const char *text, bool *in_list)
{
    for (;; text++) {
        size_t length = 0;
        while (isalpha((unsigned char)*text) &&
               (isalnum((unsigned char)text[length]) || text[length] == '.'))
            length++;
        AUTO_FREE char *type = length && text[length] == '(' ? xstrndup(text, length) : NULL;
        if (type &&
            text_contains_any(type, WORDS("ensor", "rray", "float", "int32", "int64", "Decimal")))
            text += length;
        if (!*text || !strchr("'\"([ ", *text))
            return text;
        *in_list = *in_list || *text == '[';
    }
}

/* Copies 1,234,567 or 1_000 without the separators. Gives the rest, or `text` if it has none. */
static const char *join_thousands(const char *text, struct strbuf *plain)
{
    size_t length = strspn(text, "0123456789");
    char separator = text[length];

    if (!length || length > 3 || *text == '0' || (separator != ',' && separator != '_'))
        return text;
    strbuf_add(plain, text, length);
    for (text += length; *text == separator && strspn(text + 1, "0123456789") == 3; text += 4)
        strbuf_add(plain, text + 1, 3);
    return text;
}

/* The power of ten in 1.2k; -1 if it is in doubt, as in 512B. A unit such as kB or ms has none. */
static int exponent_of(const char *suffix, bool has_fraction)
{
    static const char letters[] = "kKMGBT";
    static const int exponents[] = {3, 3, 6, 9, 9, 12};
    const char *letter = *suffix ? strchr(letters, *suffix) : NULL;

    if (!letter || isalnum((unsigned char)suffix[1]))
        return 0;
    return *letter == 'B' && !has_fraction ? -1 : exponents[letter - letters];
}

bool number_in_words(const char *text, double *value)
{
    AUTO_STRBUF plain = {0};
    bool in_list = false;
    char *rest;

    *value = number_read(text, &rest);
    if (rest > text && !*rest)
        return true;
    text = skip_wrappers(text, &in_list);
    const char *after_minus = *text == '-' ? text + 1 : text_after(text, "\u2212");
    strbuf_add_text(&plain, after_minus ? "-" : "");
    strbuf_add_text(&plain, join_thousands(after_minus ? after_minus : text, &plain));
    *value = strtod(plain.data, &rest);
    if (rest == plain.data || (in_list && *rest != ']') ||
        (*rest && strchr(",:._dhm", *rest) && is_digit(rest[1])) ||
        (isalpha((unsigned char)rest[-1]) && isalnum((unsigned char)*rest)))
        return false;
    int exponent = exponent_of(rest, memchr(plain.data, '.', (size_t)(rest - plain.data)));
    if (exponent > 0)
        *value = round(*value * pow(10, exponent + 3)) / 1e3;
    return exponent >= 0;
}

bool number_in_text(const char *text, double *value)
{
    char *rest;

    *value = number_read(text, &rest);
    return rest > text
               ? !*rest || !rest[strspn(rest, " %")]
               : isalpha((unsigned char)*text) && strchr(text, '(') && number_in_words(text, value);
}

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

    *number = is_named              ? strtod(json_string_value(value), NULL)
              : json_is_null(value) ? NAN
                                    : json_number_value(value);
    return is_named || json_is_null(value) || json_is_number(value);
}
