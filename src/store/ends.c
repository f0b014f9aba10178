#include "store/ends.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/records.h"

static char *end_path(const struct store *store, long id, long index)
{
    AUTO_FREE char *folder = store_submission_path(store, id, SUBMISSION_ENDS);

    return xformat("%s/%ld", folder, index);
}

void end_save(const struct store *store, long id, long index, const struct attempts *attempts)
{
    AUTO_FREE char *path = end_path(store, id, index);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_STRBUF lines = {0};

    for (size_t i = 0; i < attempts->count; i++) {
        const struct attempt *attempt = &attempts->items[i];
        CLEANUP(attempt_free) struct attempt merged = {.number = attempt->number};
        attempt_replay(&merged, strbuf_text(&attempt->stored), attempt->stored.length);
        strbuf_add(&lines, merged.stored.data, merged.stored.length);
    }
    if (folder_make(folder, NULL) == 0)
        file_publish(path, &lines, 0644, DISPOSABLE, NULL);
}

int end_read(const struct store *store, long id, long index, struct attempts *attempts,
             struct error *err)
{
    AUTO_FREE char *path = end_path(store, id, index);
    AUTO_STRBUF text = {0};
    CLEANUP(attempts_free) struct attempts copy = {0};

    if (file_read(path, &text, NULL) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
    const char *cursor = strbuf_text(&text);
    const char *end = cursor + text.length;
    for (json_t *kept; (kept = json_read_next(&cursor, end)); json_decref(kept))
        attempts_add_kept(&copy, kept);
    const struct attempt *known = attempts_last(attempts);
    const struct attempt *last = attempts_last(&copy);
    if (last && attempt_is_closed(last) &&
        (!known || known->number + attempt_is_closed(known) <= last->number)) {
        attempts_free(attempts);
        *attempts = copy;
        copy = (struct attempts){0};
    }
    return 0;
}

struct ranges ends_list(const struct store *store, const struct plan *plan)
{
    AUTO_FREE char *folder = store_submission_path(store, plan->id, SUBMISSION_ENDS);
    struct ranges runs = {0};

    runs_named_in(folder, plan, &runs, NULL);
    return runs;
}

void ends_forget(const struct store *store, const struct plan *plan, const struct run *runs)
{
    AUTO_RANGES copied = ends_list(store, plan);

    RANGES_FOREACH (&copied, index) {
        AUTO_FREE char *path = end_path(store, plan->id, index);
        if (runs[index - 1].certainty == CERTAIN_RECORDED)
            unlink(path);
    }
}
