#include "client/view/story.h"

#include <stdio.h>

#include "base/text.h"
#include "base/units.h"
#include "client/view/account_words.h"
#include "client/view/command_line.h"
#include "client/view/describe.h"
#include "client/view/lineage.h"
#include "client/view/resource_use.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "os/clock.h"
#include "store/folder_claim.h"
#include "store/records.h"

enum {
    MOST_JOBS = 12
};

/* Takes `text` over. A text of several lines keeps them. */
static void field(const char *label, char *text)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, text ? text : "", '\n');
    for (size_t i = 0; i < lines.count; i++)
        print_line("  %-10s %s", i ? "" : label, lines.items[i]);
    string_replace(&text, NULL);
}

static void print_labels(const struct labels *labels, long index)
{
    AUTO_STRVEC tags = {0};

    labels_tags(labels, index, &tags);
    field("tags", strvec_join(&tags, ", "));
    field("note", xstrdup(labels_note(labels, index)));
}

void story_print_origin(const struct submission *sub, long index)
{
    const json_t *head = sub->plan.head;
    AUTO_FREE char *when = clock_format(json_get_double(head, "time"));

    field("submitted", xformat("%s on %s, as: stint %s", when,
                               json_get_text_or(json_object_get(head, "submitter"), "host", "?"),
                               json_get_text_or(head, "command_line", "")));
    print_labels(&sub->labels, index);
    field("project", xstrdup(plan_project(&sub->plan)));
    field("code", plan_describe_code(&sub->plan));
    field("profile", xstrdup(spec_profile(sub->plan.stages[0].settings)));
}

static bool overlaps(const struct ranges *a, const struct ranges *b)
{
    RANGES_FOREACH (a, index)
        if (ranges_has(b, index))
            return true;
    return false;
}

void story_print_batches(const struct submission *sub, const struct ranges *runs)
{
    long count = 0;

    for (size_t i = 0; i < sub->journal.count; i++) {
        for (size_t j = 0; j < sub->journal.entries[i].batch_count; j++) {
            const struct batch *batch = &sub->journal.entries[i].batches[j];
            const char *line = batch->line;
            if (line && batch->status != BATCH_REFUSED && overlaps(&batch->runs, runs) &&
                count++ < MOST_JOBS)
                field("job", xformat("%s: %s",
                                     batch->job.job_id
                                         ?: batch->pool ? "each worker"
                                                        : "unconfirmed",
                                     line));
        }
    }
    if (count > MOST_JOBS)
        field("", xformat("and %ld more", count - MOST_JOBS));
}

static char *hosts_in_words(const struct attempt_facts *facts)
{
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < facts->hosts.count; i++)
        strvec_add_unique(&names, facts->hosts.items[i]);
    return strvec_join(&names, ",");
}

static void print_evidence(const struct attempt_facts *facts)
{
    const json_t *failure = facts->failure;
    const json_t *lines = facts->last_lines;
    const json_t *blocked = facts->blocked;

    for (size_t i = 0; i < json_array_size(blocked); i++)
        print_line("  rank %ld: %s", json_get_long(json_array_get(blocked, i), "rank"),
                   json_get_text_or(json_array_get(blocked, i), "on", "?"));
    if (failure)
        print_line("  rank %ld on %s failed first%s", json_get_long(failure, "rank"),
                   json_get_text_or(failure, "host", "?"),
                   json_array_size(lines) ? "; its last lines:" : "");
    for (size_t i = 0; i < json_array_size(lines); i++)
        print_line("    | %s", json_text_at(lines, i));
    for (size_t i = 0; i < facts->notices.count; i++)
        print_line("  warning: %s", facts->notices.items[i]);
}

static void print_use(const json_t *use)
{
    AUTO_STRVEC lines = {0};

    use_in_words(use, &lines);
    for (size_t i = 0; i < lines.count; i++)
        print_line("  %s", lines.items[i]);
}

static void print_dataset(const char *name, const char *host, const json_t *fact)
{
    AUTO_FREE char *copied = size_format(json_get_long(fact, "copied"));
    AUTO_FREE char *fetched = size_format(json_get_long(fact, "from_peers"));
    AUTO_FREE char *reused = size_format(json_get_long(fact, "reused"));
    AUTO_FREE char *linked = size_format(json_get_long(fact, "linked"));
    AUTO_FREE char *peers =
        json_get_long(fact, "from_peers") ? xformat(" (%s from peers)", fetched) : xstrdup("");

    if (json_get_bool(fact, "staged"))
        print_line("  data %s on %s: %s copied%s, %s reused, %s linked", name, host, copied, peers,
                   reused, linked);
    else
        print_line("  data %s on %s: read in place", name, host);
}

static void data_story_print(const struct attempt_facts *facts)
{
    const json_t *nodes = facts->nodes;

    const char *key;
    json_t *fact;

    for (size_t i = 0; i < json_array_size(nodes); i++)
        json_object_foreach (json_array_get(nodes, i), key, fact)
            if (text_after(key, "data."))
                print_dataset(text_after(key, "data."),
                              i < facts->hosts.count ? facts->hosts.items[i] : "", fact);
}

