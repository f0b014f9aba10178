#include "config/hydra_sweep.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "core/sweep.h"
#include "os/path.h"
#include "os/pattern.h"

/* A range stays three numbers until the end, since Hydra casts and sorts those, not the values. */
struct sweep {
    const char *name;
    const struct hydra_use *use;
    struct strvec values;
    bool is_range;
    bool is_interval;
    bool is_log;
    bool is_real;
    bool is_shuffled;
    long double start;
    long double stop;
    long double step;
};

static const char *const casts[] = {"int", "float", "str", "bool", NULL};

static bool calls(const struct hydra_value *value, const char *const *functions)
{
    return value->kind == HYDRA_CALL && words_find(functions, value->function) >= 0;
}

static size_t count_positional(const struct hydra_value *call)
{
    size_t count = 0;

    while (count < call->count && !call->parts[count].keyword)
        count++;
    return count;
}

/* By its name, or else by its position. NULL if it was left out. */
static const struct hydra_value *argument(const struct hydra_value *call, const char *keyword,
                                          size_t position)
{
    for (size_t i = 0; i < call->count; i++)
        if (text_equal(call->parts[i].keyword, keyword))
            return &call->parts[i];
    return position < count_positional(call) ? &call->parts[position] : NULL;
}

/* What a cast, sort, shuffle or tag works on. NULL where that is all of its arguments. */
static const struct hydra_value *subject(const struct hydra_value *call)
{
    size_t count = count_positional(call);

    return argument(call, calls(call, casts) ? "value" : "sweep",
                    count == 1 || calls(call, WORDS("tag")) ? count - 1 : count);
}

bool hydra_is_sweep(const struct hydra_value *value)
{
    if (value->kind == HYDRA_COMMAS || calls(value, WORDS("choice", "range", "glob", "interval")))
        return true;
    if (!calls(value, casts) && !calls(value, WORDS("sort", "shuffle", "tag")))
        return false;
    return subject(value) ? hydra_is_sweep(subject(value)) : count_positional(value) > 1;
}

static bool read_number(const char *text, long double *number, bool *is_real)
{
    AUTO_STRBUF digits = {0};
    char *end;

    for (const char *c = text; *c; c++)
        strbuf_add(&digits, c, *c != '_');
    *number = strtold(strbuf_text(&digits), &end);
    *is_real = *is_real || strpbrk(text, ".eE");
    return digits.length && !*end && !text[strspn(text, "0123456789+-._eE")];
}

static int read_range(struct sweep *sweep, const struct hydra_value *call, struct error *err)
{
    const struct hydra_value *start = argument(call, "start", 0);
    const struct hydra_value *stop = argument(call, "stop", 1);
    const struct hydra_value *step = argument(call, "step", 2);

    sweep->is_range = true;
    if (!start || call->count != 1U + (stop != NULL) + (step != NULL) ||
        !read_number(stop ? start->text : "0", &sweep->start, &sweep->is_real) ||
        !read_number((stop ? stop : start)->text, &sweep->stop, &sweep->is_real) ||
        !read_number(step ? step->text : "1", &sweep->step, &sweep->is_real))
        return error_usage(err, "%s is not range(STOP) or range(START, STOP, STEP), in numbers",
                           call->text);
    return 0;
}

static int read_interval(struct sweep *sweep, const struct hydra_value *call, struct error *err)
{
    const struct hydra_value *start = argument(call, "start", 0);
    const struct hydra_value *end = argument(call, "end", 1);

    sweep->is_interval = sweep->is_real = true;
    if (!sweep->use->draws)
        return error_usage(err, "an interval has no list of values; use range or choice, or draw "
                                "from it with samples");
    if (!start || !end || call->count != 2 ||
        !read_number(start->text, &sweep->start, &sweep->is_real) ||
        !read_number(end->text, &sweep->stop, &sweep->is_real))
        return error_usage(err, "%s is not interval(START, END), in numbers", call->text);
    return 0;
}

