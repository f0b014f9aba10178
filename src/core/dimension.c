#include "core/dimension.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/sweep.h"

enum {
    USUAL_DIGITS = 6,
    STEP_DIGITS = 9,
    ALL_DIGITS = 17,
    HALVINGS = 50,
    MOST_TERMS = 100000,
    MOST_BETA_SHAPE = 1000
};

static const double largest_whole = 1e15;
/* A normal distribution ends this many deviations from its mean. */
static const double reach = 4;

enum rounding {
    ROUND_NOT,
    ROUND_STEPS,     /* From the lowest value on, if a third number is given. */
    ROUND_WHOLE,     /* The same, but by 1 if none is. */
    ROUND_MULTIPLES, /* Of the third number. */
};

static const struct form {
    const char *opening;
    enum scale scale;
    enum rounding rounding;
} forms[] = {
    {"uniform(", SCALE_LINEAR, ROUND_STEPS},
    {"loguniform(", SCALE_LOG, ROUND_NOT},
    {"randint(", SCALE_LINEAR, ROUND_WHOLE},
    {"lograndint(", SCALE_LOG, ROUND_WHOLE},
    {"normal(", SCALE_NORMAL, ROUND_NOT},
    {"lognormal(", SCALE_LOG_NORMAL, ROUND_NOT},
    {"beta(", SCALE_BETA, ROUND_NOT},
    {"quniform(", SCALE_LINEAR, ROUND_MULTIPLES},
    {"qloguniform(", SCALE_LOG, ROUND_MULTIPLES},
    {"qnormal(", SCALE_NORMAL, ROUND_MULTIPLES},
    {"qlognormal(", SCALE_LOG_NORMAL, ROUND_MULTIPLES},
    {"qbeta(", SCALE_BETA, ROUND_MULTIPLES},
    {"weighted(", SCALE_CHOICE, ROUND_NOT},
};

static const struct form *form_of(const char *text)
{
    for (size_t i = 0; i < COUNT_OF(forms); i++)
        if (text_after(text, forms[i].opening))
            return &forms[i];
    return NULL;
}

bool is_distribution(const char *text)
{
    return form_of(text);
}

void dimension_free(struct dimension *dimension)
{
    json_decref(dimension->list);
    free(dimension->weights);
    free(dimension->in_case);
}

static bool is_whole(double number)
{
    return number == floor(number) && fabs(number) <= largest_whole;
}

/* NaN unless all of the text is one. */
static double finite_number(const char *text)
{
    char *end;
    double number = strtod(text, &end);

    return end != text && !end[strspn(end, " ")] && isfinite(number) ? number : NAN;
}

/* What stands between the commas, up to the closing bracket. Nothing if that does not end it. */
static void split_arguments(const char *text, struct strvec *arguments)
{
    const char *start = text;
    size_t depth = 0;

    for (; text_ends_with(start, ")") && *text; text++) {
        if (!text[1] || (*text == ',' && !depth)) {
            strvec_format(arguments, "%.*s", (int)(text - start), start);
            start = text + 1;
        }
        depth += strchr("([{", *text) != NULL;
        depth -= depth && strchr(")]}", *text);
    }
}

static void take_list(struct dimension *dimension, json_t *items)
{
    dimension->list = items;
    dimension->high = (double)(sweep_value_count(items) - 1);
    dimension->step = 1;
    dimension->shape[0] = -0.5;
    dimension->shape[1] = dimension->high + 0.5;
}

static const char *read_weighted(struct dimension *dimension, const struct strvec *arguments)
{
    const char *fault = "takes values with their weights, as in weighted(adam:3,sgd:1)";
    AUTO_JSON *items = json_array();
    double total = 0;

    dimension->weights = xcalloc(arguments->count + 1, sizeof(double));
    for (size_t i = 0; i < arguments->count; i++) {
        char *colon = strrchr(arguments->items[i], ':');
        double weight = colon ? finite_number(colon + 1) : NAN;
        if (!(weight >= 0))
            return fault;
        *colon = '\0';
        total += dimension->weights[json_array_size(items)] = weight;
        if (weight > 0)
            json_array_append_new(items, json_text(text_trim(arguments->items[i])));
    }
    for (size_t i = 0; i < json_array_size(items); i++)
        dimension->weights[i] /= total;
    take_list(dimension, TAKE(items));
    return total > 0 && isfinite(total) ? NULL : fault;
}

