#include "plugins/metrics/ledger.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/record.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "plugins/metrics/search.h"
#include "snapshot/checkout.h"
#include "store/folder_claim.h"
#include "store/records.h"

enum {
    LARGEST_COPY = 16 << 20 /* A larger file gets a hard link, as there may be only seconds left. */
};

#define FILE_FIELD(member) FIELD(metric_file, member)
static const struct field fields[] = {
    FILE_FIELD(name),    FILE_FIELD(copy),     FILE_FIELD(from),
    FILE_FIELD(size),    FILE_FIELD(mark),     FILE_FIELD(modified),
    FILE_FIELD(attempt), FILE_FIELD(is_whole), FILE_FIELD(path),
    FILE_FIELD(key),     FILE_FIELD(folder),   FILE_FIELD(from_row),
    FILE_FIELD(rows),    FILE_FIELD(row_mark), {0}};

struct ledger {
    const struct metric_run *run;
    char *root;
    char *copies;
    char *path;
    json_t *files; /* Those with a `copy` are the run's own. */
    long closed;   /* The last attempt whose files are among them. */
};

#define AUTO_LEDGER CLEANUP(ledger_free) struct ledger

static void ledger_free(struct ledger *self)
{
    free(self->root);
    free(self->copies);
    free(self->path);
    json_decref(self->files);
}

struct metric_file ledger_file(const json_t *entry)
{
    struct metric_file file = {.name = ""};

    record_read(fields, &file, entry);
    return file;
}

static struct ledger ledger_load(const struct metric_run *run)
{
    AUTO_FREE char *records = records_folder(run->plan, run->index);
    struct ledger self = {run, run_folder(run->plan, run->index),
                          path_join(records, RUN_METRIC_COPIES),
                          .path = path_join(records, RUN_METRIC_FILES), .files = json_array()};
    AUTO_JSON *saved = json_file_first_line(self.path);

    json_array_extend(self.files, json_object_get(saved, "files"));
    self.closed = json_get_long(saved, "closed");
    return self;
}

static void ledger_save(const struct ledger *self)
{
    AUTO_JSON *saved =
        json_pack("{sIsO}", "closed", (json_int_t)self->closed, "files", self->files);

    if (json_array_size(self->files))
        json_file_publish(self->path, saved, 0644, DISPOSABLE, NULL);
}

static json_t *latest_by_name(const struct ledger *self)
{
    json_t *latest = json_object();
    json_t *entry;
    size_t i;

    json_array_foreach (self->files, i, entry)
        json_object_set_nocheck(latest, json_get_text_or(entry, "name", ""), entry);
    return latest;
}

/* The open attempt that had begun last at that time. */
static long attempt_at(const struct ledger *self, double time)
{
    /* The kernel stamps files by a clock that lags by up to a tick. */
    static const double longest_tick = 0.01;
    const struct attempts *attempts = self->run->attempts;

    for (size_t at = attempts->count; at-- > 0;) {
        AUTO_FACTS facts = attempt_facts(&attempts->items[at]);
        if (!at || attempts->items[at - 1].number <= self->closed ||
            time + longest_tick >= facts.started)
            return attempts->items[at].number;
    }
    return 0;
}

/* A new entry for the file, or NULL if it is as `before` has it. */
static json_t *change_of(const struct ledger *self, const char *name, struct metric_file before,
                         bool with_code)
{
    AUTO_FREE char *path = path_join(self->root, name);
    AUTO_CLOSE fd = file_open(path, O_RDONLY | O_NONBLOCK | O_NOFOLLOW, 0);
    struct stat info;

    if (source_of(path) < 0 || fd < 0 || fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) ||
        (!with_code && checkout_made(run_folder_stamp(self->run->plan), &info)))
        return NULL;
    const struct metric_source *source = metric_sources[source_of(path)];
    struct hash mark = source_mark(fd, info.st_size);
    struct metric_file now = {name, path, .size = info.st_size, .mark = mark.hex,
                              .modified =
                                  (double)info.st_mtim.tv_sec + (double)info.st_mtim.tv_nsec / 1e9};
    bool is_appended = !source->is_never_appended;
    bool goes_on = source_has_mark(fd, before.size, before.mark);

    /* A run that writes the very bytes that another left there has still written them. */
    if (goes_on && now.size == before.size &&
        ((before.copy && is_appended) || now.modified == before.modified))
        return NULL;
    now.from = goes_on && now.size > before.size && is_appended ? before.size : 0;
    if (source->count_rows)
        source->count_rows(&now, &before);
    /* What was there before is noted in any case, as the run may yet add metrics to it. */
    if (source->recognises && !with_code && !(before.copy && now.from) && !source->recognises(&now))
        return NULL;
    now.attempt = attempt_at(self, now.modified);
    now.path = NULL;
    return record_write(fields, &now, json_object());
}

