#include "store/journal_file.h"

#include <errno.h>
#include <limits.h>
#include <unistd.h>

#include "os/file.h"
#include "os/folder.h"
#include "os/publish.h"

static char *entry_path(const struct store *store, long id, size_t number)
{
    AUTO_FREE char *name = xformat("journal-%zu.jsonl", number);

    return store_submission_path(store, id, name);
}

static void look_afresh(const struct store *store, long id)
{
    AUTO_FREE char *folder = store_submission_path(store, id, "");

    folder_look_afresh(folder);
}

int journal_load(const struct store *store, long id, struct journal *journal, struct error *err)
{
    struct journal fresh = {0};

    look_afresh(store, id);
    for (;;) {
        AUTO_FREE char *path = entry_path(store, id, fresh.count + 1);
        AUTO_STRBUF text = {0};
        if (file_read(path, &text, NULL) < 0) {
            bool is_absent = errno == ENOENT;
            AUTO_FREE char *squeezed = is_absent ? file_read_link(path) : NULL;
            if (is_absent && !squeezed)
                break;
            if (!squeezed) {
                error_errno(err, "cannot read %s", path);
                journal_free(&fresh);
                return -1;
            }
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
    int claimed = file_claim(path, &line, err);
    if (claimed >= 0 || first->is_round || first->steers || (errno != ENOSPC && errno != EDQUOT))
        return claimed;
    /* A cancel must get through on a full disk, and the text of a short link takes no block. */
    strbuf_set_length(&line, 0);
    entry_write(&(struct entry){.runs = first->runs}, &line);
    if (line.length > NAME_MAX)
        return -1;
    return symlink(line.data, path) == 0 ? 1 : errno == EEXIST ? 0 : -1;
}

int journal_append(const struct store *store, long id, size_t number, const struct batch *batch,
                   bool durable, struct error *err)
{
    AUTO_FREE char *path = entry_path(store, id, number);
    AUTO_STRBUF line = {0};

    batch_write(batch, &line);
    return file_append(path, &line, durable ? DURABLE : DISPOSABLE, err);
}
