#include "cli/query.h"

#include <string.h>

#include "base/text.h"
#include "view/describe.h"
#include "view/means.h"
#include "view/rows.h"
#include "view/words.h"

void query_free(struct query *query)
{
    if (query->pattern && regex_gave_up(query->pattern))
        note(
            "--grep took too much work, so matches may be missing; avoid a repeat inside a repeat");
    regex_free(query->pattern);
    strvec_free(&query->mean_over);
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

int query_read(struct query *query, const struct arguments *args, struct error *err)
{
    const char *over = option_text(args, "mean-over");

    if (read_filters(query, args, err) < 0)
        return -1;
    query->whole_history = option_is_set(args, "all") || query->pattern || !query->any_state;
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
    if (!query->pattern)
        return true;

    AUTO_JSON *row = describe_run(sub, run);
    AUTO_FREE char *params = params_in_words(json_object_get(row, "params"));
    const json_t *attempts = json_object_get(row, "attempts");
    bool passes = query_takes_text(query, params);
    for (const char *const *key = WORDS("name", "command", "job_id", "reason"); *key; key++)
        passes = passes || query_takes_text(query, json_get_text(row, *key));
    for (size_t i = 0; i < json_array_size(attempts); i++)
        passes =
            passes || query_takes_text(query, json_get_text(json_array_get(attempts, i), "job_id"));
    return passes;
}

bool query_takes_tally(const struct query *query, const struct tally *tally)
{
    bool passes = query->any_state;

    for (size_t state = 0; state < STATE_COUNT; state++)
        passes = passes || (query->states[state] && tally->counts[state]);
    return passes;
}

void query_add_runs(const struct query *query, const struct target *target, json_t *rows)
{
    RANGES_FOREACH (&target->runs, index)
        if (query_takes_run(query, &target->sub, &target->sub.runs[index - 1]))
            json_array_append_new(rows, describe_run(&target->sub, &target->sub.runs[index - 1]));
}

int query_arrange(const struct query *query, json_t *rows, struct error *err)
{
    if (query->mean_over.count) {
        AUTO_JSON *groups = means_over(rows, &query->mean_over, !query->any_state);
        json_array_clear(rows);
        json_array_extend(rows, groups);
    }
    return query->sort ? rows_sort(rows, query->sort, err) : 0;
}
