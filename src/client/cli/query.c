#include "client/cli/query.h"

#include <ctype.h>
#include <float.h>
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
#include "os/progress.h"

void query_free(struct query *query)
{
    if (query->pattern && regex_gave_up(query->pattern))
        note(
            "--grep took too much work, so matches may be missing; avoid a repeat inside a repeat");
    regex_free(query->pattern);
    strvec_free(&query->tags);
    strvec_free(&query->mean_over);
    strvec_free(&query->style.names);
    strvec_free(&query->style.asked);
    if (query->where)
        conditions_free(query->where);
    free(query->where);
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
    for (const char *const *name = WORDS("tag", "where", "since", "before", "project"); *name;
         name++) {
        const char *text = option_text(args, *name);
        /* An unset variable in a script must not widen the choice. */
        if (text && (!*text || (text_equal(*name, "tag") && !query->tags.count)))
            return error_usage(err, "--%s is empty", *name);
        query->by_label = query->by_label || text;
    }
    query->where = option_is_set(args, "where") ? xcalloc(1, sizeof *query->where) : NULL;
    if (query->where && conditions_parse(query->where, option_text(args, "where"), err) < 0)
        return error_wrap(err, "--where");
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

static int read_output(struct query *query, const struct arguments *args, struct error *err)
{
    static const char *const names[] = {"", "json", "csv", "markdown", "latex"};

    for (enum output output = OUTPUT_LATEX; output > OUTPUT_TABLE; output--) {
        if (option_is_set(args, names[output]) && query->output != OUTPUT_TABLE)
            return error_usage(err, "give either --%s or --%s", names[query->output],
                               names[output]);
        query->output = option_is_set(args, names[output]) ? output : query->output;
    }
    if (query->output > OUTPUT_JSON && option_is_set(args, "watch"))
        return error_usage(err, "give either --%s or --watch", names[query->output]);
    return 0;
}

static int read_style(struct query *query, const struct arguments *args, struct error *err)
{
    struct table_style *style = &query->style;
    const char *columns = option_text(args, "columns");
    const char *digits = option_text(args, "digits");
    long count = 0;

    style->at = option_text(args, "at");
    if (style->at && (*style->at == '-' || !*(order_best_of(style->at, &(bool){false}) ?: "")))
        return error_usage(
            err, "--at takes min:METRIC or max:METRIC, such as min:val/loss, not '%s'", style->at);
    if (digits && (!number_parse(digits, &count) || count > DBL_DIG))
        return error_usage(err, "--digits takes a number from 0 to %d, not '%s'", DBL_DIG, digits);
    style->has_digits = digits;
    style->digits = (int)count;
    strvec_split(&style->names, columns ?: "", ',');
    for (size_t i = 0; i < style->names.count; i++)
        strvec_add_unique(&style->asked, text_trim(style->names.items[i]));
    if (columns && (!*columns || strvec_has(&style->names, "")))
        return error_usage(err, "--columns takes names with commas between, not '%s'", columns);
    if (query->sort)
        strvec_add_unique(&style->asked, query->sort + (*query->sort == '-'));
    query->needs_runs = columns || style->at || digits || query->mean_over.count ||
                        query->output >= OUTPUT_MARKDOWN || option_is_set(args, KEY(metrics)) ||
                        order_best_of(query->sort, &(bool){false});
    return 0;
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
    strvec_split(&query->mean_over, over ? over : "", ',');
    if (over && !*over)
        return error_usage(err, "--mean-over needs a parameter's name, such as seed");
    return read_output(query, args, err) < 0 ? -1 : read_style(query, args, err);
}

bool query_takes_text(const struct query *query, const char *text)
{
    return !query->pattern || (text && regex_match(query->pattern, text, strlen(text)));
}

static bool meets_conditions(const struct query *query, const struct row_list *one)
{
    AUTO_ROW row = {.list = one};

    row_read(&row, 0);
    return conditions_hold(query->where, &row);
}

bool query_takes_described(const struct query *query, json_t *run)
{
    AUTO_ROW_LIST one = {0};

    if (!query->where)
        return true;
    AUTO_JSON *runs = json_pack("[O]", run);
    row_list_add_described(&one, runs);
    return meets_conditions(query, &one);
}

int query_check_conditions(const struct query *query, struct error *err)
{
    return query->where ? conditions_check(query->where, err) : 0;
}

bool query_takes_run(const struct query *query, const struct submission *sub, const struct run *run)
{
    if (!query->any_state && !query->states[run->state])
        return false;
    for (size_t i = 0; i < query->tags.count; i++)
        if (!labels_have(&sub->labels, run->index, query->tags.items[i]))
            return false;
    AUTO_ROW_LIST one = {.style.at = query->style.at};
    if (query->where)
        row_list_add_run(&one, sub, run);
    if (query->where && !meets_conditions(query, &one))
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
    AUTO_PROGRESS progress = {"choosing runs", .total = (size_t)ranges_size(&target->runs)};
    RANGES_FOREACH (&target->runs, index) {
        if (query_takes_run(query, sub, &sub->runs[index - 1]))
            ranges_add(&runs, index);
        progress_step(&progress);
    }
    return runs;
}

void query_add_runs(const struct query *query, const struct target *target, struct row_list *rows)
{
    AUTO_RANGES runs = query_choose_runs(query, target);
    AUTO_PROGRESS progress = {"reading results", .total = (size_t)ranges_size(&runs)};

    RANGES_FOREACH (&runs, index) {
        row_list_add_run(rows, &target->sub, &target->sub.runs[index - 1]);
        progress_step(&progress);
    }
}

static int check_best_steps(const struct row_list *rows, struct error *err)
{
    const char *metric = order_best_of(rows->style.at, &(bool){false});
    long judged = row_list_find(rows, ROW_METRICS, metric);
    AUTO_ROW row = {.list = rows};
    AUTO_STRVEC without = {0};
    AUTO_STRVEC elsewhere = {0};
    AUTO_JSON *names = json_object();

    for (size_t i = ROW_FIELD_COUNT; i < rows->column_count; i++) {
        const struct row_column *column = &rows->columns[i];
        if (column->group != ROW_METRICS)
            continue;
        json_set_bool(names, column->name, true);
        if (!column->filled &&
            (!rows->style.names.count || strvec_has(&rows->style.names, column->name)))
            strvec_add(&elsewhere, column->name);
    }
    if (judged < 0)
        return refuse_name("--at", metric, names, err);
    for (size_t i = 0; i < rows->count; i++) {
        row_read(&row, i);
        if (row.figures.attempt && !row_cell(&row, (size_t)judged).text)
            strvec_add(&without, row_cell(&row, ROW_ID).text ?: "");
    }
    AUTO_FREE char *runs = strvec_name_some(&without, 3);
    AUTO_FREE char *metrics = strvec_name_some(&elsewhere, 3);
    if (without.count)
        note("no best step is known for %s: %s had no finite value, or its files are gone", runs,
             metric);
    if (elsewhere.count && rows->columns[judged].filled)
        note("not reported at the best step: %s; without --at, ls has the last values", metrics);
    return 0;
}

int query_check_runs(const struct query *query, const struct row_list *rows, struct error *err)
{
    if (rows->count && query->style.at && check_best_steps(rows, err) < 0)
        return -1;
    return means_check(rows, &query->mean_over, err);
}

char *query_costly_names(const struct query *query)
{
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < query->style.asked.count; i++)
        if (name_is_costly(query->style.asked.items[i]))
            strvec_add(&names, query->style.asked.items[i]);
    for (size_t i = 0; query->where && i < query->where->count; i++)
        if (name_is_costly(query->where->items[i].name))
            strvec_add(&names, query->where->items[i].name);
    return names.count ? strvec_join(&names, ",") : NULL;
}

int query_arrange(const struct query *query, struct row_list *rows, struct error *err)
{
    rows->style = query->style;
    if (query->mean_over.count)
        means_replace_runs(rows, &query->mean_over, !query->any_state);
    rows->order = query->sort;
    /* A search is judged by other values than those. */
    if (!query->style.at)
        ranking_apply(rows);
    return query->sort ? row_list_sort(rows, err) : 0;
}
