#include "base/decimal.h"

#include <float.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_DIGITS = 19, /* That fit in 64 bits, */
    MOST_PLACES = 27  /* as does 5 to this power. */
};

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

static const double most = 1e15;

static bool needs_exponent(double value)
{
    return !(fabs(value) >= 1e-4 && fabs(value) < most);
}

/* False unless 15 digits do. */
static bool add_short(struct strbuf *out, double value)
{
    double size = fabs(value);
    double scale = 1;
    size_t places = 0;

    for (; size * scale * 10 < most; places++)
        scale *= 10;
    long digits = (long)(size * scale + 0.5);
    if ((double)digits / scale != size || (double)digits >= most)
        return false;
    for (; places && digits % 10 == 0; places--)
        digits /= 10;
    char text[sizeof "-0.000123456789012345"];
    char *first = text + sizeof text;
    for (size_t i = 0; digits || i <= places; i++, digits /= 10) {
        if (i && i == places)
            *--first = '.';
        *--first = (char)('0' + digits % 10);
    }
    if (value < 0)
        *--first = '-';
    strbuf_add(out, first, (size_t)(text + sizeof text - first));
    return true;
}

void number_write(struct strbuf *out, double value)
{
    char text[sizeof "-1.2345678901234567e-308"];
    char *end;

    if (!needs_exponent(value) && add_short(out, value))
        return;
    for (int digits = DBL_DIG + !needs_exponent(value); digits <= DBL_DECIMAL_DIG; digits++)
        if (snprintf(text, sizeof text, "%.*g", digits, value) && number_read(text, &end) == value)
            break;
    strbuf_add_text(out, text);
}
