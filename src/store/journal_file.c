#include "store/journal_file.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "os/file.h"

int journal_load(const struct store *store, long id, struct journal *journal, struct error *err)
{
    AUTO_EVENTLOG log = store_journal(store, id);
    struct journal fresh = {0};

    for (long number = 1;; number++) {
        AUTO_STRBUF text = {0};
        int found = eventlog_read(&log, number, &text, err);
        if (found < 0) {
            journal_free(&fresh);
            return -1;
        }
        if (!found) {
            AUTO_FREE char *path = eventlog_path(&log, number);
            AUTO_FREE char *squeezed = file_read_link(path);
            if (!squeezed)
                break;
            strbuf_add_text(&text, squeezed);
        }
        journal_add_entry(&fresh, strbuf_text(&text), text.length);
    }
    journal_free(journal);
    *journal = fresh;
    return 0;
}

int journal_grow_plan(const struct journal *journal, struct plan *plan, struct error *err)
{
    for (size_t i = 0; i < journal->count; i++)
        if (journal->entries[i].adds && plan_grow(plan, journal->entries[i].adds, err) < 0)
            return error_wrap(err, "cannot open submission %ld", plan->id);
    return 0;
}

bool journal_has_entry(const struct store *store, long id, size_t number)
{
    AUTO_EVENTLOG log = store_journal(store, id);

    return eventlog_has(&log, (long)number);
}

void journal_refresh(const struct store *store, long id, struct journal *journal)
{
    if (journal_has_entry(store, id, journal->count + 1))
        journal_load(store, id, journal, NULL);
}

int journal_claim(const struct store *store, long id, size_t number, const struct entry *first,
                  struct error *err)
{
    AUTO_EVENTLOG log = store_journal(store, id);
    AUTO_STRBUF line = {0};

    entry_write(first, &line);
    int claimed = eventlog_append(&log, (long)number - 1, &line, DURABLE, err);
    if (claimed >= 0 || first->is_round || first->steers || (errno != ENOSPC && errno != EDQUOT))
        return claimed;
    /* A cancel must get through on a full disk, and the text of a short link takes no block. */
    strbuf_set_length(&line, 0);
    entry_write(&(struct entry){.runs = first->runs}, &line);
    if (line.length > NAME_MAX)
        return -1;
    AUTO_FREE char *path = eventlog_path(&log, (long)number);
    return symlink(line.data, path) == 0 ? 1 : errno == EEXIST ? 0 : -1;
}

int journal_append(const struct store *store, long id, size_t number, const struct batch *batch,
                   bool durable, struct error *err)
{
    AUTO_EVENTLOG log = store_journal(store, id);
    AUTO_STRBUF line = {0};

    batch_write(batch, &line);
    return eventlog_extend(&log, (long)number, &line, durable ? DURABLE : DISPOSABLE, err);
}
