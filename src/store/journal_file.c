#include "store/journal_file.h"

#include <errno.h>

#include "os/file.h"
#include "os/publish.h"

static char *entry_path(const struct store *store, long id, size_t number)
{
    AUTO_FREE char *name = xformat("journal-%zu.jsonl", number);

    return store_submission_path(store, id, name);
}

int journal_load(const struct store *store, long id, struct journal *journal, struct error *err)
{
    struct journal fresh = {0};

    for (;;) {
        AUTO_FREE char *path = entry_path(store, id, fresh.count + 1);
        AUTO_STRBUF text = {0};
        if (file_read(path, &text, NULL) < 0) {
            if (errno == ENOENT)
                break;
            error_errno(err, "cannot read %s", path);
            journal_free(&fresh);
            return -1;
        }
        journal_add_entry(&fresh, strbuf_text(&text), text.length);
    }
    journal_free(journal);
    *journal = fresh;
    return 0;
}

bool journal_has_entry(const struct store *store, long id, size_t number)
{
    AUTO_FREE char *path = entry_path(store, id, number);

    return file_exists(path);
}

void journal_refresh(const struct store *store, long id, struct journal *journal)
{
    if (journal_has_entry(store, id, journal->count + 1))
        journal_load(store, id, journal, NULL);
}

int journal_claim(const struct store *store, long id, size_t number, const struct entry *first,
                  struct error *err)
{
    AUTO_FREE char *path = entry_path(store, id, number);
    AUTO_STRBUF line = {0};

    entry_write(first, &line);
    return file_claim(path, &line, err);
}

int journal_append(const struct store *store, long id, size_t number, const struct batch *batch,
                   bool durable, struct error *err)
{
    AUTO_FREE char *path = entry_path(store, id, number);
    AUTO_STRBUF line = {0};

    batch_write(batch, &line);
    return file_append(path, &line, durable ? DURABLE : DISPOSABLE, err);
}
