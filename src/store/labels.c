#include "store/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/spec.h"
#include "store/trouble.h"

void labels_free(struct labels *labels)
{
    for (size_t i = 0; i < labels->count; i++) {
        free(labels->tags[i].name);
        ranges_free(&labels->tags[i].runs);
    }
    free(labels->tags);
    json_decref(labels->notes);
    *labels = (struct labels){0};
}

void tags_split(struct strvec *tags, const char *text)
{
    AUTO_STRVEC parts = {0};

    strvec_split(&parts, text, ',');
    for (size_t i = 0; i < parts.count; i++)
        if (*text_trim(parts.items[i]))
            strvec_add_unique(tags, parts.items[i]);
}

static struct tag *find_tag(const struct labels *labels, const char *name)
{
    for (size_t i = 0; i < labels->count; i++)
        if (text_equal(labels->tags[i].name, name))
            return &labels->tags[i];
    return NULL;
}

bool labels_have(const struct labels *labels, long index, const char *tag)
{
    const struct tag *found = find_tag(labels, tag);

    return found && (!found->runs.count || ranges_has(&found->runs, index));
}

void labels_tags(const struct labels *labels, long index, struct strvec *tags)
{
    for (size_t i = 0; i < labels->count; i++)
        if (labels_have(labels, index, labels->tags[i].name))
            strvec_add(tags, labels->tags[i].name);
}

const char *labels_note(const struct labels *labels, long index)
{
    AUTO_FREE char *key = json_object_size(labels->notes) ? xformat("%ld", index) : NULL;

    return key ? json_get_text(labels->notes, key) ?: json_get_text(labels->notes, "0") : NULL;
}

static void take_from_plan(struct labels *labels, const json_t *head)
{
    const json_t *stages = json_object_get(head, "stages");
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < json_array_size(stages); i++) {
        AUTO_JSON *settings = layers_merge(json_array_get(stages, i), NULL);
        const json_t *tags = spec_tag(settings);
        for (size_t j = 0; j < json_array_size(tags); j++)
            tags_split(&names, json_text_at(tags, j));
        if (*(spec_note(settings) ?: ""))
            json_object_set(labels->notes, "0", json_object_get(settings, KEY(note)));
    }
    for (size_t i = 0; i < names.count; i++)
        APPEND(labels->tags, labels->count)->name = xstrdup(names.items[i]);
}

static void take_from_file(struct labels *labels, const json_t *record)
{
    const json_t *tags = json_object_get(record, "tags");

    for (size_t i = 0; i < json_array_size(tags); i++) {
        struct tag *tag = APPEND(labels->tags, labels->count);
        tag->name = xstrdup(json_get_text_or(json_array_get(tags, i), "name", ""));
        ranges_parse(&tag->runs, json_get_text_or(json_array_get(tags, i), "runs", ""));
    }
    json_object_update(labels->notes, json_object_get(record, "notes"));
}

void labels_load(struct labels *labels, const struct store *store, long id, const json_t *head)
{
    AUTO_EVENTLOG log = store_labels(store, id);
    AUTO_JSON *record = NULL;

    labels_free(labels);
    labels->notes = json_object();
    while (eventlog_has(&log, labels->version + 1))
        labels->version++;
    for (long version = labels->version; version && !record; version--) {
        AUTO_FREE char *path = eventlog_path(&log, version);
        record = json_file_first_line(path);
        labels->is_damaged = labels->is_damaged || !record;
    }
    if (record)
        take_from_file(labels, record);
    else
        take_from_plan(labels, head);
}

static void set_tag(struct labels *labels, const char *name, const struct ranges *runs, bool is_on,
                    long run_count)
{
    struct tag *tag = find_tag(labels, name);
    struct ranges tagged = {0};

    if (is_on && tag && !tag->runs.count)
        return;
    for (long index = 1; runs && index <= run_count; index++)
        if (ranges_has(runs, index) ? is_on : labels_have(labels, index, name))
            ranges_add(&tagged, index);
    if (!tag)
        (tag = APPEND(labels->tags, labels->count))->name = xstrdup(name);
    ranges_free(&tag->runs);
    tag->runs = tagged;
    if (is_on || tagged.count)
        return;
    free(tag->name);
    memmove(tag, tag + 1, (size_t)(labels->tags + --labels->count - tag) * sizeof *tag);
}

static void set_note(struct labels *labels, const struct ranges *runs, const char *text)
{
    const struct ranges *which = runs ?: &(struct ranges){&(struct span){0, 0}, 1};

    RANGES_FOREACH (which, index) {
        AUTO_FREE char *key = xformat("%ld", index);
        json_object_del(labels->notes, key);
        json_set_text(labels->notes, key, *text ? text : NULL);
    }
}

static void write_labels(const struct labels *labels, struct strbuf *line)
{
    AUTO_JSON *record = json_pack("{s[]sO}", "tags", "notes", labels->notes);

    for (size_t i = 0; i < labels->count; i++) {
        AUTO_FREE char *runs = ranges_format(&labels->tags[i].runs);
        json_array_append_new(
            json_object_get(record, "tags"),
            json_pack("{soss}", "name", json_text(labels->tags[i].name), "runs", runs));
    }
    json_write_line(line, record);
}

int labels_change(struct labels *labels, const struct store *store, const struct plan *plan,
                  const struct label_change *change, struct error *err)
{
    AUTO_EVENTLOG log = store_labels(store, plan->id);

    for (;;) {
        AUTO_STRBUF before = {0};
        AUTO_STRBUF after = {0};
        labels_load(labels, store, plan->id, plan->head);
        if (trouble_check(err) < 0)
            return error_wrap(err, "cannot label submission %ld", plan->id);
        write_labels(labels, &before);
        for (size_t i = 0; i < change->added.count; i++)
            set_tag(labels, change->added.items[i], change->runs, true, plan->run_count);
        for (size_t i = 0; i < change->removed.count; i++)
            set_tag(labels, change->removed.items[i], change->runs, false, plan->run_count);
        if (change->note)
            set_note(labels, change->runs, change->note);
        write_labels(labels, &after);
        if (text_equal(before.data, after.data))
            return 0;
        int claimed = eventlog_append(&log, labels->version++, &after, DURABLE, err);
        if (claimed)
            return claimed > 0 ? 0 : error_wrap(err, "cannot label submission %ld", plan->id);
    }
}
