#include "base/units.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

enum {
    MINUTE = 60,
    HOUR = 3600,
    DAY = 86400
};
static const double longest_duration = 100.0 * 365 * DAY;
static const double largest_size = 1e18;
static const char time_letters[] = "dhms";
static const long time_units[] = {DAY, HOUR, MINUTE, 1};
static const char size_letters[] = "KMGT";

static bool decimal_scan(const char **cursor, double *value)
{
    long whole;

    if (!number_scan(cursor, &whole))
        return false;
    *value = (double)whole;
    if (**cursor != '.')
        return true;
    const char *digits = ++*cursor;
    if (!number_scan(cursor, &whole))
        return false;
    double fraction = (double)whole;
    for (; digits < *cursor; digits++)
        fraction /= 10;
    *value += fraction;
    return true;
}

/* M, M:S, H:M:S, D-H, D-H:M or D-H:M:S. A field may overflow, as in 4320:00. */
static bool clock_duration(const char *text, double *total)
{
    long fields[4];
    size_t count = 0;
    bool has_days = strchr(text, '-');

    for (;; text++) {
        if (count == COUNT_OF(fields) || !number_scan(&text, &fields[count++]))
            return false;
        if (*text != (has_days && count == 1 ? '-' : ':'))
            break;
    }
    if (*text || (!has_days && count > 3))
        return false;
    size_t first_unit = has_days ? 0 : count == 3 ? 1 : 2;
    *total = 0;
    for (size_t i = 0; i < count; i++)
        *total += (double)fields[i] * (double)time_units[first_unit + i];
    return true;
}

static bool lettered_duration(const char *text, double *total)
{
    const char *allowed = time_letters;

    *total = 0;
    do {
        double amount;
        if (!decimal_scan(&text, &amount) || !*text)
            return false;
        const char *letter = strchr(allowed, tolower((unsigned char)*text++));
        if (!letter)
            return false;
        *total += amount * (double)time_units[letter - time_letters];
        allowed = letter + 1;
    } while (*text);
    /* Rounding this to zero would mean no limit. */
    return *total == 0 || *total >= 1;
}

bool duration_parse(const char *text, long *seconds)
{
    double total = 0;
    bool endless =
        !strcasecmp(text, "unlimited") || !strcasecmp(text, "infinite") || !strcmp(text, "-1");

    if (!endless && !clock_duration(text, &total) && !lettered_duration(text, &total))
        return false;
    if (total > longest_duration)
        return false;
    *seconds = (long)(total + 0.5);
    return true;
}

char *duration_format(double seconds)
{
    long rest = seconds > 0 && seconds < longest_duration ? (long)(seconds + 0.5) : 0;
    size_t unit = 0;

    while (unit < 3 && rest < time_units[unit])
        unit++;
    long minor = unit < 3 ? rest % time_units[unit] / time_units[unit + 1] : 0;
    struct strbuf text = {0};
    strbuf_add_number(&text, rest / time_units[unit]);
    strbuf_add_char(&text, time_letters[unit]);
    if (minor) {
        strbuf_add_number(&text, minor);
        strbuf_add_char(&text, time_letters[unit + 1]);
    }
    return text.data;
}

bool size_parse(const char *text, long *bytes)
{
    double amount;

    if (!decimal_scan(&text, &amount))
        return false;
    const char *letter = strchr(size_letters, *text ? toupper((unsigned char)*text++) : 'M');
    if (!letter || (*text && strcasecmp(text, "B") != 0 && strcasecmp(text, "iB") != 0))
        return false;
    amount *= (double)(1L << (10 * (letter - size_letters + 1)));
    if (amount > largest_size)
        return false;
    *bytes = (long)amount;
    return true;
}

char *size_format(long bytes)
{
    double amount = (double)bytes / 1024;
    const char *letter = size_letters;

    if (bytes < 1024)
        return xformat("%ldB", bytes);
    for (; amount >= 1024 && letter[1]; letter++)
        amount /= 1024;
    return xformat("%.*f%c", amount < 10 && amount != (double)(long)amount, amount, *letter);
}
