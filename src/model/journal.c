#include "model/journal.h"

#include <stdlib.h>

#include "base/text.h"
#include "model/settings.h"

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++) {
        struct entry *entry = &journal->entries[i];
        for (size_t j = 0; j < entry->batch_count; j++) {
            json_decref(entry->batches[j].facts);
            ranges_free(&entry->batches[j].runs);
            ranges_free(&entry->batches[j].elements);
        }
        free(entry->batches);
        json_decref(entry->facts);
        ranges_free(&entry->runs);
        ranges_free(&entry->overridden);
    }
    free(journal->entries);
    *journal = (struct journal){0};
}

static void replay(struct entry *entry, json_t *event)
{
    const char *kind = json_get_text(event, "event");
    const char *runs = json_get_text_or(event, "runs", "");
    struct batch *last = entry->batch_count ? &entry->batches[entry->batch_count - 1] : NULL;

    if (!entry->facts && (text_equal(kind, "queue") || text_equal(kind, "cancel"))) {
        entry->facts = json_incref(event);
        entry->is_round = text_equal(kind, "queue");
        ranges_parse(&entry->runs, runs);
        ranges_parse(&entry->overridden, json_get_text_or(event, "overridden", ""));
    } else if (text_equal(kind, "sending")) {
        struct batch *batch = APPEND(entry->batches, entry->batch_count);
        batch->facts = json_incref(event);
        ranges_parse(&batch->runs, runs);
        ranges_parse(&batch->elements, json_get_text_or(event, "elements", ""));
    } else if (text_equal(kind, "finished")) {
        entry->finished = true;
    } else if (last &&
               text_equal(json_get_text(event, "token"), json_get_text(last->facts, "token"))) {
        last->status = text_equal(kind, "sent") ? BATCH_SENT : BATCH_REFUSED;
        json_object_update(last->facts, event);
    }
}

void journal_add_entry(struct journal *journal, const char *text, size_t length)
{
    struct entry *entry = APPEND(journal->entries, journal->count);
    const char *end = text + length;

    entry->number = (long)journal->count;
    for (json_t *event; (event = json_read_next(&text, end)); json_decref(event))
        replay(entry, event);
}

long journal_seen(const struct journal *journal, long round, long index)
{
    if (round < 1 || (size_t)round > journal->count)
        return 0;
    const json_t *seen = json_object_get(journal->entries[round - 1].facts, "seen");
    AUTO_FREE char *key = seen ? xformat("%ld", index) : NULL;
    return seen ? json_get_long(seen, key) : 0;
}

struct ticket journal_ticket(const struct journal *journal, long index)
{
    struct ticket ticket = {0};

    for (size_t i = journal->count; i-- > 0 && !ticket.round;) {
        const struct entry *entry = &journal->entries[i];
        if (!ranges_has(&entry->runs, index))
            continue;
        ticket.round = entry->is_round ? entry : NULL;
        ticket.cancelled = ticket.cancelled || !entry->is_round;
    }
    if (!ticket.round)
        return ticket;
    ticket.seen = journal_seen(journal, ticket.round->number, index);
    for (size_t i = ticket.round->batch_count; i-- > 0 && !ticket.batch;)
        if (ranges_has(&ticket.round->batches[i].runs, index))
            ticket.batch = &ticket.round->batches[i];
    return ticket;
}

bool journal_cancels(const struct journal *journal, long after_round, long index)
{
    for (size_t i = (size_t)after_round; i < journal->count; i++)
        if (!journal->entries[i].is_round && ranges_has(&journal->entries[i].runs, index))
            return true;
    return false;
}

void journal_apply_overrides(const struct journal *journal, long round, long index,
                             json_t *settings)
{
    for (size_t i = 0; i < MIN(journal->count, (size_t)round); i++)
        if (ranges_has(&journal->entries[i].overridden, index))
            settings_merge(settings, json_object_get(journal->entries[i].facts, "overrides"));
}

long batch_element(const struct batch *batch, long index)
{
    long position = ranges_position(&batch->runs, index);

    if (!json_get_bool(batch->facts, "array"))
        return -1;
    return batch->elements.count ? ranges_at(&batch->elements, position) : position;
}

char *batch_job_id(const struct batch *batch, const char *whole, long index)
{
    long element = batch_element(batch, index);

    return whole && element >= 0 ? xformat("%s_%ld", whole, element) : xstrdup(whole);
}
