#include "plugins/metrics/number.h"

#include <ctype.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/text.h"

enum {
    MOST_DIGITS = 19, /* That fit in 64 bits, */
    MOST_PLACES = 27  /* as does 5 to this power. */
};

static const char *const non_numbers[] = {"NaN", "Infinity", "-Infinity", NULL};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static const char *take_digits(const char *at, uint64_t *digits)
{
    for (; is_digit(*at); at++)
        *digits = *digits * 10 + (uint64_t)(*at - '0');
    return at;
}

/* digits / 10^places, rounded rightly. */
static double divide(uint64_t digits, int places)
{
    static const uint64_t fives[MOST_PLACES + 1] = {1,
                                                    5,
                                                    25,
                                                    125,
                                                    625,
                                                    3125,
                                                    15625,
                                                    78125,
                                                    390625,
                                                    1953125,
                                                    9765625,
                                                    48828125,
                                                    244140625,
                                                    1220703125,
                                                    6103515625,
                                                    30517578125,
                                                    152587890625,
                                                    762939453125,
                                                    3814697265625,
                                                    19073486328125,
                                                    95367431640625,
                                                    476837158203125,
                                                    2384185791015625,
                                                    11920928955078125,
                                                    59604644775390625,
                                                    298023223876953125,
                                                    1490116119384765625,
                                                    7450580596923828125};
    uint64_t divisor = fives[places];
    double twos = (double)(1L << places);

    /* Both are exact as doubles, so one division does. */
    if (!digits || (digits >> DBL_MANT_DIG == 0 && divisor >> DBL_MANT_DIG == 0))
        return (double)(int64_t)digits / ((double)(int64_t)divisor * twos);
    /* Else a whole quotient of 62 bits or more, whose last tells of a remainder. */
    int lead = __builtin_clzll(digits);
    int shift = 62 - __builtin_clzll(divisor);
    unsigned __int128 dividend = (unsigned __int128)(digits << lead) << 62;
    uint64_t normal = divisor << (62 - shift);
    uint64_t quotient = (uint64_t)(dividend / normal);
    quotient |= (unsigned __int128)quotient * normal != dividend;
    return (double)(int64_t)quotient / twos / (double)(1UL << lead) * 2 /
           (double)(1UL << (shift + 1));
}

double number_read(const char *text, char **end)
{
    const char *start = text + (*text == '-');
    const char *at = start;
    uint64_t digits = 0;
    uint64_t exponent = 0;
    long places = 0;

    while (*at == '0')
        at++;
    const char *first = at;
    long count = (at = take_digits(at, &digits)) - first;
    bool has_digits = at > start;
    if (*at == '.') {
        const char *fraction = ++at;
        while (!count && *at == '0')
            at++;
        first = at;
        count += (at = take_digits(at, &digits)) - first;
        places = at - fraction;
    }
    has_digits = has_digits || places;
    if (*at == 'e' && (at[1] == '-' || at[1] == '+') && is_digit(at[2]) && is_digit(at[3]) &&
        !is_digit(at[4])) {
        long sign = at[1] == '-' ? 1 : -1;
        at = take_digits(at + 2, &exponent);
        places += sign * (long)exponent;
    }
    if (!has_digits || count > MOST_DIGITS || places < 0 || places > MOST_PLACES ||
        (unsigned char)((*at | 0x20) - 'a') < 26)
        return strtod(text, end);
    *end = (char *)at;
    double value = divide(digits, (int)places);
    return *text == '-' ? -value : value;
}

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
