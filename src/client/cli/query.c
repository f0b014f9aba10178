#include "client/cli/query.h"

#include <ctype.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "client/view/describe.h"
#include "client/view/means.h"
#include "client/view/ranking.h"
#include "client/view/rows.h"
#include "client/view/run_metrics.h"
#include "client/view/words.h"
#include "os/clock.h"
#include "os/path.h"

void query_free(struct query *query)
{
    if (query->pattern && regex_gave_up(query->pattern))
        note(
            "--grep took too much work, so matches may be missing; avoid a repeat inside a repeat");
    regex_free(query->pattern);
    strvec_free(&query->tags);
    strvec_free(&query->mean_over);
    free(query->project);
}

/* In local time. */
static bool parse_date(const char *text, double *when)
{
    for (const char *const *form = WORDS("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S",
                                         "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S");
         *form; form++) {
        struct tm date = {.tm_isdst = -1};
        const char *rest = strspn(text, "0123456789") == 4 ? strptime(text, *form, &date) : NULL;
        int day = date.tm_mday;
        if (rest && !*rest)
            return (*when = (double)mktime(&date)) > 0 && date.tm_mday == day;
    }
    return false;
}

bool age_parse(const char *text, long *seconds)
{
    static const char *const units[] = {"min", "w", "mo", NULL};
    static const long lengths[] = {60, 7L * 86400, 30L * 86400};
    const char *rest = text;
    long count;

    if (!number_scan(&rest, &count))
        return false;
    int unit = words_find(units, rest);
    if (unit >= 0)
        *seconds = MIN(count, LONG_MAX / lengths[unit]) * lengths[unit];
    /* Only with a unit, since the forms of a time limit would read 2026-12 as days and hours. */
    return unit >= 0 ||
           (isalpha((unsigned char)strchr(text, '\0')[-1]) && duration_parse(text, seconds));
}

int age_refuse_ambiguous(const char *option, const char *text, struct error *err)
{
    int length = (int)strspn(text, "0123456789.");

    if (!length || strcasecmp(text + length, "m") != 0)
        return 0;
    return error_usage(err, "--%s %s could be minutes or months; write %.*smin or %.*smo", option,
                       text, length, text, length, text);
}

static int read_time(const struct arguments *args, const char *name, double *when,
                     struct error *err)
{
    const char *text = option_text(args, name);
    long age;

    if (!text || parse_date(text, when))
        return 0;
    if (age_refuse_ambiguous(name, text, err) < 0)
        return -1;
    if (age_parse(text, &age))
        return *when = MAX(clock_now() - (double)age, 1), 0;
    return error_usage(err,
                       "--%s takes an age such as 30min, 12h, 7d, 2w or 6mo, or a date such as "
                       "2025-03-01 or '2025-03-01 14:00', not '%s'",
                       name, text);
}

/* A folder stands for the project that it is in. One that is gone may have been a project. */
static int read_project(struct query *query, const char *text, struct error *err)
{
    AUTO_FREE char *here = realpath(".", NULL);
    AUTO_CONFIG config = {0};

    if (!text || (!strchr(text, '/') && words_find(WORDS(".", "..", "~"), text) < 0))
        return query->project = xstrdup(text), 0;
    if (*ids_prefix() && *text != '/')
        return error_usage(err, "on a host, --project takes the project's name, not '%s'", text);
    query->project = path_absolute(here ?: "/", text);
    config.cwd = realpath(query->project, NULL);
    if (config.cwd && config_locate(&config, NULL) == 0)
        string_replace(&query->project, xstrdup(config_root(&config)));
    return 0;
}

static int read_label_filters(struct query *query, const struct arguments *args, struct error *err)
{
    tags_split(&query->tags, option_text(args, "tag") ?: "");
    for (const char *const *name = WORDS("tag", "since", "before", "project"); *name; name++) {
        const char *text = option_text(args, *name);
        /* An unset variable in a script must not widen the choice. */
        if (text && (!*text || (text_equal(*name, "tag") && !query->tags.count)))
            return error_usage(err, "--%s is empty", *name);
        query->by_label = query->by_label || text;
    }
    if (read_time(args, "since", &query->since, err) < 0 ||
        read_time(args, "before", &query->before, err) < 0)
        return -1;
    return read_project(query, option_text(args, "project"), err);
}

static int read_filters(struct query *query, const struct arguments *args, struct error *err)
{
    const char *pattern = option_text(args, "grep");
    AUTO_STRVEC names = {0};

    strvec_split(&names, json_get_text_or(args->options, "state", ""), ',');
    query->any_state = !names.count;
    for (size_t i = 0; i < names.count; i++) {
        int state = words_find(state_names, names.items[i]);
        if (state < 0) {
            AUTO_FREE char *all = shell_join(state_names);
            return error_usage(err, "'%s' is not a state; they are: %s", names.items[i], all);
        }
        query->states[state] = true;
    }
    if (pattern && !(query->pattern = regex_new(pattern, REGEX_SEARCH, err)))
        return error_wrap(err, "--grep takes a regular expression, and '%s' is not one", pattern);
    return 0;
}