static void trial_story_print(const struct attempt_facts *facts)
{
    const json_t *stats = facts->trial_stats;
    size_t i;
    json_t *trial;

    json_array_foreach (facts->trials, i, trial) {
        AUTO_FREE char *failure =
            xformat(", failed with status %ld", json_get_long(trial, "exit_code"));
        print_line("  trial %ld: %.3f s%s%s", json_get_long(trial, "number"),
                   json_get_double(trial, "seconds"),
                   text_equal(json_get_text(trial, "timed_by"), "mllog")
                       ? " from run_start to run_stop"
                       : "",
                   json_get_long(trial, "exit_code") ? failure : "");
    }
    if (json_is_number(json_object_get(stats, "stdev")))
        print_line("  spread: %.3f to %.3f s, mean %.3f s, standard deviation %.3f s",
                   json_get_double(stats, "min"), json_get_double(stats, "max"),
                   json_get_double(stats, "mean"), json_get_double(stats, "stdev"));
    if (json_is_number(json_object_get(stats, "score")))
        print_line("  score: %.3f s, the mean without the fastest and the slowest",
                   json_get_double(stats, "score"));
    else if (json_get_long(stats, "failed") > 1)
        print_line("  score: void, since more than one trial failed");
}

static void print_attempt(const struct attempt *attempt, const json_t *described, bool is_running)
{
    AUTO_FACTS facts = attempt_facts(attempt);
    double started = facts.started;
    double ended = facts.ended;
    double deadline = (double)facts.deadline;
    AUTO_FREE char *when = clock_format(started);
    AUTO_FREE char *hosts = hosts_in_words(&facts);
    AUTO_FREE char *outcome = attempt_outcome(&facts);
    AUTO_FREE char *length = duration_format((ended > 0 ? ended : clock_now()) - started);
    AUTO_FREE char *warned = duration_format(facts.warned_at - started);
    AUTO_FREE char *left = duration_format(deadline - clock_now());

    print_line("attempt %ld started %s on %s, as job %s", attempt->number, when, hosts,
               facts.job.job_id ? facts.job.job_id : "?");
    if (facts.warned_at > 0)
        print_line("  after %s came the warning%s", warned,
                   outcome && !facts.warned
                       ? ", as the stop file only: the program had no signal handler"
                       : "");
    if (outcome && ended > 0)
        print_line("  after %s: %s", length, outcome);
    else if (outcome)
        print_line("  %s", outcome);
    else if (is_running)
        print_line("  running for %s%s%s", length, deadline > 0 ? ", with a deadline in " : "",
                   deadline > 0 ? left : "");
    else
        print_line("  ended without a record");
    print_use(json_object_get(described, "usage"));
    data_story_print(&facts);
    trial_story_print(&facts);
    print_evidence(&facts);
}

static char *metrics_in_words(const json_t *metrics)
{
    struct strbuf text = {0};
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)metrics, name, value) {
        AUTO_FREE char *shown = metric_in_words(value);
        strbuf_separate(&text, " ");
        strbuf_format(&text, "%s=%s", name, shown);
    }
    return strbuf_take(&text);
}

void story_print_run(const struct submission *sub, const struct run *run)
{
    AUTO_JSON *facts = describe_run(sub, run);
    AUTO_FREE char *outcome = run_outcome(run);
    struct ranges only = {&(struct span){run->index, run->index}, 1};

    describe_run_fully(facts, sub, run);
    const json_t *attempts = json_object_get(facts, "attempts");
    const json_t *advice = json_object_get(facts, "advice");
    const char *next = json_get_text(facts, "next_step");
    print_line("run %s (%s) %s", json_get_text(facts, "id"), json_get_text(facts, "name"), outcome);
    if (run->expected_start > 0)
        field("may start", clock_format(run->expected_start));
    command_line_print("command", sub, run->index);
    field("params", params_in_words(json_object_get(facts, "params")));
    field("config", params_in_words(json_object_get(facts, "config")));
    field("metrics", metrics_in_words(json_object_get(facts, "metrics")));
    for (size_t i = 0; i < json_array_size(json_object_get(facts, "metric_notes")); i++)
        field("note", xstrdup(json_text_at(json_object_get(facts, "metric_notes"), i)));
    if (run->attempts.count > 1 && json_get_double(facts, "gpu_hours") > 0)
        field("GPU-hours", xformat("%.2f", json_get_double(facts, "gpu_hours")));
    account_print(json_object_get(facts, "account"));
    AUTO_ERROR passed_on = {0};
    bool is_own =
        state_is_live(run->state) || folder_check_tenant(&sub->plan, run->index, &passed_on) == 0;
    field("folder", is_own ? run_folder(&sub->plan, run->index) : xstrdup(passed_on.message));
    for (const char *const *key = WORDS("reuses", "continues"); *key; key++)
        field(*key, xstrdup(json_get_text_or(facts, *key, "")));
    field("made by", lineage_in_words(json_object_get(facts, "lineage")));
    if (!plan_reused(&sub->plan, run->index))
        field("logs", records_folder(&sub->plan, run->index));
    story_print_origin(sub, run->index);
    story_print_batches(sub, &only);
    for (size_t i = 0; i < run->attempts.count; i++) {
        fputs(i ? "" : "\n", stdout);
        print_attempt(&run->attempts.items[i], json_array_get(attempts, i),
                      run->state == STATE_RUNNING && i + 1 == run->attempts.count);
    }
    if (next || json_array_size(advice))
        putchar('\n');
    for (size_t i = 0; i < json_array_size(advice); i++)
        print_line("advice: %s", json_text_at(advice, i));
    if (next)
        print_line("try: %s", next);
}
