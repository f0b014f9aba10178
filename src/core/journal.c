#include "core/journal.h"

#include <stdlib.h>

#include "base/text.h"
#include "core/settings.h"

static const char *const status_events[] = {"sending", "sent", "refused", NULL};

/* clang-format off */
static const struct field entry_fields[] = {
    FIELD(entry, time), FIELD(entry, runs), FIELD(entry, submitter), FIELD(entry, program),
    FIELD(entry, overrides), FIELD(entry, overridden), FIELD(entry, seen), FIELD(entry, adds),
    FIELD(entry, held), FIELD(entry, released), FIELD(entry, variables), {0}};
const struct field site_habit_fields[] = {
    FIELD(site_habits, mpi), FIELD(site_habits, binds_cpus), FIELD(site_habits, signals_tasks_only),
    FIELD(site_habits, has_grace), {0}};
static const struct field batch_fields[] = {
    FIELD(batch, time), FIELD(batch, runs), JOB_FIELDS(batch),
    FIELD(batch, kill_wait), FIELD(batch, array), FIELD(batch, elements), FIELD(batch, line),
    FIELD_AS("reason", batch, job.refusal), FIELD(batch, pool), FIELD(batch, request), FIELD_NESTED(batch, site, site_habit_fields), {0}};
/* clang-format on */

void journal_free(struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++) {
        struct entry *entry = &journal->entries[i];
        for (size_t j = 0; j < entry->batch_count; j++) {
            record_release(batch_fields, &entry->batches[j]);
            json_decref(entry->batches[j].source);
        }
        free(entry->batches);
        record_release(entry_fields, entry);
        json_decref(entry->source);
    }
    free(journal->entries);
    *journal = (struct journal){0};
}

void entry_write(const struct entry *entry, struct strbuf *line)
{
    const char *kind = entry->is_round ? "queue" : entry->steers ? "steer" : "cancel";
    AUTO_JSON *event = json_pack("{ss}", "event", kind);

    json_write_line(line, record_write(entry_fields, entry, event));
}

void batch_write(const struct batch *batch, struct strbuf *line)
{
    AUTO_JSON *event =
        json_pack("{ss}", "event", batch ? status_events[batch->status] : "finished");

    json_write_line(line, batch ? record_write(batch_fields, batch, event) : event);
}

static void replay(struct entry *entry, json_t *event)
{
    const char *kind = json_get_text(event, "event");
    int status = words_find(status_events, kind);

    if (!entry->source && words_find(WORDS("queue", "cancel", "steer"), kind) >= 0) {
        entry->source = json_incref(event);
        entry->is_round = text_equal(kind, "queue");
        entry->steers = text_equal(kind, "steer");
        record_read(entry_fields, entry, event);
    }
    entry->finished = entry->finished || text_equal(kind, "finished");
    if (status == BATCH_SENDING)
        APPEND(entry->batches, entry->batch_count)->source = json_incref(event);
    struct batch *last = entry->batch_count ? &entry->batches[entry->batch_count - 1] : NULL;
    if (status < 0 || !last ||
        (status != BATCH_SENDING && !text_equal(json_get_text(event, "token"), last->job.token)))
        return;
    record_release(batch_fields, last);
    *last = (struct batch){.status = (enum batch_status)status, .source = last->source};
    if (event != last->source)
        json_object_update(last->source, event);
    record_read(batch_fields, last, last->source);
}

void journal_add_entry(struct journal *journal, const char *text, size_t length)
{
    struct entry *entry = APPEND(journal->entries, journal->count);
    const char *end = text + length;

    entry->number = (long)journal->count;
    for (json_t *event; (event = json_read_next(&text, end)); json_decref(event))
        replay(entry, event);
}

long journal_edition(const struct journal *journal)
{
    size_t edition = journal->count;

    for (size_t i = 0; i < journal->count; i++)
        edition += journal->entries[i].batch_count;
    return (long)edition;
}

bool journal_is_finished(const struct journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        if (journal->entries[i].is_round && !journal->entries[i].finished)
            return false;
    return true;
}

long journal_seen(const struct journal *journal, long round, long index)
{
    if (round < 1 || (size_t)round > journal->count)
        return 0;
    const json_t *seen = journal->entries[round - 1].seen;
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

bool journal_holds(const struct journal *journal, long index)
{
    for (size_t i = journal->count; i-- > 0;) {
        const struct entry *entry = &journal->entries[i];
        if (ranges_has(&entry->held, index))
            return true;
        if (ranges_has(&entry->released, index) || ranges_has(&entry->runs, index))
            return false;
    }
    return false;
}

void journal_apply_overrides(const struct journal *journal, long round, long index,
                             json_t *settings)
{
    for (size_t i = 0; i < journal->count; i++) {
        const struct entry *entry = &journal->entries[i];
        if (entry->number > round && entry->is_round && ranges_has(&entry->runs, index))
            return;
        if (ranges_has(&entry->overridden, index))
            settings_merge(settings, entry->overrides);
    }
}

long batch_element(const struct batch *batch, long index)
{
    long position = ranges_position(&batch->runs, index);

    if (!batch->array)
        return -1;
    return batch->elements.count ? ranges_at(&batch->elements, position) : position;
}

char *batch_job_id(const struct batch *batch, const char *whole, long index)
{
    long element = batch_element(batch, index);
    const char *const *marks = platform_or_original(batch->job.backend)->element_marks;

    return whole && element >= 0 && marks[0]
               ? xformat("%s%s%ld%s", whole, marks[0], element, marks[1])
               : xstrdup(whole);
}
