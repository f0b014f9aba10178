#include "client/view/conditions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "core/sweep.h"

static const char signs[] = "<>=!";

void conditions_free(struct conditions *conditions)
{
    for (size_t i = 0; i < conditions->count; i++) {
        free(conditions->items[i].name);
        free(conditions->items[i].obstacle);
        strvec_free(&conditions->items[i].values);
    }
    free(conditions->items);
    json_decref(conditions->names);
    *conditions = (struct conditions){0};
}

/* The length up to the first of `stops` outside quotes and brackets. */
static size_t span_outside(const char *text, const char *stops)
{
    const char *at = text;

    for (int depth = 0; *at && (depth || !strchr(stops, *at)); at++) {
        const char *closing = strchr("'\"", *at) ? strchr(at + 1, *at) : NULL;
        depth += strchr("[({", *at) ? 1 : strchr("])}", *at) && depth ? -1 : 0;
        at = closing ?: at;
    }
    return (size_t)(at - text);
}

static char *unquoted(char *text)
{
    size_t length = strlen(text = text_trim(text));
    bool is_quoted = length > 1 && strchr("'\"", *text) && text[length - 1] == *text;

    return is_quoted ? xstrndup(text + 1, length - 2) : xstrdup(text);
}

static double number_of(const char *text, enum value_kind kind)
{
    char *end;
    double number = strtod(text, &end);
    bool is_bare = end > text && !*end;
    long amount;

    if (kind != VALUE_IN_BYTES && kind != VALUE_IN_SECONDS)
        return is_bare ? number : NAN;
    /* JSON has bytes and seconds where a setting has megabytes and minutes. */
    if (is_bare)
        return number == 0 ? 0 : NAN;
    return (kind == VALUE_IN_BYTES ? size_parse : duration_parse)(text, &amount) ? (double)amount
                                                                                 : NAN;
}

static bool is_an_order(const struct condition *condition)
{
    return condition->takes_less != condition->takes_more;
}

static int add_value(struct condition *condition, char *text, struct error *err)
{
    text = text_trim(text);
    if (!*text)
        return error_usage(err, "a value of '%s' is missing", condition->name);
    if (text[span_outside(text, "<>=")])
        return error_usage(err,
                           "'%s' is no value; put a comma between conditions, or quotes "
                           "around the value",
                           text);
    strvec_add_owned(&condition->values, unquoted(text));
    bool is_amount = false;
    for (enum value_kind kind = VALUE_A_NUMBER; kind <= VALUE_IN_SECONDS; kind++)
        is_amount = is_amount || !isnan(number_of(condition->values.items[0], kind));
    if (is_an_order(condition) && !is_amount)
        return error_usage(err, "< and > take a number, not '%s'", text);
    return 0;
}

static int add_piece(struct conditions *all, char *piece, struct error *err)
{
    char *sign = piece + span_outside(piece, signs);
    struct condition *last = all->count ? &all->items[all->count - 1] : NULL;

    if (!*sign && last && !is_an_order(last))
        return add_value(last, piece, err);
    AUTO_FREE char *relation = xstrndup(sign, strspn(sign, signs));
    AUTO_FREE char *name = xstrndup(piece, (size_t)(sign - piece));
    if (!*text_trim(name) || words_find(WORDS("=", "==", "!=", "<", "<=", ">", ">="), relation) < 0)
        return error_usage(err,
                           "'%s' is no condition, such as 'lr<1e-3'; the signs are =, !=, <, "
                           "<=, > and >=",
                           piece);
    last = APPEND(all->items, all->count);
    *last = (struct condition){unquoted(name), .takes_less = strchr("<!", *relation),
                               .takes_equal = *relation != '!' && strchr(relation, '='),
                               .takes_more = strchr(">!", *relation)};
    return add_value(last, sign + strlen(relation), err);
}

int conditions_parse(struct conditions *conditions, const char *text, struct error *err)
{
    do {
        AUTO_FREE char *piece = xstrndup(text, span_outside(text, ","));
        text += strlen(piece);
        if (add_piece(conditions, piece, err) < 0)
            return -1;
    } while (*text++);
    return 0;
}

static bool is_same(const char *value, const char *wanted, enum value_kind kind)
{
    if (kind != VALUE_AS_TYPED)
        return text_equal(value, wanted) ||
               number_of(value, VALUE_A_NUMBER) == number_of(wanted, kind);
    /* Python, YAML and JSON each spell these in their own way. */
    for (const char *const *word = WORDS("true", "false", "nan"); *word; word++)
        if (strcasecmp(value, *word) == 0)
            return strcasecmp(wanted, *word) == 0;
    return values_agree(value, wanted);
}

static bool holds(const struct condition *condition, const char *value, enum value_kind kind)
{
    bool is_among = false;

    if (is_an_order(condition)) {
        double number = number_of(value, VALUE_A_NUMBER);
        double bound = number_of(condition->values.items[0], kind);
        return (condition->takes_less && number < bound) ||
               (condition->takes_equal && number == bound) ||
               (condition->takes_more && number > bound);
    }
    for (size_t i = 0; i < condition->values.count; i++)
        is_among = is_among || is_same(value, condition->values.items[i], kind);
    return is_among == condition->takes_equal;
}

/* Why the value and the condition cannot be compared, or NULL. */
static char *obstacle_to(const struct condition *condition, const struct row_value *value)
{
    const char *bound = condition->values.items[0];

    if (value->kind > VALUE_A_NUMBER && isnan(number_of(bound, value->kind)))
        return xformat("%s takes a unit, as in %s, not '%s'", condition->name,
                       value->kind == VALUE_IN_BYTES ? "500M or 2G" : "90s or 2h", bound);
    if (!is_an_order(condition))
        return NULL;
    if (isnan(number_of(bound, value->kind)))
        return xformat("%s is compared with a plain number, not '%s'", condition->name, bound);
    if (isnan(number_of(value->text, VALUE_A_NUMBER)) && !text_equal(value->text, "NaN"))
        return xformat("< and > take numbers, and %s has values such as '%s'", condition->name,
                       value->text);
    return NULL;
}

static bool holds_in_row(struct conditions *all, struct condition *condition, struct row *row)
{
    AUTO_ROW_VALUE value = row_value(row, condition->name);
    char *obstacle = value.text ? obstacle_to(condition, &value) : NULL;

    if (obstacle)
        string_replace(&condition->obstacle, obstacle);
    if (!value.text && !condition->was_judged)
        row_collect_names(row, all->names = all->names ?: json_object());
    if (!value.text || obstacle)
        return false;
    condition->was_judged = true;
    return holds(condition, value.text, value.kind);
}

/* One that has yet to be judged is tried in any case, so that a mistake in it comes to light. */
bool conditions_hold(struct conditions *conditions, struct row *row)
{
    bool all_hold = true;

    for (size_t i = 0; i < conditions->count; i++)
        if (all_hold || !conditions->items[i].was_judged)
            all_hold = holds_in_row(conditions, &conditions->items[i], row) && all_hold;
    return all_hold;
}

int conditions_check(const struct conditions *conditions, struct error *err)
{
    for (size_t i = 0; i < conditions->count; i++) {
        const struct condition *condition = &conditions->items[i];
        if (!condition->was_judged && condition->obstacle)
            return error_usage(err, "--where: %s", condition->obstacle);
        if (!condition->was_judged && conditions->names)
            return refuse_name("--where", condition->name, conditions->names, err);
    }
    return 0;
}
