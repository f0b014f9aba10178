#include <regex.h>

#include "base/text.h"
#include "cli/target.h"
#include "submit/reconcile.h"
#include "view/describe.h"
#include "view/listing.h"
#include "view/table.h"
#include "view/words.h"

enum {
    RECENT = 20
};

struct filter {
    bool any_state;
    bool states[STATE_COUNT];
    bool has_pattern;
    regex_t pattern;
};

static void filter_free(struct filter *filter)
{
    if (filter->has_pattern)
        regfree(&filter->pattern);
}

static int filter_read(struct filter *filter, const struct arguments *args, struct error *err)
{
    const char *pattern = option_text(args, "grep");
    AUTO_STRVEC names = {0};

    strvec_split(&names, json_get_text_or(args->options, "state", ""), ',');
    filter->any_state = !names.count;
    for (size_t i = 0; i < names.count; i++) {
        int state = words_find(state_names, names.items[i]);
        if (state < 0) {
            AUTO_FREE char *all = shell_join(state_names);
            return error_usage(err, "'%s' is not a state; they are: %s", names.items[i], all);
        }
        filter->states[state] = true;
    }
    if (pattern &&
        regcomp(&filter->pattern, pattern, REG_EXTENDED | REG_ICASE | REG_NOSUB | REG_NEWLINE) != 0)
        return error_usage(err, "--grep takes a regular expression, and '%s' is not one", pattern);
    filter->has_pattern = pattern;
    return 0;
}

static bool text_passes(const struct filter *filter, const char *text)
{
    return !filter->has_pattern || (text && regexec(&filter->pattern, text, 0, NULL, 0) == 0);
}

static bool run_passes(const struct filter *filter, const struct submission *sub,
                       const struct run *run)
{
    if (!filter->any_state && !filter->states[run->state])
        return false;
    if (!filter->has_pattern)
        return true;

    AUTO_JSON *row = describe_run(sub, run);
    AUTO_FREE char *params = params_in_words(json_object_get(row, "params"));
    const json_t *attempts = json_object_get(row, "attempts");
    bool passes = text_passes(filter, params);
    for (const char *const *key = WORDS("name", "command", "job_id", "reason"); *key; key++)
        passes = passes || text_passes(filter, json_get_text(row, *key));
    for (size_t i = 0; i < json_array_size(attempts); i++)
        passes =
            passes || text_passes(filter, json_get_text(json_array_get(attempts, i), "job_id"));
    return passes;
}

static bool tally_passes(const struct filter *filter, const struct tally *tally)
{
    bool passes = filter->any_state;

    for (size_t state = 0; state < STATE_COUNT; state++)
        passes = passes || (filter->states[state] && tally->counts[state]);
    return passes;
}

/* A submission that has ended costs two short reads, however many runs it has. */
static int add_submission(json_t *rows, struct invocation *call, long id,
                          const struct filter *filter, struct error *err)
{
    AUTO_JSON *head = store_load_head(&call->store, id);
    AUTO_SUBMISSION sub = {0};
    struct tally tally = {0};
    bool found = text_passes(filter, json_get_text(head, "command_line")) ||
                 text_passes(filter, json_get_text(head, "project"));

    if (!head || !found || !results_load_tally(&call->store, id, &tally)) {
        if (submission_open(&sub, &call->inquiry, id, err) < 0)
            return -1;
        tally = submission_tally(&sub, NULL);
    }
    for (long i = 0; !found && i < sub.plan.run_count; i++)
        found = run_passes(filter, &sub, &sub.runs[i]);
    if (found && tally_passes(filter, &tally))
        json_array_insert_new(rows, 0, describe_submission(id, head, &tally));
    return 0;
}

static void list_submissions(json_t *rows, struct invocation *call, const struct filter *filter)
{
    bool all = option_is_set(&call->args, "all") || filter->has_pattern || !filter->any_state;

    for (long id = store_last_id(&call->store); id > 0 && (all || json_array_size(rows) < RECENT);
         id--) {
        AUTO_ERROR err = {0};
        /* One damaged record must not hide the others. */
        if (store_has(&call->store, id) && add_submission(rows, call, id, filter, &err) < 0)
            note("%s", err.message);
    }
}

static int list_runs(json_t *rows, struct invocation *call, const struct filter *filter,
                     struct error *err)
{
    AUTO_TARGET target = {0};

    if (target_open(&target, call, first_word(call), TARGET_OR_LATEST, err) < 0)
        return -1;
    RANGES_FOREACH (&target.runs, index)
        if (run_passes(filter, &target.sub, &target.sub.runs[index - 1]))
            json_array_append_new(rows, describe_run(&target.sub, &target.sub.runs[index - 1]));
    return 0;
}

static int ls_main(struct invocation *call, struct error *err)
{
    const char *sort = option_text(&call->args, "sort");
    bool of_runs = first_word(call) || option_is_set(&call->args, "job");
    CLEANUP(filter_free) struct filter filter = {0};
    AUTO_JSON *rows = json_array();

    if (filter_read(&filter, &call->args, err) < 0 ||
        (of_runs && list_runs(rows, call, &filter, err) < 0))
        return -1;
    if (!of_runs)
        list_submissions(rows, call, &filter);
    if (sort && listing_sort(rows, sort, err) < 0)
        return -1;
    if (option_is_set(&call->args, "json"))
        print_json(rows);
    else if (!json_array_size(rows))
        note(filter.any_state && !filter.has_pattern ? "nothing has been submitted yet"
                                                     : "nothing matches");
    else
        (of_runs ? listing_print_runs : listing_print_submissions)(rows);
    return 0;
}

const struct subcommand ls_command = {
    .name = "ls",
    .usage = "[ID] [OPTIONS]",
    .summary = "List recent submissions, or the runs of one.",
    .details = "The newest comes last. --state and --grep search the whole history.",
    .examples = "stint ls --state running,pending\nstint ls 42 --sort loss",
    .options =
        (const struct option[]){
            {"all", 'a', NULL, "The whole history, not the latest 20."},
            {"state", 0, "STATES", "Only these states, with commas between."},
            {"grep", 0, "REGEX",
             "Only where a name, command, parameter, job id or reason matches."},
            {"sort", 0, "[-]KEY", "By a metric, a parameter or a field; - reverses."},
            OPTION_JOB,
            OPTION_JSON,
            {0}},
    .most_words = 1,
    .main = ls_main,
};
