#include "client/remote/hosts.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/remote/ssh.h"
#include "client/view/rows.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "store/trouble.h"

enum {
    SILENCE_REMEMBERED = 120
};

struct unsettled {
    const char *identity;
    const char *command_line;
    const char *project;
    json_t *owner;
};

static const struct field unsettled_fields[] = {FIELD(unsettled, identity),
                                                FIELD(unsettled, command_line),
                                                FIELD(unsettled, project),
                                                FIELD(unsettled, owner),
                                                {0}};

static int save(const struct store *store, const char *path, const json_t *value,
                enum durability durability, struct error *err)
{
    AUTO_FREE char *folder = path_parent(path);

    return store_create(store, err) < 0 || folder_make_durable(folder, err) < 0
               ? -1
               : json_file_publish(path, value, 0600, durability, err);
}

static char *rows_path(const struct store *store, const char *host, long id)
{
    return id ? store_path(store, STORE_HOST_RUNS, host, id)
              : store_path(store, STORE_HOST_SUBMISSIONS, host);
}

static char *unsettled_path(const struct store *store, const char *host, const char *token)
{
    return store_path(store, STORE_HOST_REQUEST, host, token);
}

void hosts_list(const struct store *store, struct strvec *hosts)
{
    AUTO_FREE char *folder = store_path(store, STORE_HOSTS);
    AUTO_STRVEC names = {0};

    if (!store->is_foreign)
        folder_list(folder, &names, NULL);
    strvec_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        if (host_is_valid(names.items[i]))
            strvec_add(hosts, names.items[i]);
}

static char *silence_path(const struct store *store, const char *host)
{
    return store_path(store, STORE_HOST_SILENT, host);
}

bool hosts_was_silent(const struct store *store, const char *host)
{
    AUTO_FREE char *path = silence_path(store, host);
    struct stat info;

    return stat(path, &info) == 0 && clock_now() < (double)info.st_mtime + SILENCE_REMEMBERED;
}

/* A mark is not renewed while it counts, so a slow host soon gets a longer wait again. */
void hosts_note_silence(const struct store *store, const char *host, bool is_silent)
{
    AUTO_FREE char *path = silence_path(store, host);

    if (!is_silent)
        unlink(path);
    else if (!hosts_was_silent(store, host))
        file_write(path, "\n", 1, 0600, NULL);
}

static char *sent_path(const struct store *store, const char *host, const char *project)
{
    return store_path(store, CACHE_SENT, host, hash_text(project).hex);
}

json_t *hosts_last_sent(const struct store *store, const char *host, const char *project)
{
    AUTO_FREE char *path = sent_path(store, host, project);

    return json_file_first_line(path);
}

void hosts_note_sent(const struct store *store, const struct request *request)
{
    AUTO_FREE char *path = sent_path(store, request->host, request->project);

    save(store, path, request->code, DISPOSABLE, NULL);
}

/* Without the frozen git, which a mere `git status` can change. */
static struct hash identity_of(const struct request *request)
{
    AUTO_JSON *code = json_copy(request->code);

    json_object_del(code, "git");
    AUTO_JSON *same = record_write(request_fields,
                                   &(struct request){.argv = request->argv,
                                                     .input = request->input,
                                                     .files = request->files,
                                                     .own_config = request->own_config,
                                                     .project = request->project,
                                                     .subfolder = request->subfolder,
                                                     .code = code},
                                   json_object());
    AUTO_STRBUF text = {0};

    json_write(&text, same);
    return hash_bytes(text.data, text.length);
}

/* With `same`, only those that have that identity or command line. */
static void list_abandoned(const struct store *store, const char *host, const char *same,
                           struct strvec *tokens)
{
    AUTO_FREE char *folder = unsettled_path(store, host, "");
    AUTO_STRVEC names = {0};

    folder_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = path_join(folder, names.items[i]);
        AUTO_JSON *object = is_temporary_name(names.items[i]) ? NULL : json_file_first_line(path);
        struct unsettled earlier = {0};
        record_read(unsettled_fields, &earlier, object);
        if (object && process_liveness(earlier.owner) != PROCESS_ALIVE &&
            (!same || text_equal(same, earlier.identity) || text_equal(same, earlier.command_line)))
            strvec_add(tokens, names.items[i]);
    }
}

char *hosts_token_for(const struct store *store, const struct request *request)
{
    AUTO_STRVEC same = {0};

    list_abandoned(store, request->host, identity_of(request).hex, &same);
    return same.count ? xstrdup(same.items[0]) : unique_token(32);
}

