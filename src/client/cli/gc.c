#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/catalogue.h"
#include "client/submit/garbage.h"
#include "client/view/best_runs.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "core/pipeline.h"
#include "jobs/observe.h"
#include "os/pattern.h"

/* One call: what it is asked for, and what it has done. */
struct cleaning {
    struct invocation *call;
    struct query query;
    long keep_best; /* Or 0. */
    bool only_checkpoints;
    struct collection freed;
    struct strvec leaving;
    struct strvec taken; /* Ids of runs, or paths of checkpoints. */
};

static void cleaning_free(struct cleaning *self)
{
    query_free(&self->query);
    collection_free(&self->freed);
    strvec_free(&self->leaving);
    strvec_free(&self->taken);
}

/* A tag says that someone cares, so a filter takes such a run only if it names the tag or id. */
static bool is_tagged(const struct labels *labels, long index)
{
    AUTO_STRVEC tags = {0};

    labels_tags(labels, index, &tags);
    return tags.count || labels->is_damaged;
}

/* A run that was submitted long ago may have ended only yesterday. */
static bool has_worked_since(const struct run *run, double when)
{
    AUTO_FACTS facts = attempt_some_facts(attempts_last(&run->attempts),
                                          WORDS(FACT_KEY(started), FACT_KEY(ended)));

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

/* In a pipeline they come with what they have read, what has read them, and what all runs share. */
static int spare_best(const struct cleaning *self, const struct submission *sub,
                      struct ranges *runs, struct error *err)
{
    const struct plan *plan = &sub->plan;
    AUTO_RANGES best = choose_best_runs(sub, runs, self->query.sort, self->keep_best);
    AUTO_FREE bool *is_spared = xcalloc((size_t)plan->run_count + 1, sizeof *is_spared);
    AUTO_FREE char *named = runs_in_words(plan->id, &best);

    if (!best.count)
        return error_usage(err,
                           "submission %ld was left, since none of those runs has completed with a "
                           "value of %s; name the metric, as in --sort min:loss",
                           plan->id, self->query.sort ?: "a minimize or maximize that they share");
    note("keeping the best: %s", named);
    AUTO_RANGES before = *runs;
    *runs = (struct ranges){0};
    RANGES_FOREACH (&best, index) {
        AUTO_RANGES ancestors = pipeline_ancestors(plan, index);
        is_spared[index] = true;
        RANGES_FOREACH (&ancestors, ancestor)
            is_spared[ancestor] = true;
    }
    RANGES_FOREACH (&before, index) {
        AUTO_RANGES ancestors = pipeline_ancestors(plan, index);
        bool stays = is_spared[index] || ranges_size(&plan_stage_of(plan, index)->runs) == 1;
        RANGES_FOREACH (&ancestors, ancestor)
            stays = stays || ranges_has(&best, ancestor);
        if (!stays)
            ranges_add(runs, index);
    }
    return 0;
}

/* With --forget only whole submissions. */
static int collect_matching(struct cleaning *self, const char *word, struct error *err)
{
    const struct query *query = &self->query;
    struct collection *freed = &self->freed;
    AUTO_TARGET target = {0};
    AUTO_RANGES deleted = {0};

    if (target_open(&target, self->call, word, TARGET_NAMED, err) < 0)
        return -1;
    long id = target.sub.plan.id;
    AUTO_RANGES chosen = choose_runs(self->call, query, &target);
    if ((chosen.count && self->keep_best && spare_best(self, &target.sub, &chosen, err) < 0) ||
        ((self->keep_best || self->only_checkpoints) &&
         spare_needed(&target.sub, &chosen, !self->only_checkpoints, freed, err) < 0))
        return -1;
    if (!chosen.count)
        return 0;
    if (self->only_checkpoints)
        return collect_checkpoints(&target.sub, &chosen, option_text(&self->call->args, "pattern"),
                                   freed, &self->taken, err);
    if (freed->forget && !query->is_narrowed && !target.whole)
        return error_usage(err, "--forget takes whole submissions, not %s", word);
    if (freed->forget && ranges_size(&chosen) < target.sub.plan.run_count)
        return error_usage(err, "--forget takes whole submissions, and only part of %ld matches",
                           id);
    if (collect_runs(&target.sub, &chosen, freed, &deleted, err) < 0)
        return -1;
    if (freed->forget && !freed->dry_run)
        store_withdraw(&self->call->store, id);
    AUTO_FREE char *runs = ranges_format(&deleted);
    if (query->is_narrowed && deleted.count)
        strvec_format(&self->taken, "%s%ld.%s", ids_prefix(), id, runs);
    return 0;
}

/* Newest first, since a later submission may hold on to an earlier. 1 if some had to be left. */
static int collect_filtered(struct cleaning *self, struct error *err)
{
    AUTO_DIGESTS found = {0};
    AUTO_STRVEC ids = {0};
    int status = 0;

    strvec_add_all(&ids, strvec_words(&self->call->args.words));
    if (!ids.count && catalogue_search(self->call, &self->query, &found, err) < 0)
        return error_wrap(err, "nothing was deleted");
    for (size_t i = found.count; i-- > 0;)
        strvec_add(&ids, text_after(found.items[i].id, ids_prefix()));
    for (size_t i = 0; i < ids.count; i++) {
        AUTO_ERROR obstacle = {0};
        if (collect_matching(self, ids.items[i], &obstacle) == 0)
            continue;
        /* Nothing else was asked for, so the whole command has been refused. */
        if (self->call->args.words.count == 1 && (self->keep_best || self->only_checkpoints))
            return obstacle.is_usage ? error_usage(err, "%s", obstacle.message)
                                     : error_set(err, "%s", obstacle.message);
        note("%s", obstacle.message);
        status = 1;
    }
    if (query_check_conditions(&self->query, err) < 0)
        return -1;
    if (!self->taken.count && !status && !self->only_checkpoints)
        note("no run that has ended matches, or none that may go");
    return status;
}

/* These two choose among the runs, as a filter does. */
static int read_sparing(struct cleaning *self, const struct arguments *args, struct error *err)
{
    self->only_checkpoints = option_is_set(args, "checkpoints");
    if (option_number(args, "keep-best", &self->keep_best, err) < 0)
        return -1;
    if (option_is_set(args, "keep-best") && !self->keep_best)
        return error_usage(err, "--keep-best takes 1 or more; to keep none, leave it out");
    if (self->query.sort && !self->keep_best)
        return error_usage(err, "--sort says which runs --keep-best keeps, so give that too");
    if (self->query.sort && !order_best_of(self->query.sort, &(bool){false}))
        return error_usage(
            err, "say whether low or high is best, as in --sort min:loss or --sort max:accuracy");
    const char *pattern = option_text(args, "pattern");
    if (pattern && (!self->only_checkpoints || !pattern_has_wildcards(pattern)))
        return error_usage(err, "--pattern goes with --checkpoints, and has a wildcard: "
                                "--checkpoints --pattern 'out/step-*.pt'");
    if (!self->keep_best && !self->only_checkpoints)
        return 0;
    const char *name = self->only_checkpoints ? "checkpoints" : "keep-best";
    if (!args->words.count && !self->query.is_narrowed)
        return error_usage(err, "--%s needs ids, or a filter such as --project .", name);
    for (const char *const *other = WORDS("forget", "force"); *other; other++)
        if (option_is_set(args, *other))
            return error_usage(err, "give either --%s or --%s", name, *other);
    self->query.is_narrowed = true;
    self->freed.consent = CONSENT_FILTER;
    return 0;
}

static int read_options(struct cleaning *self, const struct arguments *args, struct error *err)
{
    const char *grace = json_get_text_or(args->options, "grace", "1h");
    long seconds;

    if (query_read(&self->query, args, err) < 0)
        return -1;
    if (option_is_set(args, "state") && self->query.any_state)
        return error_usage(err, "--state is empty");
    if (age_refuse_ambiguous("grace", grace, err) < 0)
        return -1;
    if (!age_parse(grace, &seconds) && !duration_parse(grace, &seconds))
        return error_usage(err, "--grace takes a time such as 10min or 2h, not '%s'", grace);
    self->freed = (struct collection){.leaving = &self->leaving,
                                      .dry_run = option_is_set(args, "dry-run"),
                                      .consent = option_is_set(args, "force") ? CONSENT_FORCE
                                                 : args->words.count          ? CONSENT_ID
                                                                              : CONSENT_FILTER,
                                      .forget = option_is_set(args, "forget"),
                                      .grace = (double)seconds};
    if (self->freed.forget && !args->words.count && !self->query.is_narrowed)
        return error_usage(err, "--forget needs the ids of the submissions to forget");
    return read_sparing(self, args, err);
}

static void print_freed(const struct cleaning *self)
{
    const struct collection *freed = &self->freed;
    AUTO_FREE char *size = size_format(freed->bytes);
    AUTO_JSON *summary = json_pack("{sIsIsb}", "bytes", (json_int_t)freed->bytes, "items",
                                   (json_int_t)freed->things, "dry_run", freed->dry_run);

    if (self->query.is_narrowed)
        json_object_set_new(summary, self->only_checkpoints ? "checkpoints" : "runs",
                            json_words(strvec_words(&self->taken)));
    if (self->query.output == OUTPUT_JSON) {
        print_json(summary);
        return;
    }
    for (size_t i = 0; i < self->taken.count; i++)
        print_line("%s %s%s", freed->dry_run ? "would delete" : "deleted",
                   self->only_checkpoints ? "" : "the files of ", self->taken.items[i]);
    print_line("%s %s in %ld item%s", freed->dry_run ? "would free" : "freed", size, freed->things,
               plural(freed->things));
}

static int gc_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;
    CLEANUP(cleaning_free) struct cleaning self = {.call = call};

    if (read_options(&self, &call->args, err) < 0)
        return -1;
    bool is_narrowed = self.query.is_narrowed;
    if (!is_narrowed)
        strvec_add_all(&self.leaving, strvec_words(words));
    int status = is_narrowed ? collect_filtered(&self, err) : 0;
    if (status < 0)
        return -1;
    for (size_t i = 0; !is_narrowed && i < words->count; i++)
        if (collect_matching(&self, words->items[i], err) < 0)
            return -1;
    if ((self.freed.forget || (!words->count && !is_narrowed)) &&
        collect_unreferenced(&call->answers, &self.freed, err) < 0)
        return -1;
    print_freed(&self);
    return status;
}