static const char *set_ends(struct dimension *dimension)
{
    double first = dimension->low = dimension->shape[0];
    double second = dimension->high = dimension->shape[1];

    if (dimension->scale == SCALE_BETA) {
        dimension->low = 0;
        dimension->high = 1;
        return fmin(first, second) > 0 && fmax(first, second) <= MOST_BETA_SHAPE
                   ? NULL
                   : "needs two numbers above 0, and at most 1000";
    }
    if (dimension->scale == SCALE_LINEAR || dimension->scale == SCALE_LOG)
        return first >= second ? "needs its first bound below its second"
               : dimension->scale == SCALE_LOG && first <= 0 ? "needs bounds above 0"
                                                             : NULL;
    dimension->low = first - reach * second;
    dimension->high = first + reach * second;
    if (dimension->scale == SCALE_LOG_NORMAL) {
        dimension->low = fmax(exp(dimension->low), DBL_MIN);
        dimension->high = exp(dimension->high);
    }
    return dimension->low < dimension->high ? NULL : "needs a deviation above 0";
}

/* 0.1 times 3 is 0.3. */
static double tidy_multiple(double value, double step)
{
    AUTO_FREE char *text =
        is_whole(value) ? NULL
                        : xformat("%.*f", MAX(STEP_DIGITS - (int)floor(log10(step)), 0), value);

    return (text ? strtod(text, NULL) : value) + 0.0;
}

static const char *set_steps(struct dimension *dimension, enum rounding rounding)
{
    const double slack = 1e-9;
    double step = dimension->step;
    bool is_bounded = dimension->scale == SCALE_LINEAR || dimension->scale == SCALE_LOG;
    /* Where the ends were not written, what rounds to beyond them does no harm. */
    double margin = is_bounded || dimension->scale == SCALE_BETA ? slack : 0.5;
    double origin = rounding == ROUND_MULTIPLES ? 0 : dimension->low;
    double first = ceil((dimension->low - origin) / step - margin);
    double last = floor((dimension->high - origin) / step + margin);

    if (rounding == ROUND_WHOLE &&
        !(is_whole(dimension->low) && is_whole(dimension->high) && is_whole(step)))
        return "takes whole numbers";
    if (!(step > 0) || !(fmax(-first, last) <= 2 * largest_whole))
        return "needs a step above 0, and not a tiny one";
    first = dimension->scale == SCALE_LOG && rounding == ROUND_MULTIPLES ? fmax(first, 1) : first;
    if (first > last)
        return "has no multiple of its step between its bounds";
    dimension->low = tidy_multiple(origin + first * step, step);
    dimension->high = tidy_multiple(origin + last * step, step);
    if (rounding == ROUND_MULTIPLES)
        return NULL;
    /* So that the ends are as likely as their neighbours. */
    dimension->shape[0] = dimension->low - (dimension->scale == SCALE_LOG ? 0.5 : step / 2);
    dimension->shape[1] = dimension->high + step / 2;
    return NULL;
}

static const char *read_distribution(struct dimension *dimension, const char *text)
{
    const struct form *form = form_of(text);
    AUTO_STRVEC arguments = {0};
    double numbers[] = {NAN, NAN, form->rounding == ROUND_MULTIPLES ? NAN : 1};

    dimension->scale = form->scale;
    split_arguments(text_after(text, form->opening), &arguments);
    if (form->scale == SCALE_CHOICE)
        return read_weighted(dimension, &arguments);
    for (size_t i = 0; i < MIN(arguments.count, COUNT_OF(numbers)); i++)
        numbers[i] = finite_number(arguments.items[i]);
    if (!isfinite(numbers[1] - numbers[0]) || isnan(numbers[2]) ||
        arguments.count > (form->rounding == ROUND_NOT ? 2 : 3))
        return form->rounding == ROUND_MULTIPLES
                   ? "takes three numbers, of which the last is a step"
               : form->scale == SCALE_BETA ? "takes two numbers, alpha and beta"
               : form->scale > SCALE_LOG   ? "takes two numbers, the mean and the deviation"
                                           : "takes two numbers, the lowest and the highest";
    memcpy(dimension->shape, numbers, sizeof dimension->shape);
    const char *fault = set_ends(dimension);
    if (!fault && !isfinite(dimension->high - dimension->low))
        return "gives numbers that are too large";
    if (fault || (arguments.count == 2 && form->rounding != ROUND_WHOLE))
        return fault;
    dimension->step = numbers[2];
    return set_steps(dimension, form->rounding);
}

const char *dimension_read(struct dimension *dimension, const json_t *items)
{
    if (sweep_value_count(items) == 1)
        return read_distribution(dimension, json_text_at(items, 0));
    for (size_t i = 0; i < json_array_size(items); i++)
        if (is_distribution(json_text_at(items, i)))
            return "has a distribution in a list; give one or the other";
    dimension->scale = json_array_size(items) == 1 ? SCALE_LINEAR : SCALE_CHOICE;
    take_list(dimension, json_incref((json_t *)items));
    return dimension->high < SWEEP_MAX_RUNS ? NULL : "is too long a list; use randint";
}

double dimension_count(const struct dimension *dimension)
{
    return dimension->step > 0 ? round((dimension->high - dimension->low) / dimension->step) + 1
                               : INFINITY;
}

