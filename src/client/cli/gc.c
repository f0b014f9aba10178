#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/catalogue.h"
#include "client/submit/garbage.h"
#include "client/view/table.h"
#include "jobs/observe.h"

/* A tag says that someone cares, so a filter takes such a run only if it names the tag or the id.
 */
static bool is_tagged(const struct labels *labels, long index)
{
    AUTO_STRVEC tags = {0};

    labels_tags(labels, index, &tags);
    return tags.count || labels->is_damaged;
}

/* A run that was submitted long ago may have ended only yesterday. */
static bool has_worked_since(const struct run *run, double when)
{
    AUTO_FACTS facts = attempt_facts(attempts_last(&run->attempts));

    return MAX(facts.started, facts.ended) >= when;
}

/* Of what a filter matches, only what has ended. */
static struct ranges choose_runs(const struct invocation *call, const struct query *query,
                                 const struct target *target)
{
    AUTO_RANGES matching = query_choose_runs(query, target);
    bool is_named = call->args.words.count || query->tags.count;
    long id = target->sub.plan.id;
    struct ranges chosen = {0};
    long live = 0;
    long tagged = 0;

    RANGES_FOREACH (&matching, index) {
        const struct run *run = &target->sub.runs[index - 1];
        if (query->is_narrowed && run_may_go_on(run))
            live++;
        else if (query->before > 0 && has_worked_since(run, query->before))
            continue;
        else if (!is_named && is_tagged(&target->sub.labels, index))
            tagged++;
        else
            ranges_add(&chosen, index);
    }
    if (live)
        note("submission %ld has %ld run%s that may not have ended, which gc leaves", id, live,
             plural(live));
    if (tagged)
        note(
            "submission %ld has %ld tagged run%s, which gc keeps unless you name the id or the tag",
            id, tagged, plural(tagged));
    return chosen;
}

/* With --forget only whole submissions. */
static int collect_matching(struct invocation *call, const char *word, const struct query *query,
                            struct collection *freed, json_t *taken, struct error *err)
{
    AUTO_TARGET target = {0};
    AUTO_RANGES deleted = {0};

    if (target_open(&target, call, word, TARGET_NAMED, err) < 0)
        return -1;
    long id = target.sub.plan.id;
    AUTO_RANGES chosen = choose_runs(call, query, &target);
    if (!chosen.count)
        return 0;
    if (freed->forget && !query->is_narrowed && !target.whole)
        return error_usage(err, "--forget takes whole submissions, not %s", word);
    if (freed->forget && ranges_size(&chosen) < target.sub.plan.run_count)
        return error_usage(err, "--forget takes whole submissions, and only part of %ld matches",
                           id);
    if (collect_runs(&target.sub, &chosen, freed, &deleted, err) < 0)
        return -1;
    if (freed->forget && !freed->dry_run)
        store_withdraw(&call->store, id);
    AUTO_FREE char *runs = ranges_format(&deleted);
    AUTO_FREE char *name = xformat("%s%ld.%s", ids_prefix(), id, runs);
    if (query->is_narrowed && deleted.count)
        json_array_append_new(taken, json_text(name));
    return 0;
}

/* Newest first, since a later submission may hold on to an earlier. 1 if some had to be left. */
static int collect_filtered(struct invocation *call, const struct query *query,
                            struct collection *freed, json_t *taken, struct error *err)
{
    AUTO_DIGESTS found = {0};
    AUTO_STRVEC ids = {0};
    int status = 0;

    strvec_add_all(&ids, strvec_words(&call->args.words));
    if (!ids.count && catalogue_search(call, query, &found, err) < 0)
        return error_wrap(err, "nothing was deleted");
    for (size_t i = found.count; i-- > 0;)
        strvec_add(&ids, text_after(found.items[i].id, ids_prefix()));
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_ERROR obstacle = {0};
        if (collect_matching(call, ids.items[i], query, freed, taken, &obstacle) < 0) {
            note("%s", obstacle.message);
            status = 1;
        }
    }
    if (query_check_conditions(query, err) < 0)
        return -1;
    if (!json_array_size(taken) && !status)
        note("no run that has ended matches, or none that may go");
    return status;
}

