#include "client/cli/target.h"

#include <ctype.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/view/best_runs.h"
#include "client/view/describe.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "config/config.h"
#include "core/settings.h"
#include "jobs/job.h"
#include "jobs/settle.h"
#include "store/journal_file.h"
#include "store/trouble.h"

void target_free(struct target *target)
{
    submission_free(&target->sub);
    ranges_free(&target->runs);
}

const char *first_word(const struct invocation *call)
{
    return strvec_words(&call->args.words)[0];
}

static long latest_of_project(const struct store *store, struct error *err)
{
    AUTO_CONFIG config = {0};

    if (config_locate(&config, err) < 0)
        return -1;
    for (long id = store_last_id(store); id > 0; id--) {
        AUTO_JSON *head = store_load_head(store, id);
        /* One that cannot be read may be the project's, and opening it says so. */
        if ((!head || text_equal(json_get_text(head, "project"), config_root(&config))) &&
            store_has(store, id))
            return id;
    }
    return error_usage(err, "nothing has been submitted from %s; give an id from 'stint ls'",
                       config_root(&config));
}

static bool find_in_journal(const struct store *store, long id, const char *job,
                            struct ranges *runs)
{
    CLEANUP(journal_free) struct journal journal = {0};

    journal_load(store, id, &journal, NULL);
    for (size_t i = 0; i < journal.count; i++) {
        for (size_t j = 0; j < journal.entries[i].batch_count && !runs->count; j++) {
            const struct batch *batch = &journal.entries[i].batches[j];
            const char *whole = batch->job.job_id;
            const char *rest = whole ? text_after(job, whole) : NULL;
            long element = platform_element_in(job_platform(&batch->job), job);
            if (rest && !*rest)
                *runs = ranges_slice(&batch->runs, 0, ranges_size(&batch->runs));
            if (!rest || isdigit((unsigned char)*rest) || element < 0)
                continue;
            if (batch->elements.count)
                element = ranges_position(&batch->elements, element);
            if (element >= 0)
                *runs = ranges_slice(&batch->runs, element, 1);
        }
    }
    return runs->count;
}

/* An array element's own id, and a job that carried a run on, are known only to the attempts. */
static bool find_in_attempts(const struct store *store, long id, const char *job,
                             struct ranges *runs)
{
    AUTO_SUBMISSION sub = {0};
    AUTO_ERROR err = {0};

    if (submission_load(&sub, store, id, &err) < 0)
        return trouble_add(err.message), false;
    for (const struct run *run = sub.runs; run < sub.runs + sub.plan.run_count; run++) {
        for (size_t i = 0; i < run->attempts.count && !runs->count; i++) {
            AUTO_FACTS facts = attempt_facts(&run->attempts.items[i]);
            if (text_equal(facts.job.job_id, job) || text_equal(facts.plain_job_id, job) ||
                text_equal(facts.next.job_id, job) ||
                text_equal(facts.resubmission.job.job_id, job) || text_equal(facts.unfollowed, job))
                ranges_add(runs, run->index);
        }
    }
    return runs->count;
}

static long find_job(const struct store *store, const char *job, struct ranges *runs,
                     struct error *err)
{
    for (int pass = 0; pass < 2; pass++)
        for (long id = store_last_id(store); id > 0; id--)
            if (store_has(store, id) &&
                (pass ? find_in_attempts : find_in_journal)(store, id, job, runs))
                return id;
    return error_usage(err, "no run in the history had the job %s", job);
}

long id_parse(const struct store *store, const char *word, struct ranges *runs, struct error *err)
{
    const char *rest = word;
    long id;

    if (!number_scan(&rest, &id) || (*rest && !text_equal(rest, ID_BEST) &&
                                     (*rest != '.' || !rest[1] || !ranges_parse(runs, rest + 1))))
        return error_usage(err, "'%s' is not an id such as 42, 42.3, 42.1-4 or 42.best%s", word,
                           *rest == '_' ? "; for a job's id, use --job" : "");
    if (!store_has(store, id))
        return error_usage(
            err, "there is no submission %ld; 'stint ls' lists them, and --job takes a job's id",
            id);
    return id;
}