/* So that a search knows the order of the values. */
static void range_to_distribution(struct sweep *sweep)
{
    long double step = fabsl(sweep->step);
    long double last = sweep->start + sweep->step * (long double)(sweep->values.count - 1);
    long double low = fminl(sweep->start, last);
    long double high = fmaxl(sweep->start, last);

    strvec_free(&sweep->values);
    if (!sweep->is_real && step == 1)
        strvec_format(&sweep->values, "%.0Lf..%.0Lf", low, high);
    else
        strvec_format(&sweep->values, "%s(%.15Lg,%.15Lg,%.15Lg)",
                      sweep->is_real ? "uniform" : "randint", low, high, step);
}

static int list_range(struct sweep *sweep, struct error *err)
{
    /* Rounding must not let in the end, as it would in range(0, 0.9, 0.3). */
    long double span = (sweep->stop - sweep->start) / sweep->step - (sweep->is_real ? 1e-9L : 0);

    if (sweep->step == 0 || !(span <= SWEEP_MAX_RUNS))
        return error_usage(err, "this range has more than %d values; check its step",
                           SWEEP_MAX_RUNS);
    for (long i = 0; i < span; i++) {
        long double value = sweep->start + i * sweep->step;
        value = fabsl(value / sweep->step) < 1e-9L && i ? 0 : value + 0;
        AUTO_FREE char *text = xformat(sweep->is_real ? "%.15Lg" : "%.0Lf", value);
        strvec_format(&sweep->values, "%s%s", text,
                      sweep->is_real && !strpbrk(text, ".e") ? ".0" : "");
    }
    return 0;
}

static char *unquoted(const struct hydra_value *value)
{
    size_t quotes = value->kind == HYDRA_QUOTED;

    return xstrndup(value->text + quotes, strlen(value->text) - 2 * quotes);
}

static bool matches_any(const struct hydra_value *patterns, const char *name)
{
    if (!patterns)
        return false;
    for (size_t i = 0; i < patterns->count; i++)
        if (matches_any(&patterns->parts[i], name))
            return true;
    AUTO_FREE char *pattern = unquoted(patterns);
    return patterns->kind != HYDRA_LIST && fnmatch(pattern, name, 0) == 0;
}

static void collect(const char *path, void *paths)
{
    strvec_add(paths, path);
}

/* The group's files in the project's usual folders for configuration, or else in any. */
static void find_options(const struct sweep *sweep, struct strvec *paths)
{
    const char *key = sweep->name + strspn(sweep->name, "+~");

    for (const char *const *place = WORDS("conf*", "*/conf*", "src/*/conf*", "**");
         *place && !paths->count; place++) {
        AUTO_FREE char *pattern = xformat("%s/%.*s/*.yaml", *place, (int)strcspn(key, "@"), key);
        pattern_match(sweep->use->project, pattern, collect, paths);
    }
    strvec_sort(paths);
}

static int read_glob(struct sweep *sweep, const struct hydra_value *call, struct error *err)
{
    AUTO_STRVEC paths = {0};

    find_options(sweep, &paths);
    if (!paths.count)
        return error_usage(err, "the project has no folder of this config group for glob to look "
                                "in; list the values");
    AUTO_FREE char *folder = path_parent(paths.items[0]);
    for (size_t i = 0; i < paths.count; i++) {
        AUTO_FREE char *other = path_parent(paths.items[i]);
        const char *file = path_name(paths.items[i]);
        AUTO_FREE char *option = xstrndup(file, strlen(file) - strlen(".yaml"));
        if (!text_equal(folder, other))
            return error_usage(err, "glob could mean %s or %s; list the values", folder, other);
        if (matches_any(argument(call, "include", 0), option) &&
            !matches_any(argument(call, "exclude", 1), option))
            strvec_add(&sweep->values, option);
    }
    strvec_sort(&sweep->values);
    return 0;
}

/* Hydra does the casting of a choice's values, when it reads each one. */
static int cast(struct sweep *sweep, const char *type, struct error *err)
{
    if (sweep->values.count && !sweep->use->is_for_hydra)
        return error_usage(err, "only Hydra can apply %s() to a choice; leave it out", type);
    for (size_t i = 0; i < sweep->values.count; i++)
        string_replace(&sweep->values.items[i], xformat("%s(%s)", type, sweep->values.items[i]));
    if (!sweep->is_range && !sweep->is_interval)
        return 0;
    sweep->is_real = text_equal(type, "float");
    if (sweep->is_real)
        return 0;
    sweep->start = truncl(sweep->start);
    sweep->stop = truncl(sweep->stop);
    sweep->step = truncl(sweep->step);
    return text_equal(type, "int") ? 0 : error_usage(err, "a range can only be int or float");
}