bool dimension_has(const struct dimension *dimension, double value)
{
    return value >= dimension->low && value <= dimension->high;
}

/* The share of a beta distribution below `x`, by its hypergeometric series on the nearer side. */
static double beta_share(double a, double b, double x)
{
    bool is_far = x > (a + 1) / (a + b + 2);
    double own = is_far ? b : a;
    double near = is_far ? 1 - x : x;
    double sum = 1;
    double term = 1;

    for (int n = 0; n < MOST_TERMS && term > DBL_EPSILON * sum; n++)
        sum += term *= near * (a + b + n) / (own + 1 + n);
    sum *= exp(lgamma(a + b) - lgamma(a) - lgamma(b) + a * log(x) + b * log1p(-x)) / own;
    return is_far ? 1 - sum : sum;
}

double dimension_to_unit(const struct dimension *dimension, double value)
{
    double a = dimension->shape[0];
    double b = dimension->shape[1];
    double below = 0;

    if (dimension->weights && dimension_has(dimension, value)) {
        for (size_t i = 0; i < (size_t)value; i++)
            below += dimension->weights[i];
        return below + dimension->weights[(size_t)value] / 2;
    }
    switch (dimension->scale) {
    case SCALE_LOG:
        return (log(fmax(value, DBL_MIN)) - log(a)) / (log(b) - log(a));
    case SCALE_NORMAL:
        return erfc((a - value) / b * M_SQRT1_2) / 2;
    case SCALE_LOG_NORMAL:
        return erfc((a - log(fmax(value, DBL_MIN))) / b * M_SQRT1_2) / 2;
    case SCALE_BETA:
        return beta_share(a, b, fmin(fmax(value, 0), 1));
    default:
        return (value - a) / (b - a);
    }
}

static double quantile(const struct dimension *dimension, double unit)
{
    double a = dimension->shape[0];
    double b = dimension->shape[1];
    bool is_beta = dimension->scale == SCALE_BETA;
    double low = is_beta ? 0 : -reach;
    double high = is_beta ? 1 : reach;
    size_t position = 0;

    if (dimension->weights) {
        while ((double)position < dimension->high && (unit -= dimension->weights[position]) > 0)
            position++;
        return (double)position;
    }
    if (dimension->scale == SCALE_LOG)
        return exp(log(a) + unit * (log(b) - log(a)));
    if (dimension->scale == SCALE_LINEAR || dimension->scale == SCALE_CHOICE)
        return a + unit * (b - a);
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (low + high) / 2;
        double below = is_beta ? beta_share(a, b, middle) : erfc(-middle * M_SQRT1_2) / 2;
        *(below < unit ? &low : &high) = middle;
    }
    return is_beta ? high : dimension->scale == SCALE_NORMAL ? a + b * low : exp(a + b * low);
}

/* Few digits, since people read them; more for a narrow range far from 0. */
static double round_real(const struct dimension *dimension, double value)
{
    double narrowness = fabs(value) / (dimension->high - dimension->low);
    int digits = USUAL_DIGITS + (narrowness > 10 ? (int)log10(narrowness) : 0);
    AUTO_FREE char *text = xformat("%.*g", MIN(digits, ALL_DIGITS), value);

    return strtod(text, NULL);
}

double dimension_from_unit(const struct dimension *dimension, double unit)
{
    double low = dimension->low;
    double step = dimension->step;
    double value = quantile(dimension, unit);

    value = step > 0 ? tidy_multiple(low + round((value - low) / step) * step, step)
                     : round_real(dimension, value);
    return fmin(fmax(value, low), dimension->high);
}

double dimension_after(const struct dimension *dimension, double value)
{
    return tidy_multiple(value + dimension->step, dimension->step);
}

char *dimension_format(const struct dimension *dimension, double value)
{
    if (dimension->list)
        return sweep_value_at(dimension->list, (long)value);
    if (dimension->step > 0 && is_whole(value))
        return xformat("%ld", (long)value);
    for (int digits = USUAL_DIGITS;; digits++) {
        AUTO_FREE char *text = xformat("%.*g", digits, value);
        if (digits == ALL_DIGITS || strtod(text, NULL) == value)
            return TAKE(text);
    }
}

double dimension_parse(const struct dimension *dimension, const char *text)
{
    if (!dimension->list)
        return finite_number(text);
    if (dimension->scale != SCALE_CHOICE) {
        AUTO_FREE char *first = sweep_value_at(dimension->list, 0);
        AUTO_FREE char *second = sweep_value_at(dimension->list, 1);
        return (finite_number(text) - finite_number(first)) /
               (finite_number(second) - finite_number(first));
    }
    for (long position = 0; (double)position <= dimension->high; position++) {
        AUTO_FREE char *listed = sweep_value_at(dimension->list, position);
        if (values_agree(listed, text))
            return (double)position;
    }
    return -1;
}
