#include <string.h>

#include "base/ids.h"
#include "client/cli/selection.h"
#include "client/view/table.h"
#include "client/view/words.h"

static void change_free(struct label_change *change)
{
    strvec_free(&change->added);
    strvec_free(&change->removed);
}

/* Leaves only the ids among the words. */
static int read_change(struct label_change *change, struct arguments *args, struct error *err)
{
    struct strvec *tags = option_is_set(args, "remove") ? &change->removed : &change->added;
    size_t ids = !option_is_set(args, "job");

    if (ids && !args->words.count)
        return error_usage(err, "tag needs an id, such as 42 or 42.3; 'stint ls' lists them");
    while (ids && ids < args->words.count && looks_like_id(args->words.items[ids]))
        ids++;
    bool is_named = ids < args->words.count || option_is_set(args, "tag");
    for (; ids < args->words.count; strvec_remove(&args->words, ids))
        tags_split(tags, args->words.items[ids]);
    tags_split(tags, option_text(args, "tag") ?: "");
    change->note = option_text(args, "note");
    if (!tags->count && (is_named || option_is_set(args, "remove")))
        return error_usage(err, "name a tag, as in: stint tag 42 paper");
    return 0;
}

static void add_row(json_t *rows, const struct submission *sub, long index)
{
    AUTO_FREE char *id = index ? run_id(sub, index) : xformat("%s%ld", ids_prefix(), sub->plan.id);
    AUTO_STRVEC tags = {0};

    labels_tags(&sub->labels, index, &tags);
    json_array_append_new(rows,
                          json_pack("{sssoso}", "id", id, "tags", json_words(strvec_words(&tags)),
                                    "note", json_text(labels_note(&sub->labels, index))));
}

/* With a whole submission come those of its runs that have labels of their own. */
static void add_rows(json_t *rows, const struct target *target)
{
    const struct labels *labels = &target->sub.labels;

    if (target->whole)
        add_row(rows, &target->sub, 0);
    RANGES_FOREACH (&target->runs, index) {
        bool has_own = !target->whole || labels_note(labels, index) != labels_note(labels, 0);
        for (size_t i = 0; i < labels->count; i++)
            has_own = has_own || ranges_has(&labels->tags[i].runs, index);
        if (has_own)
            add_row(rows, &target->sub, index);
    }
}

static void print_labels(const json_t *rows)
{
    AUTO_TABLE table = {0};

    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        AUTO_FREE char *tags = json_join(json_object_get(row, "tags"), ",");
        table_begin_row(&table);
        table_add(&table, "ID", FIT_WHOLE, json_get_text(row, "id"));
        table_add(&table, "TAGS", FIT_CUT, *tags ? tags : "-");
        table_add(&table, "NOTE", FIT_CUT, json_get_text(row, "note"));
    }
    table_print(&table);
}

static void note_absent_tags(const struct target *target, const struct strvec *tags)
{
    AUTO_FREE char *name = target_name(target);

    for (size_t i = 0; i < tags->count; i++) {
        bool is_there = false;
        RANGES_FOREACH (&target->runs, index)
            is_there = is_there || labels_have(&target->sub.labels, index, tags->items[i]);
        if (!is_there)
            note("there was no tag '%s' on %s", tags->items[i], name);
    }
}

static int tag_main(struct invocation *call, struct error *err)
{
    CLEANUP(change_free) struct label_change change = {0};
    AUTO_SELECTION selection = {0};
    AUTO_JSON *rows = json_array();

    if (read_change(&change, &call->args, err) < 0 ||
        selection_open(&selection, call, &(struct query){0}, err) < 0)
        return -1;
    for (size_t i = 0; i < selection.count; i++) {
        struct target *target = &selection.targets[i];
        change.runs = target->whole ? NULL : &target->runs;
        note_absent_tags(target, &change.removed);
        if (labels_change(&target->sub.labels, &call->store, &target->sub.plan, &change, err) < 0)
            return -1;
        add_rows(rows, target);
    }
    (option_is_set(&call->args, "json") ? print_json : print_labels)(rows);
    return 0;
}

const struct subcommand tag_command = {
    .name = "tag",
    .purpose = TO_USE,
    .usage = "ID... [TAG...] [OPTIONS]",
    .summary = "Put tags and a note on submissions or runs, to find them again.",
    .details = "It prints the labels as they then are. A run has its submission's too. "
               "'ls --tag', 'report --tag', 'path --tag' and 'gc --tag' go by them.",
    .examples =
        "stint tag 41 42 paper --note 'the ablation of table 2'\nstint tag 42.3 best\nstint "
        "tag 41 --remove paper",
    .options = OPTIONS({"remove", 'r', NULL, "Take these tags off."},
                       {"note", 0, "TEXT", "Replace the note; '' removes it."},
                       {"tag", 0, "TAG,...", "For a tag that looks like an id, such as 2026."},
                       OPTION_JOB, OPTION_JSON),
    .most_words = SIZE_MAX,
    .main = tag_main,
};