static int gc_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;
    const char *grace = json_get_text_or(call->args.options, "grace", "1h");
    bool forget = option_is_set(&call->args, "forget");
    AUTO_QUERY query = {0};
    AUTO_JSON *taken = json_array();
    long seconds;

    if (query_read(&query, &call->args, err) < 0)
        return -1;
    if (option_is_set(&call->args, "state") && query.any_state)
        return error_usage(err, "--state is empty");
    if (age_refuse_ambiguous("grace", grace, err) < 0)
        return -1;
    if (!age_parse(grace, &seconds) && !duration_parse(grace, &seconds))
        return error_usage(err, "--grace takes a time such as 10min or 2h, not '%s'", grace);
    if (forget && !words->count && !query.is_narrowed)
        return error_usage(err, "--forget needs the ids of the submissions to forget");

    AUTO_STRVEC leaving = {0};
    if (!query.is_narrowed)
        strvec_add_all(&leaving, strvec_words(words));
    CLEANUP(collection_free)
    struct collection freed = {.leaving = &leaving,
                               .dry_run = option_is_set(&call->args, "dry-run"),
                               .consent = option_is_set(&call->args, "force") ? CONSENT_FORCE
                                          : words->count                      ? CONSENT_ID
                                                                              : CONSENT_FILTER,
                               .forget = forget,
                               .grace = (double)seconds};
    int status = query.is_narrowed ? collect_filtered(call, &query, &freed, taken, err) : 0;
    if (status < 0)
        return -1;
    for (size_t i = 0; !query.is_narrowed && i < words->count; i++)
        if (collect_matching(call, words->items[i], &query, &freed, taken, err) < 0)
            return -1;
    if ((forget || (!words->count && !query.is_narrowed)) &&
        collect_unreferenced(&call->answers, &freed, err) < 0)
        return -1;
    AUTO_FREE char *size = size_format(freed.bytes);
    AUTO_JSON *summary = json_pack("{sIsIsb}", "bytes", (json_int_t)freed.bytes, "items",
                                   (json_int_t)freed.things, "dry_run", freed.dry_run);
    if (query.is_narrowed)
        json_object_set(summary, "runs", taken);
    for (size_t i = 0; query.output != OUTPUT_JSON && i < json_array_size(taken); i++)
        print_line("%s the files of %s", freed.dry_run ? "would delete" : "deleted",
                   json_text_at(taken, i));
    if (query.output == OUTPUT_JSON)
        print_json(summary);
    else
        print_line("%s %s in %ld item%s", freed.dry_run ? "would free" : "freed", size,
                   freed.things, plural(freed.things));
    return status;
}

const struct subcommand gc_command = {
    .name = "gc",
    .usage = "[ID...] [OPTIONS]",
    .summary = "Free what nothing refers to, or the files of the runs that you name.",
    .details =
        "With ids or filters it deletes those runs' folders and logs, checkpoints included. Their "
        "history and frozen code stay. A filter spares tagged runs, unless you name their id or "
        "tag.",
    .examples =
        "stint gc\nstint gc 41 42.1-3 --dry-run\nstint gc --state failed,cancelled --before 4w",
    .options = OPTIONS({"dry-run", 0, NULL, "Only say how much would be freed."},
                       {"forget", 0, NULL, "Also drop the named submissions from the history."},
                       {"force", 0, NULL, "Also runs whose files a later submission would lose."},
                       {"grace", 0, "TIME",
                        "Spare stored code newer than this, which a submitter may "
                        "be about to use. Default: 1h."},
                       OPTIONS_TO_FILTER, OPTION_HOST, OPTION_JSON),
    .most_words = SIZE_MAX,
    .main = gc_main,
};