static int choose_best(struct target *target, struct error *err)
{
    const struct submission *sub = &target->sub;
    struct ranges all = {&(struct span){1, sub->plan.run_count}, 1};
    struct tally tally = submission_tally(sub, NULL);
    long live = tally.counts[STATE_PENDING] + tally.counts[STATE_RUNNING];
    long id = sub->plan.id;
    bool is_ranked = false;

    for (size_t i = 0; i < sub->plan.stage_count; i++)
        is_ranked = is_ranked || run_is_ranked(&sub->plan, ranges_at(&sub->plan.stages[i].runs, 0));
    if (!is_ranked)
        return error_usage(err,
                           "submission %ld has no minimize or maximize, and so no best run; name "
                           "the metric, as in: stint path %ld --best min:loss --id",
                           id, id);
    target->runs = choose_best_runs(sub, &all, NULL, 1);
    if (!target->runs.count)
        return error_usage(
            err,
            "no run of submission %ld has completed with a value of its metric; see: stint ls %ld",
            id, id);
    AUTO_FREE char *named = runs_in_words(id, &target->runs);
    if (live)
        note("%s %s the best so far, with %ld yet to end", named,
             target_single(target) ? "is" : "are", live);
    return 0;
}

int runs_check(const struct submission *sub, const struct ranges *runs, const char *word,
               struct error *err)
{
    if (runs->spans[0].first >= 1 && runs->spans[runs->count - 1].last <= sub->plan.run_count)
        return 0;
    return error_usage(err, "there is no run %s; submission %ld has %ld, counted from 1", word,
                       sub->plan.id, sub->plan.run_count);
}

int target_open(struct target *target, struct invocation *call, const char *word,
                enum target_need need, struct error *err)
{
    const char *job = option_text(&call->args, "job");
    const struct store *store = &call->store;

    if (word && job)
        return error_usage(err, "give either an id or --job");
    if (!word && !job && need == TARGET_NAMED)
        return error_usage(err, "%s needs an id, such as 42 or 42.3; 'stint ls' lists them",
                           call->argv[0]);
    long id = word  ? id_parse(store, word, &target->runs, err)
              : job ? find_job(store, job, &target->runs, err)
                    : latest_of_project(store, err);
    if (id < 0)
        return -1;
    if ((need == TARGET_PLAN_ONLY ? submission_load(&target->sub, store, id, err)
                                  : submission_open(&target->sub, &call->answers, id, err)) < 0)
        return -1;
    /* A cancel must get through, whatever else cannot be read. */
    if (need != TARGET_NAMED && trouble_check(err) < 0)
        return -1;

    if (word && text_ends_with(word, ID_BEST) &&
        (trouble_check(err) < 0 || choose_best(target, err) < 0))
        return -1;

    long count = target->sub.plan.run_count;
    target->whole = !target->runs.count;
    if (target->whole)
        ranges_add_span(&target->runs, 1, count);
    return runs_check(&target->sub, &target->runs, word ?: job, err);
}

void target_catch_up(struct target *target)
{
    long known = ranges_size(&target->runs);

    if (target->whole && known < target->sub.plan.run_count)
        ranges_add_span(&target->runs, known + 1, target->sub.plan.run_count);
}

const struct run *target_single(const struct target *target)
{
    return ranges_size(&target->runs) == 1 ? &target->sub.runs[ranges_at(&target->runs, 0) - 1]
                                           : NULL;
}

void targets_print_json(const struct target *targets, size_t count, bool fully)
{
    size_t printed = 0;

    for (const struct target *target = targets; target < targets + count; target++) {
        RANGES_FOREACH (&target->runs, index) {
            AUTO_JSON *row = describe_run(&target->sub, &target->sub.runs[index - 1]);
            if (fully)
                describe_run_fully(row, &target->sub, &target->sub.runs[index - 1]);
            print_json_item(row, printed++);
        }
    }
    print_json_end(printed);
}

json_t *target_describe(const struct target *target, bool fully)
{
    json_t *rows = json_array();

    RANGES_FOREACH (&target->runs, index) {
        json_t *row = describe_run(&target->sub, &target->sub.runs[index - 1]);
        if (fully)
            describe_run_fully(row, &target->sub, &target->sub.runs[index - 1]);
        json_array_append_new(rows, row);
    }
    return rows;
}

char *target_name(const struct target *target)
{
    bool is_all = target->whole || (!target_single(target) &&
                                    ranges_size(&target->runs) == target->sub.plan.run_count);

    return is_all ? xformat("submission %ld", target->sub.plan.id)
                  : runs_in_words(target->sub.plan.id, &target->runs);
}

void target_keep_changes(const struct target *target, struct arguments *args)
{
    const struct journal *journal = &target->sub.journal;
    AUTO_JSON *changes = json_object();

    for (const struct entry *entry = journal->entries;
         entry && entry < journal->entries + journal->count; entry++) {
        bool is_for_all = entry->overrides;
        RANGES_FOREACH (&target->runs, index)
            is_for_all = is_for_all && ranges_has(&entry->overridden, index);
        if (is_for_all)
            settings_merge_flags(changes, entry->overrides);
    }
    settings_merge_flags(changes, args->settings.values);
    json_object_clear(args->settings.values);
    json_object_update(args->settings.values, changes);
}
