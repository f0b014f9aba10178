#include "store/bad_nodes.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"

enum {
    USUAL_SECONDS = 24 * 3600,
    RECENT_SUBMISSIONS = 200
};

static const struct field fields[] = {FIELD(bad_node, host),     FIELD(bad_node, cluster),
                                      FIELD(bad_node, cause),    FIELD(bad_node, run),
                                      FIELD(bad_node, only_for), FIELD(bad_node, time),
                                      FIELD(bad_node, until),    {0}};

static long seconds_to_avoid(const json_t *settings)
{
    return SPEC_HAS(settings, avoid_for) ? spec_avoid_for(settings) : USUAL_SECONDS;
}

/* Users may share a runs_dir. */
static char *folder_in(const char *runs_dir)
{
    return xformat("%s/" RUNS_DIR_BAD_NODES, runs_dir, (long)geteuid());
}

static void list_folders(const struct store *store, const struct plan *plan, struct strvec *folders)
{
    long last = plan ? 0 : store_last_id(store);

    strvec_add_owned(folders, store_path(store, STORE_BAD_NODES));
    if (plan)
        strvec_add_owned(folders, folder_in(plan_runs_dir(plan)));
    for (long id = last; id > MAX(last - RECENT_SUBMISSIONS, 0); id--) {
        AUTO_JSON *head = store_load_head(store, id);
        AUTO_FREE char *folder = head ? folder_in(json_get_text_or(head, "runs_dir", "")) : NULL;
        if (folder)
            strvec_add_unique(folders, folder);
    }
}

void bad_node_remember(const struct assignment *run, struct bad_node node)
{
    AUTO_FREE char *key = xformat("%s %s %s", node.host, node.cluster ?: "", node.only_for ?: "");
    AUTO_STRVEC folders = {0};

    node.run = run->id;
    node.time = clock_now();
    node.until = node.time + (double)seconds_to_avoid(run->settings);
    AUTO_JSON *object = record_write(fields, &node, json_object());
    list_folders(run->store, run->plan, &folders);
    for (size_t i = 0; node.until > node.time && i < folders.count; i++) {
        AUTO_FREE char *path = xformat("%s/%.16s.json", folders.items[i], hash_text(key).hex);
        if (folder_make(folders.items[i], NULL) == 0 &&
            json_file_publish(path, object, 0644, DURABLE_BYTES, NULL) == 0)
            return;
    }
}

static void node_free(struct bad_node *node)
{
    json_decref(node->source);
}

static struct bad_node read_node(const char *path)
{
    struct bad_node node = {.source = json_file_first_line(path)};

    record_read(fields, &node, node.source);
    return node;
}

static void list_files(const struct store *store, const struct plan *plan, struct strvec *paths)
{
    AUTO_STRVEC folders = {0};

    list_folders(store, plan, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_STRVEC names = {0};
        folder_list(folders.items[i], &names, NULL);
        for (size_t j = 0; j < names.count; j++)
            if (!is_temporary_name(names.items[j]))
                strvec_add_owned(paths, path_join(folders.items[i], names.items[j]));
    }
}

static int newest_first(const void *one, const void *other)
{
    double gap = ((const struct bad_node *)other)->time - ((const struct bad_node *)one)->time;

    return (gap > 0) - (gap < 0);
}

struct bad_nodes bad_nodes_read(const struct store *store, const struct plan *plan)
{
    struct bad_nodes nodes = {0};
    AUTO_STRVEC paths = {0};

    list_files(store, plan, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        struct bad_node node = read_node(paths.items[i]);
        if (node.host && node.until > clock_now() &&
            (!node.only_for ||
             (plan && text_equal(node.only_for, json_get_text(plan->head, "token")))))
            *APPEND(nodes.items, nodes.count) = node;
        else
            node_free(&node);
    }
    if (nodes.count)
        qsort(nodes.items, nodes.count, sizeof *nodes.items, newest_first);
    return nodes;
}

void bad_nodes_free(struct bad_nodes *nodes)
{
    for (size_t i = 0; i < nodes->count; i++)
        node_free(&nodes->items[i]);
    free(nodes->items);
    *nodes = (struct bad_nodes){0};
}

json_t *bad_node_describe(const struct bad_node *node)
{
    return record_write(fields, node, json_object());
}

void bad_nodes_to_avoid(const struct store *store, const struct plan *plan, const json_t *settings,
                        const char *cluster, size_t most, struct strvec *hosts)
{
    double since = clock_now() - (double)seconds_to_avoid(settings);
    AUTO_BAD_NODES nodes = bad_nodes_read(store, plan);
    size_t before = hosts->count;

    for (size_t i = 0; i < nodes.count && hosts->count - before < most; i++)
        if (seconds_to_avoid(settings) && nodes.items[i].time > since &&
            text_equal(nodes.items[i].cluster, cluster))
            strvec_add_unique(hosts, nodes.items[i].host);
}

int bad_nodes_forget(const struct store *store, const struct strvec *hosts,
                     struct strvec *forgotten, struct error *err)
{
    AUTO_STRVEC paths = {0};

    list_files(store, NULL, &paths);
    for (size_t i = 0; i < paths.count; i++) {
        CLEANUP(node_free) struct bad_node node = read_node(paths.items[i]);
        bool is_current = node.host && node.until > clock_now();
        if (is_current && hosts->count && !strvec_has(hosts, node.host))
            continue;
        if (unlink(paths.items[i]) < 0 && errno != ENOENT)
            return error_errno(err, "cannot remove %s", paths.items[i]);
        if (is_current)
            strvec_add_unique(forgotten, node.host);
    }
    return 0;
}
