#include "plugins/container/registry.h"

#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/spawn.h"

enum {
    REMOVE_TIMEOUT = 30,
    REMOVE_TRIES = 5
};

/* These variables choose the daemon or the storage. Only a command that shares them may sweep. */
static char *name_prefix(void)
{
    AUTO_STRBUF choice = {0};

    for (const char *const *name = WORDS("HOME", "DOCKER_HOST", "DOCKER_CONTEXT", "CONTAINER_HOST",
                                         "CONTAINERS_STORAGE_CONF");
         *name; name++)
        strbuf_format(&choice, "%s\n", env_own(*name) ? env_own(*name) : "");
    return xformat("stint-%.8s-", hash_text(choice.data).hex);
}

static char *registry_folder(void)
{
    return xformat("/tmp/stint-%u/containers", geteuid());
}

int registry_add(struct registration *entry, const struct assignment *run, long node,
                 const char *engine, struct error *err)
{
    AUTO_FREE char *registry = registry_folder();
    AUTO_FREE char *parent = path_parent(registry);
    AUTO_FREE char *prefix = name_prefix();
    AUTO_FREE char *token = unique_token(12);
    AUTO_JSON *record = json_pack("{so}", "process", process_identity(getpid()));

    entry->name = xformat("%s%s", prefix, token);
    entry->folder = path_join(registry, entry->name);
    entry->program = xstrdup(engine);
    json_set_text(record, "program", entry->program);
    json_set_text(record, "records", run->records);
    json_set_long(record, "node", node);
    AUTO_FREE char *path = path_join(entry->folder, "owner.json");
    if (folder_make_private(parent, err) < 0 || folder_make(entry->folder, err) < 0)
        return -1;
    return json_file_publish(path, record, 0600, DISPOSABLE, err);
}

static bool remove_container(const char *program, const char *name)
{
    struct command command = {.argv = WORDS(program, "rm", "--force", name),
                              .timeout = REMOVE_TIMEOUT};

    /* Once its monitor has been killed, Podman takes some tries to learn the container's state. */
    for (int tries = 0; tries < REMOVE_TRIES; tries++) {
        AUTO_RESULT result = {0};
        if (command_run(&command, &result, NULL) == 0 || result.exit_code == 127 ||
            text_contains_any(strbuf_text(&result.err),
                              WORDS("o such container", "already in progress")))
            return true;
        if (result.cut_short)
            break;
    }
    return false;
}

void registry_remove(struct registration *entry, bool may_remain)
{
    if (entry->folder &&
        (!may_remain || !entry->program || remove_container(entry->program, entry->name)))
        tree_remove(entry->folder, NULL);
    string_replace(&entry->name, NULL);
    string_replace(&entry->folder, NULL);
    string_replace(&entry->program, NULL);
}

/* The records by name. None if someone else could have written them, since they name a program. */
static json_t *read_records(void)
{
    AUTO_FREE char *registry = registry_folder();
    AUTO_FREE char *parent = path_parent(registry);
    AUTO_FREE char *prefix = name_prefix();
    AUTO_STRVEC names = {0};
    json_t *records = json_object();

    folder_list(registry, &names, NULL);
    if (!names.count || folder_make_private(parent, NULL) < 0)
        return records;
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *path = xformat("%s/%s/owner.json", registry, names.items[i]);
        json_t *record = text_after(names.items[i], prefix) ? json_file_first_line(path) : NULL;
        if (record)
            json_object_set_new(records, names.items[i], record);
    }
    return records;
}

char *registry_find(const struct assignment *run, long node)
{
    AUTO_JSON *records = read_records();
    const char *name;
    json_t *record;

    json_object_foreach (records, name, record)
        if (text_equal(json_get_text(record, "records"), run->records) &&
            json_get_long(record, "node") == node &&
            process_liveness(json_object_get(record, "process")) == PROCESS_ALIVE)
            return xstrdup(name);
    return NULL;
}

void registry_sweep(void)
{
    AUTO_JSON *records = read_records();
    const char *name;
    json_t *record;

    json_object_foreach (records, name, record) {
        enum liveness owner = process_liveness(json_object_get(record, "process"));
        if (owner != PROCESS_GONE && owner != PROCESS_REBOOTED)
            continue;
        AUTO_FREE char *registry = registry_folder();
        struct registration entry = {xstrdup(name), path_join(registry, name),
                                     xstrdup(json_get_text(record, "program"))};
        registry_remove(&entry, true);
    }
}