static int by_value(const void *a, const void *b, void *is_reversed)
{
    const char *first = *(char *const *)(*(bool *)is_reversed ? b : a);
    const char *second = *(char *const *)(*(bool *)is_reversed ? a : b);
    long double x;
    long double y;
    bool is_real = false;

    return read_number(first, &x, &is_real) && read_number(second, &y, &is_real)
               ? (x > y) - (x < y)
               : strcmp(first, second);
}

static void sort(struct sweep *sweep, const struct hydra_value *reverse)
{
    bool is_reversed = reverse && strcasecmp(reverse->text, "true") == 0;
    long double start = sweep->start;
    long double shift = is_reversed ? -fabsl(sweep->step) : fabsl(sweep->step);

    if (sweep->values.count)
        qsort_r(sweep->values.items, sweep->values.count, sizeof(char *), by_value, &is_reversed);
    if (sweep->is_range && (is_reversed ? start < sweep->stop : start > sweep->stop)) {
        sweep->start = sweep->stop + shift;
        sweep->stop = start + shift;
        sweep->step = -sweep->step;
    }
}

/* The same words give the same order, so that a dry run tells the truth. */
static int by_hash(const void *a, const void *b)
{
    return strcmp(hash_text(*(char *const *)a).hex, hash_text(*(char *const *)b).hex);
}

static int read_sweep(struct sweep *sweep, const struct hydra_value *value, struct error *err)
{
    if (calls(value, WORDS("range")))
        return read_range(sweep, value, err);
    if (calls(value, WORDS("glob")))
        return read_glob(sweep, value, err);
    if (calls(value, WORDS("interval")))
        return read_interval(sweep, value, err);
    const struct hydra_value *inner = subject(value);
    if (inner && hydra_is_sweep(inner)) {
        if (read_sweep(sweep, inner, err) < 0)
            return -1;
    } else {
        for (size_t i = 0; value->parts && i < count_positional(value); i++)
            strvec_add_owned(&sweep->values, sweep->use->is_for_hydra
                                                 ? xstrdup(value->parts[i].text)
                                                 : unquoted(&value->parts[i]));
    }
    for (size_t i = 0; calls(value, WORDS("tag")) && value->parts && i < value->count; i++) {
        AUTO_FREE char *tag = unquoted(&value->parts[i]);
        sweep->is_log = sweep->is_log || text_equal(tag, "log");
    }
    if (calls(value, WORDS("sort")))
        sort(sweep, argument(value, "reverse", value->count));
    sweep->is_shuffled = sweep->is_shuffled || calls(value, WORDS("shuffle"));
    return calls(value, casts) ? cast(sweep, value->function, err) : 0;
}

int hydra_expand(const struct hydra_value *value, const char *name, const struct hydra_use *use,
                 struct strvec *values, struct error *err)
{
    struct sweep sweep = {.name = name, .use = use};

    if (!hydra_is_sweep(value)) {
        strvec_add(values, value->text);
        return 0;
    }
    int result = read_sweep(&sweep, value, err);
    if (result == 0 && sweep.is_range)
        result = list_range(&sweep, err);
    if (result == 0 && sweep.is_interval)
        strvec_format(&sweep.values, "%s%s(%.15Lg,%.15Lg)", sweep.is_log ? "log" : "",
                      sweep.is_real ? "uniform" : "randint", sweep.start, sweep.stop);
    if (use->draws && sweep.is_range && !sweep.is_shuffled && sweep.values.count > 1)
        range_to_distribution(&sweep);
    if (result == 0 && !sweep.values.count)
        result = error_usage(err, "%s has no values", value->text);
    if (result == 0 && sweep.is_shuffled)
        qsort(sweep.values.items, sweep.values.count, sizeof(char *), by_hash);
    strvec_add_all(values, strvec_words(&sweep.values));
    strvec_free(&sweep.values);
    return result;
}