bool hosts_were_cut_off(const struct store *store, const char *host, const char *const *argv)
{
    AUTO_FREE char *command_line = shell_join(argv);
    AUTO_STRVEC same = {0};

    list_abandoned(store, host, command_line, &same);
    return same.count;
}

int hosts_begin(const struct store *store, const struct request *request, const char *project,
                struct error *err)
{
    AUTO_FREE char *path = unsettled_path(store, request->host, request->token);
    AUTO_FREE char *command_line = shell_join(strvec_words(&request->argv));
    AUTO_JSON *owner = process_identity(getpid());
    struct hash identity = identity_of(request);
    AUTO_JSON *object = record_write(
        unsettled_fields, &(struct unsettled){identity.hex, command_line, project, owner},
        json_object());

    /* What could not be read may be this very request, cut off earlier. */
    return trouble_check(err) < 0 ? -1 : save(store, path, object, DURABLE, err);
}

void hosts_end(const struct store *store, const char *host, const char *token)
{
    AUTO_FREE char *path = unsettled_path(store, host, token);

    unlink(path);
}

void hosts_unsettled(const struct store *store, const struct request *request,
                     struct strvec *tokens)
{
    AUTO_STRVEC all = {0};

    list_abandoned(store, request->host, NULL, &all);
    for (size_t i = 0; i < all.count; i++)
        if (!text_equal(all.items[i], request->token))
            strvec_add(tokens, all.items[i]);
}

static char *latest_path(const struct store *store, const char *project)
{
    return store_path(store, CACHE_LATEST, hash_text(project).hex);
}

void hosts_take_receipt(const struct store *store, const struct request *request,
                        const struct receipt *receipt)
{
    bool is_earlier = strvec_has(&request->unsettled, receipt->token);
    AUTO_FREE char *path =
        unsettled_path(store, request->host, is_earlier ? receipt->token : request->token);
    AUTO_JSON *object = json_file_first_line(path);
    AUTO_FREE char *id = xformat("%s:%ld", request->host, receipt->id);
    struct unsettled made = {.command_line = ""};

    record_read(unsettled_fields, &made, object);
    if (receipt->id > 0 && made.project) {
        AUTO_JSON *one = json_pack("[O*]", receipt->submission);
        AUTO_FREE char *pointer = latest_path(store, made.project);
        AUTO_JSON *latest =
            json_pack("{sssI}", "id", id, "after", (json_int_t)store_last_id(store));
        hosts_keep_rows(store, request->host, 0, one, false);
        hosts_keep_rows(store, request->host, receipt->id, receipt->runs, false);
        save(store, pointer, latest, DISPOSABLE, NULL);
    }
    if (!is_earlier || !object)
        return;
    AUTO_FREE char *words = text_printable(made.command_line);
    if (receipt->id > 0)
        note("'stint %s', which was cut off earlier, was submitted as %s", words, id);
    else
        note("'stint %s', which was cut off earlier, was not submitted and never will be", words);
    unlink(path);
}

char *hosts_latest(const struct store *store, const char *project)
{
    AUTO_FREE char *path = latest_path(store, project);
    AUTO_JSON *latest = store->is_foreign ? NULL : json_file_first_line(path);

    for (long id = latest ? store_last_id(store) : 0; id > json_get_long(latest, "after"); id--) {
        AUTO_JSON *head = store_load_head(store, id);
        if ((!head || text_equal(json_get_text(head, "project"), project)) && store_has(store, id))
            return NULL;
    }
    return xstrdup(json_get_text(latest, "id"));
}

void hosts_keep_rows(const struct store *store, const char *host, long id, const json_t *rows,
                     bool whole)
{
    AUTO_FREE char *path = rows_path(store, host, id);
    AUTO_JSON *old = json_file_first_line(path);
    AUTO_JSON *kept = !whole && json_is_object(old) ? json_copy(old) : json_object();

    for (size_t i = 0; i < json_array_size(rows); i++)
        json_object_set(kept, json_get_text_or(json_array_get(rows, i), "id", ""),
                        json_array_get(rows, i));
    if (old ? !json_equal(old, kept) : json_object_size(kept))
        save(store, path, kept, DISPOSABLE, NULL);
}

json_t *hosts_kept_rows(const struct store *store, const char *host, long id)
{
    AUTO_FREE char *path = rows_path(store, host, id);
    AUTO_JSON *kept = json_file_first_line(path);
    json_t *rows = json_array();
    const char *key;
    json_t *row;

    json_object_foreach (kept, key, row) {
        json_set_bool(row, "stale", true);
        json_array_append(rows, row);
    }
    rows_sort(rows, id ? "index" : "submitted", NULL);
    return rows;
}