static int compare_entries(const void *a, const void *b)
{
    struct metric_file left = ledger_file(*(json_t *const *)a);
    struct metric_file right = ledger_file(*(json_t *const *)b);
    int order = (left.modified > right.modified) - (left.modified < right.modified);

    return order ?: strverscmp(left.name, right.name);
}

/* Adds an entry for each file that has changed, the least recently written first. */
static void add_changes(const struct ledger *self, const json_t *known, bool with_code,
                        json_t *into)
{
    AUTO_JSON *latest = latest_by_name(self);
    AUTO_STRVEC names = {0};
    const char *path;
    json_t *value;

    if (known)
        json_get_keys(latest, &names);
    json_object_foreach ((json_t *)known, path, value)
        if (source_of(path) >= 0 && path_below(self->root, path) &&
            !json_object_get(latest, path_below(self->root, path)))
            strvec_add(&names, path_below(self->root, path));
    if (!known)
        search_folder(self->root, &names);
    AUTO_FREE json_t **changes = xcalloc(names.count, sizeof *changes);
    size_t count = 0;
    for (size_t i = 0; i < names.count; i++) {
        struct metric_file before = ledger_file(json_object_get(latest, names.items[i]));
        count += (changes[count] = change_of(self, names.items[i], before, with_code)) != NULL;
    }
    qsort(changes, count, sizeof *changes, compare_entries);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(into, changes[i]);
}

/*
 * Of a file that grows, only the heading and the new part are copied, with a hole between them.
 * Should that fail, the original is read for as long as it has these bytes.
 */
static void keep_copy(struct ledger *self, json_t *entry, const char *source)
{
    AUTO_FREE char *token = unique_token(16);
    AUTO_FREE char *target = path_join(self->copies, token);
    AUTO_CLOSE from = file_open(source, O_RDONLY | O_NONBLOCK, 0);
    off_t start = MAX(json_get_long(entry, "from") - LONGEST_HEADING, 0);
    struct stat info;

    folder_make(self->copies, NULL);
    if (json_get_long(entry, "size") - start > LARGEST_COPY) {
        (void)!link(source, target);
    } else if (fstat(from, &info) == 0) {
        AUTO_CLOSE to = file_open(target, O_WRONLY | O_CREAT | O_EXCL, info.st_mode & 0777);
        if (fd_send(from, to, (size_t)MIN(start, LONGEST_HEADING)) >= 0 &&
            lseek(from, start, SEEK_SET) == lseek(to, start, SEEK_SET))
            fd_copy(from, to);
    }
    json_set_text(entry, "copy", token);
    json_array_append(self->files, entry);
}

/* What the attempts after the closed ones have written so far. */
static json_t *open_files(const struct ledger *self, const json_t *known)
{
    json_t *entries = json_array();

    if (folder_has_own_work(self->run->plan, self->run->index))
        add_changes(self, known, false, entries);
    return entries;
}

static void close_through(struct ledger *self, long attempt, bool has_exited)
{
    AUTO_JSON *entries = attempt > self->closed ? open_files(self, NULL) : NULL;
    json_t *entry;
    size_t i;

    json_array_foreach (entries, i, entry) {
        AUTO_FREE char *source = path_join(self->root, json_get_text(entry, "name"));
        json_set_long(entry, "attempt", MIN(json_get_long(entry, "attempt"), attempt));
        json_set_bool(entry, "is_whole", has_exited);
        keep_copy(self, entry, source);
    }
    self->closed = MAX(self->closed, attempt);
}

