#include "client/cli/catalogue.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/view/describe.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "store/layout.h"
#include "store/trouble.h"

enum {
    RECENT = 20,
    TICK_SECONDS = 2 /* On some disks, two changes this close leave the same time. */
};

/* The submissions of one folder of the history. Its file has "ID CHANGED DESCRIPTION" for each. */
struct shelf {
    long first;
    int folder;
    bool is_ours; /* The file is private. */
    char *path;
    struct strbuf text;
    struct strbuf added;
    struct kept {
        long changed;
        struct json_span line;
        size_t prefix;
    } kept[IDS_IN_A_FOLDER];
};

/* A version that describes submissions in another way has files of its own. */
static struct hash form_of_rows(void)
{
    AUTO_JSON *blank = describe_submission(0, NULL, &(struct tally){0}, &(struct labels){0});
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, STINT_VERSION);
    json_write(&text, blank);
    return hash_text(text.data);
}

/* Its last line is the hash of the others, since they are printed unparsed. */
static bool is_whole(const struct strbuf *text)
{
    size_t length = text->length - HASH_LENGTH - 1;

    return text->length > HASH_LENGTH &&
           text_after(text->data + length, hash_bytes(text->data, length).hex);
}

static void shelf_open(struct shelf *shelf, const struct store *store, long id)
{
    AUTO_FREE char *own = store_submission_path(store, id, "");
    AUTO_FREE char *folder = path_parent(own);

    *shelf = (struct shelf){.first = id - id % IDS_IN_A_FOLDER,
                            .folder = file_open(folder, O_RDONLY | O_DIRECTORY, 0)};
    shelf->path = store_path(store, CACHE_LISTING, shelf->first, form_of_rows().hex);
    if ((shelf->is_ours = !store->is_foreign))
        file_read(shelf->path, &shelf->text, NULL);
    if (!is_whole(&shelf->text))
        return;
    for (const char *line = strbuf_text(&shelf->text), *end; (end = strchr(line, '\n'));
         line = end + 1) {
        const char *at = line;
        long changed;
        if (number_scan(&at, &id) && *at++ == ' ' && number_scan(&at, &changed) && *at++ == ' ' &&
            id >= shelf->first && id < shelf->first + IDS_IN_A_FOLDER)
            shelf->kept[id - shelf->first] =
                (struct kept){changed, {line, (size_t)(end + 1 - line)}, (size_t)(at - line)};
    }
}

static void shelf_close(struct shelf *shelf)
{
    AUTO_FREE char *folder = path_parent(shelf->path);

    for (size_t i = 0; shelf->added.length && i < IDS_IN_A_FOLDER; i++)
        strbuf_add(&shelf->added, shelf->kept[i].line.start, shelf->kept[i].line.length);
    if (shelf->is_ours && shelf->added.length && folder_make(folder, NULL) == 0) {
        strbuf_format(&shelf->added, "%s\n",
                      hash_bytes(shelf->added.data, shelf->added.length).hex);
        file_publish(shelf->path, &shelf->added, 0600, DISPOSABLE, NULL);
    }
    fd_close(&shelf->folder);
    string_replace(&shelf->path, NULL);
    strbuf_free(&shelf->text);
    strbuf_free(&shelf->added);
}

/* In microseconds; 0 if there is no such folder. */
static long last_change(const struct shelf *shelf, long id)
{
    AUTO_FREE char *name = xformat("%ld", id);
    struct stat info;

    return fstatat(shelf->folder, name, &info, 0) < 0
               ? 0
               : info.st_ctim.tv_sec * 1000000 + info.st_ctim.tv_nsec / 1000;
}

/* 1 if it has ended for good, and then it costs a few short reads, however many runs it has. */
static int read_digest(struct digest *digest, struct invocation *call, long id, struct error *err)
{
    AUTO_JSON *head = store_load_head(&call->store, id);
    AUTO_SUBMISSION sub = {0};
    AUTO_LABELS labels = {0};
    struct tally tally = {0};
    bool has_ended = head && results_load_tally(&call->store, id, &tally);

    if (!has_ended) {
        if (submission_open(&sub, &call->answers, id, err) < 0)
            return -1;
        tally = submission_tally(&sub, NULL);
    }
    labels_load(&labels, &call->store, id, head);
    AUTO_JSON *description = describe_submission(id, head, &tally, &labels);
    *digest = digest_of(description);
    return has_ended;
}

/* 0 if it is not in the history. `shelf` may be NULL. */
static int find_digest(struct digest *digest, struct invocation *call, struct shelf *shelf, long id)
{
    struct kept *kept = shelf ? &shelf->kept[id - shelf->first] : &(struct kept){0};
    long changed = shelf ? last_change(shelf, id) : 0;
    AUTO_ERROR err = {0};

    if (changed && changed == kept->changed &&
        digest_read(digest, (struct json_span){kept->line.start + kept->prefix,
                                               kept->line.length - kept->prefix}))
        return 1;
    *kept = (struct kept){0};
    bool is_at_rest = changed && (double)changed / 1e6 < clock_now() - TICK_SECONDS;
    if (!store_has(&call->store, id))
        return 0;
    int result = read_digest(digest, call, id, &err);
    /* One damaged record must not hide the others. */
    if (result < 0 && trouble_check(NULL) == 0)
        note("%s", err.message);
    if (result > 0 && is_at_rest && trouble_check(NULL) == 0)
        strbuf_format(&shelf->added, "%ld %ld %s\n", id, changed, digest->text);
    return result < 0 ? -1 : 1;
}

static bool has_matching_run(struct invocation *call, const struct query *query,
                             const struct digest *digest, long id)
{
    AUTO_SUBMISSION sub = {0};
    bool matches = query_takes_text(query, digest->command_line) ||
                   query_takes_text(query, digest->project) ||
                   query_takes_text(query, digest->note);
    bool found = matches && !query->where;

    if (found || submission_open(&sub, &call->answers, id, NULL) < 0)
        return found;
    for (long i = 0; !found && i < sub.plan.run_count; i++)
        found = query_takes_run(query, &sub, &sub.runs[i]);
    return found;
}

int catalogue_search(struct invocation *call, const struct query *query, struct digests *found,
                     struct error *err)
{
    AUTO_FREE struct shelf *shelf = query->whole_history ? xcalloc(1, sizeof *shelf) : NULL;
    long damaged = 0;

    for (long id = store_last_id(&call->store); id > 0 && (shelf || found->count < RECENT); id--) {
        struct digest digest = {0};
        if (shelf && !shelf->path)
            shelf_open(shelf, &call->store, id);
        int result = find_digest(&digest, call, shelf, id);
        damaged = result < 0 ? id : damaged;
        if (result > 0 && query_takes_digest(query, &digest) &&
            has_matching_run(call, query, &digest, id))
            *APPEND(found->items, found->count) = digest;
        else
            digest_free(&digest);
        if (shelf && id == MAX(shelf->first, 1))
            shelf_close(shelf);
    }
    for (size_t i = 0; i < found->count / 2; i++) {
        struct digest newer = found->items[i];
        found->items[i] = found->items[found->count - 1 - i];
        found->items[found->count - 1 - i] = newer;
    }
    AUTO_FREE char *folder = store_submission_path(&call->store, damaged, "");
    return trouble_check(err)
               ?: damaged ? error_set(err,
                                      "there is no telling whether submission %ld matches; give "
                                      "ids, or mend or delete %s",
                                      damaged, folder)
                          : 0;
}
