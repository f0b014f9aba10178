#include "store/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "store/migration.h"
#include "store/relocation.h"

int store_open(struct store *store, const char *home, struct error *err)
{
    const char *state = env_own("XDG_STATE_HOME");
    AUTO_FREE char *usual = path_join(state ? state : "~/.local/state", "stint");
    AUTO_FREE char *cwd = getcwd(NULL, 0);

    home = home ? home : env_own("STINT_HOME");
    if (!home && !state && !env_own("HOME"))
        return error_usage(
            err, "neither STINT_HOME nor HOME is set, so there is nowhere to keep the history");
    store->home = path_absolute(cwd ? cwd : "/", home ? home : usual);
    return 0;
}

/* Some disks give files an owner other than their maker, so the latest plan has the last word. */
void store_find_owner(struct store *store)
{
    AUTO_FREE char *folder = store_path(store, STORE_SUBMISSIONS);
    struct stat info;

    if (stat(folder, &info) < 0 || info.st_uid == geteuid())
        return;
    AUTO_JSON *head = store_load_head(store, store_last_id(store));
    store->owner = json_object_get(head, "uid") ? (uid_t)json_get_long(head, "uid")
                   : access(folder, W_OK) == 0  ? geteuid()
                                                : info.st_uid;
    store->is_foreign = store->owner != geteuid();
}

void store_close(struct store *store)
{
    string_replace(&store->home, NULL);
}

int store_create(const struct store *store, struct error *err)
{
    if (file_is_folder(store->home))
        return 0;
    if (folder_make_durable(store->home, err) < 0)
        return error_wrap(err, "no place for the history; set STINT_HOME");
    /* Snapshots are copies of the user's code. */
    chmod(store->home, 0700);
    return 0;
}

char *store_path(const struct store *store, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *below = xvformat(format, args);
    va_end(args);
    return path_join(store->home, below);
}

char *store_submission_path(const struct store *store, long id, const char *name)
{
    return store_path(store, STORE_SUBMISSIONS "/%ld/%ld%s%s",
                      id / IDS_IN_A_FOLDER * IDS_IN_A_FOLDER, id, *name ? "/" : "", name);
}

struct eventlog store_journal(const struct store *store, long id)
{
    return (struct eventlog){store_submission_path(store, id, SUBMISSION_JOURNAL), ".jsonl"};
}

struct eventlog store_labels(const struct store *store, long id)
{
    return (struct eventlog){store_submission_path(store, id, SUBMISSION_LABELS), ".jsonl"};
}

char *store_temporary(const struct store *store)
{
    AUTO_FREE char *inside = store_path(store, STORE_CACHE "/");

    return temporary_name(inside);
}

void cache_save(const char *path, const struct strbuf *content)
{
    AUTO_FREE char *folder = path_parent(path);

    if (folder_make(folder, NULL) == 0)
        file_publish(path, content, 0644, DISPOSABLE, NULL);
}

long store_last_id(const struct store *store)
{
    AUTO_EVENTLOG groups = {store_path(store, STORE_SUBMISSIONS "/"), ""};
    long id = 0;

    for (long group = eventlog_last(&groups) / IDS_IN_A_FOLDER; !id && group >= 0; group--) {
        AUTO_EVENTLOG ids = {xformat("%s%ld/", groups.stem, group * IDS_IN_A_FOLDER), ""};
        id = eventlog_last(&ids);
    }
    return id;
}

bool store_has(const struct store *store, long id)
{
    AUTO_FREE char *plan = store_submission_path(store, id, SUBMISSION_PLAN);
    AUTO_FREE char *withdrawn = store_submission_path(store, id, SUBMISSION_WITHDRAWN);

    return !file_is_absent(plan) && !file_exists(withdrawn);
}

int store_add_plan(const struct store *store, struct plan *plan, struct error *err)
{
    AUTO_STRBUF text = {0};

    plan_write(plan, &text);
    /* The last folder may be empty, left by a submitter that died before its claim. */
    for (plan->id = MAX(store_last_id(store), 1);; plan->id++) {
        AUTO_FREE char *folder = store_submission_path(store, plan->id, "");
        AUTO_FREE char *path = path_join(folder, SUBMISSION_PLAN);
        if (file_exists(path))
            continue;
        int claimed = folder_make_durable(folder, err) < 0 ? -1 : file_claim(path, &text, err);
        if (claimed)
            return claimed < 0
                       ? error_wrap(err, "cannot record the submission, so nothing was submitted")
                       : 0;
    }
}

/* The first entry adds nothing, so most submissions cost one look here. */
static int take_in_growth(const struct store *store, struct plan *plan, struct error *err)
{
    AUTO_EVENTLOG journal = store_journal(store, plan->id);

    for (long number = 2;; number++) {
        AUTO_FREE char *path = eventlog_path(&journal, number);
        if (!file_exists(path))
            return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
        AUTO_JSON *entry = json_file_first_line(path);
        if (plan_grow(plan, json_object_get(entry, "adds"), err) < 0)
            return -1;
    }
}

int store_load_plan(const struct store *store, long id, struct plan *plan, struct error *err)
{
    AUTO_FREE char *path = store_submission_path(store, id, SUBMISSION_PLAN);
    AUTO_STRBUF text = {0};

    plan->id = id;
    if (file_read(path, &text, err) < 0 ||
        plan_parse(plan, strbuf_text(&text), text.length, err) < 0 || plan_migrate(plan, err) < 0 ||
        take_in_growth(store, plan, err) < 0)
        return error_wrap(err, "cannot open submission %ld", id);
    plan_follow_store(plan, store->home);
    return 0;
}

json_t *json_file_first_line(const char *path)
{
    AUTO_CLOSE fd = file_open(path, O_RDONLY, 0);
    AUTO_STRBUF text = {0};

    for (ssize_t got = fd >= 0; got > 0 && !strchr(strbuf_text(&text), '\n');)
        if ((got = fd_read_some(fd, &text, MAX(text.length, 4096))) < 0)
            file_read_failed(path);
    return json_read(text.data, strcspn(strbuf_text(&text), "\n"));
}

int json_file_publish(const char *path, const json_t *value, mode_t mode,
                      enum durability durability, struct error *err)
{
    AUTO_STRBUF line = {0};

    json_write_line(&line, value);
    return file_publish(path, &line, mode, durability, err);
}

long reference_submission(const json_t *reference)
{
    return strtol(json_get_text_or(reference, "id", ""), NULL, 10);
}

json_t *store_load_head(const struct store *store, long id)
{
    AUTO_FREE char *path = store_submission_path(store, id, SUBMISSION_PLAN);
    AUTO_JSON *head = json_file_first_line(path);

    return json_get_long(head, "format") <= STORE_FORMAT && json_object_get(head, "stages")
               ? TAKE(head)
               : NULL;
}

void store_withdraw(const struct store *store, long id)
{
    AUTO_FREE char *path = store_submission_path(store, id, SUBMISSION_WITHDRAWN);

    file_write(path, "", 0, 0644, NULL);
}