static int read_patterns(const struct arguments *args, struct error *err)
{
    if (!option_is_set(args, KEY(metrics)))
        return 0;
    AUTO_JSON *patterns = option_as_setting(args, KEY(metrics), err);
    run_metrics_use_patterns(patterns);
    return patterns ? 0 : -1;
}

int query_read(struct query *query, const struct arguments *args, struct error *err)
{
    const char *over = option_text(args, "mean-over");

    if (read_filters(query, args, err) < 0 || read_label_filters(query, args, err) < 0 ||
        read_patterns(args, err) < 0)
        return -1;
    query->is_narrowed = query->by_label || query->pattern || !query->any_state;
    query->whole_history = option_is_set(args, "all") || query->is_narrowed;
    query->sort = option_text(args, "sort");
    query->output = option_is_set(args, "csv")    ? OUTPUT_CSV
                    : option_is_set(args, "json") ? OUTPUT_JSON
                                                  : OUTPUT_TABLE;
    strvec_split(&query->mean_over, over ? over : "", ',');
    if (over && !*over)
        return error_usage(err, "--mean-over needs a parameter's name, such as seed");
    for (const char *const *other = WORDS("json", "watch"); *other; other++)
        if (query->output == OUTPUT_CSV && option_is_set(args, *other))
            return error_usage(err, "give either --csv or --%s", *other);
    return 0;
}

bool query_takes_text(const struct query *query, const char *text)
{
    return !query->pattern || (text && regex_match(query->pattern, text, strlen(text)));
}

bool query_takes_run(const struct query *query, const struct submission *sub, const struct run *run)
{
    if (!query->any_state && !query->states[run->state])
        return false;
    for (size_t i = 0; i < query->tags.count; i++)
        if (!labels_have(&sub->labels, run->index, query->tags.items[i]))
            return false;
    if (!query->pattern)
        return true;

    AUTO_JSON *row = describe_run(sub, run);
    AUTO_FREE char *params = params_in_words(json_object_get(row, "params"));
    const json_t *attempts = json_object_get(row, "attempts");
    bool passes = query_takes_text(query, params);
    for (const char *const *key = WORDS("name", "command", "job_id", "reason", "note"); *key; key++)
        passes = passes || query_takes_text(query, json_get_text(row, *key));
    for (size_t i = 0; i < json_array_size(attempts); i++)
        passes =
            passes || query_takes_text(query, json_get_text(json_array_get(attempts, i), "job_id"));
    return passes;
}

static bool takes_tally(const struct query *query, const struct tally *tally)
{
    bool passes = query->any_state;

    for (size_t state = 0; state < STATE_COUNT; state++)
        passes = passes || (query->states[state] && tally->counts[state]);
    return passes;
}

static bool takes_origin(const struct query *query, double submitted, const char *project)
{
    const char *wanted = query->project;

    return submitted >= query->since && (query->before == 0 || submitted < query->before) &&
           (!wanted ||
            (project && text_equal(wanted, *wanted == '/' ? project : path_name(project))));
}

bool query_takes_digest(const struct query *query, const struct digest *digest)
{
    for (size_t i = 0; i < query->tags.count; i++)
        if (!strvec_has(&digest->tags, query->tags.items[i]) &&
            !strvec_has(&digest->run_tags, query->tags.items[i]))
            return false;
    return takes_tally(query, &digest->tally) &&
           takes_origin(query, digest->submitted, digest->project);
}

struct ranges query_choose_runs(const struct query *query, const struct target *target)
{
    const struct submission *sub = &target->sub;
    struct ranges runs = {0};

    if (!takes_origin(query, json_get_double(sub->plan.head, "time"), plan_project(&sub->plan)))
        return runs;
    RANGES_FOREACH (&target->runs, index)
        if (query_takes_run(query, sub, &sub->runs[index - 1]))
            ranges_add(&runs, index);
    return runs;
}

void query_add_runs(const struct query *query, const struct target *target, struct row_list *rows)
{
    AUTO_RANGES runs = query_choose_runs(query, target);

    RANGES_FOREACH (&runs, index)
        row_list_add_run(rows, &target->sub, &target->sub.runs[index - 1]);
}

static void replace_by_means(const struct query *query, struct row_list *rows)
{
    struct means means = {&query->mean_over, .any_state = !query->any_state};
    AUTO_ROW row = {.list = rows};

    for (size_t i = 0; i < rows->count; i++) {
        row_read(&row, i);
        AUTO_JSON *run = row_sketch(&row);
        means_add(&means, run);
    }
    AUTO_JSON *groups = means_finish(&means);
    row_list_free(rows);
    row_list_add_described(rows, groups);
}

int query_arrange(const struct query *query, struct row_list *rows, struct error *err)
{
    if (query->mean_over.count)
        replace_by_means(query, rows);
    rows->order = query->sort;
    ranking_apply(rows);
    return query->sort ? row_list_sort(rows, err) : 0;
}