const struct subcommand gc_command = {
    .name = "gc",
    .purpose = TO_MAINTAIN,
    .usage = "[ID...] [OPTIONS]",
    .summary = "Free what nothing refers to, or the files of the runs that you name.",
    .details =
        "With ids or filters it deletes those runs' folders and logs, checkpoints included. Their "
        "history and frozen code stay. A filter spares tagged runs, unless you name their id or "
        "tag.",
    .examples = "stint gc\nstint gc 42 --keep-best 3 --dry-run\nstint gc 41 42.1-3\n"
                "stint gc --state failed,cancelled --before 4w\nstint gc --project . --checkpoints",
    .common = WORDS("dry-run", "keep-best", "checkpoints", "state", "before", "forget"),
    .options = OPTIONS(
        {"dry-run", 0, NULL, "Only say how much would be freed."},
        {"keep-best", 0, "N", "Spare each submission's N best runs."},
        {"sort", 0, "min:KEY|max:KEY", "What is best. Default: minimize or maximize."},
        {"checkpoints", 0, NULL, "Delete only checkpoints, and keep each run's newest."},
        {"pattern", 0, "GLOB", "Which files those are. Default: by checkpoint or framework."},
        {"forget", 0, NULL, "Also drop the named submissions from the history."},
        {"force", 0, NULL, "Also runs whose files a later submission would lose."},
        {"grace", 0, "TIME",
         "Spare stored code newer than this, which a submitter may "
         "be about to use. Default: 1h."},
        OPTIONS_TO_FILTER, OPTION_HOST, OPTION_JSON),
    .most_words = SIZE_MAX,
    .main = gc_main,
};
