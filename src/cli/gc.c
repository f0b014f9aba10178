#include "base/text.h"
#include "base/units.h"
#include "cli/target.h"
#include "submit/garbage.h"
#include "view/table.h"

static int collect_named(struct invocation *call, const char *word, struct collection *freed,
                         struct error *err)
{
    bool forget = option_is_set(&call->args, "forget");
    AUTO_TARGET target = {0};

    if (target_open(&target, call, word, TARGET_NAMED, err) < 0)
        return -1;
    if (forget && !target.whole)
        return error_usage(err, "--forget takes whole submissions, not %s", word);
    if (collect_runs(&target.sub, &target.runs, freed, err) < 0)
        return -1;
    if (forget && !freed->dry_run)
        store_withdraw(&call->store, target.sub.plan.id);
    return 0;
}

static int gc_main(struct invocation *call, struct error *err)
{
    const struct strvec *words = &call->args.words;
    const char *grace = json_get_text_or(call->args.options, "grace", "1h");
    bool forget = option_is_set(&call->args, "forget");
    long seconds;

    if (!duration_parse(grace, &seconds))
        return error_usage(err, "--grace takes a time such as 10m, not '%s'", grace);
    if (forget && !words->count)
        return error_usage(err, "--forget needs the ids of the submissions to forget");

    struct collection freed = {.dry_run = option_is_set(&call->args, "dry-run"),
                               .force = option_is_set(&call->args, "force"),
                               .grace = (double)seconds};
    for (size_t i = 0; i < words->count; i++)
        if (collect_named(call, words->items[i], &freed, err) < 0)
            return -1;
    if ((forget || !words->count) && collect_unreferenced(&call->answers, &freed, err) < 0)
        return -1;
    AUTO_FREE char *size = size_format(freed.bytes);
    AUTO_JSON *summary = json_pack("{sIsIsb}", "bytes", (json_int_t)freed.bytes, "items",
                                   (json_int_t)freed.things, "dry_run", freed.dry_run);
    if (option_is_set(&call->args, "json"))
        print_json(summary);
    else
        print_line("%s %s in %ld item%s", freed.dry_run ? "would free" : "freed", size,
                   freed.things, plural(freed.things));
    return 0;
}

const struct subcommand gc_command = {
    .name = "gc",
    .usage = "[ID...] [OPTIONS]",
    .summary = "Free what nothing refers to, or the files of the runs that you name.",
    .details = "With ids it deletes those runs' folders and logs, checkpoints included. Their "
               "history and frozen code stay.",
    .examples = "stint gc\nstint gc 41 42.1-3 --dry-run",
    .options = OPTIONS({"dry-run", 0, NULL, "Only say how much would be freed."},
                       {"forget", 0, NULL, "Also drop the named submissions from the history."},
                       {"force", 0, NULL, "Also runs that --skip-done has taken over since."},
                       {"grace", 0, "TIME",
                        "Spare stored code newer than this, which a submitter may "
                        "be about to use. Default: 1h."},
                       OPTION_HOST, OPTION_JSON),
    .most_words = SIZE_MAX,
    .main = gc_main,
};