/* The old run's attempts get numbers up to 0. */
static void inherit(struct ledger *self, const json_t *origin)
{
    AUTO_PLAN plan = {0};
    CLEANUP(attempts_free) struct attempts attempts = {0};
    struct metric_run old = {self->run->store, &plan, json_get_long(origin, "index"),
                             .attempts = &attempts};
    json_t *entry;
    size_t i;

    if (store_load_plan(old.store, reference_submission(origin), &plan, NULL) < 0)
        return;
    AUTO_FREE char *records = records_folder(&plan, old.index);
    attempts_read(records, 1, &attempts, NULL);
    AUTO_JSON *entries = ledger_list(&old, NULL);
    json_array_foreach (entries, i, entry) {
        struct metric_file file = ledger_file(entry);
        const char *source = file.copy ?: file.path;
        file.attempt -= attempts.count ? attempts_last(&attempts)->number : 0;
        file.path = file.key = file.folder = NULL;
        AUTO_JSON *own = record_write(fields, &file, json_object());
        keep_copy(self, own, source);
    }
}

void ledger_begin(const struct metric_run *run)
{
    AUTO_LEDGER self = ledger_load(run);
    const json_t *origin = plan_continued(run->plan, run->index);
    size_t count = run->attempts->count;

    /* The attempt before may have died with its supervisor. */
    if (count > 1)
        close_through(&self, run->attempts->items[count - 2].number, false);
    else if (origin)
        inherit(&self, origin);
    add_changes(&self, NULL, true, self.files);
    ledger_save(&self);
}

void ledger_disown(const struct metric_run *run)
{
    AUTO_LEDGER self = ledger_load(run);

    add_changes(&self, NULL, true, self.files);
    ledger_save(&self);
}

/* A run with the same seed may write another's rows again, and would then seem to have appended. */
void ledger_notice_rewrites(const struct metric_run *run)
{
    AUTO_LEDGER self = ledger_load(run);
    AUTO_JSON *latest = latest_by_name(&self);
    bool has_news = false;
    const char *name;
    json_t *entry;

    json_object_foreach (latest, name, entry) {
        struct metric_file before = ledger_file(entry);
        AUTO_JSON *now = !before.copy && before.size ? change_of(&self, name, before, true) : NULL;
        if (now && !json_get_long(now, "from"))
            has_news = json_object_del(entry, "size") == 0;
    }
    if (has_news)
        ledger_save(&self);
}

void ledger_keep(const struct metric_run *run, bool has_exited)
{
    AUTO_LEDGER self = ledger_load(run);

    /* A successor may have done it. */
    if (self.closed >= attempts_last(run->attempts)->number)
        return;
    close_through(&self, attempts_last(run->attempts)->number, has_exited);
    ledger_save(&self);
}

json_t *ledger_list(const struct metric_run *run, const json_t *known)
{
    AUTO_LEDGER self = ledger_load(run);
    const struct attempt *last = attempts_last(run->attempts);
    AUTO_JSON *open = !last || last->number > self.closed ? open_files(&self, known) : NULL;
    AUTO_JSON *versions = json_object();
    size_t kept = json_array_size(self.files);
    json_t *list = json_array();
    json_t *entry;
    size_t i;

    json_array_extend(self.files, open);
    json_array_foreach (self.files, i, entry) {
        struct metric_file file = ledger_file(entry);
        if (i < kept && !file.copy)
            continue;
        long version = json_get_long(versions, file.name);
        AUTO_FREE char *path = path_join(self.root, file.name);
        AUTO_FREE char *copy = file.copy ? path_join(self.copies, file.copy) : NULL;
        AUTO_FREE char *key = version ? xformat("%s/%ld", path, version) : xstrdup(path);
        AUTO_FREE char *folder = search_plain_folder(file.name);
        json_set_long(versions, file.name, version + 1);
        file.path = path;
        file.copy = copy;
        file.key = key;
        file.folder = folder;
        json_array_append_new(list, record_write(fields, &file, json_object()));
    }
    return list;
}
