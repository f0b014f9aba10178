#include "platform/local/machine.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "core/settings.h"
#include "node/gpu_rows.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"
#include "plugins/environment/gpus.h"

enum {
    TOOL_TIMEOUT = 30
};

long machine_cpus(void)
{
    long chosen = env_own_number("STINT_LOCAL_CPUS", 0);

    return chosen ? chosen : cpu_count();
}

static bool is_gpu_id(const char *id)
{
    return (*id && !id[strspn(id, "0123456789.")]) || text_after(id, "GPU-") ||
           text_after(id, "MIG-");
}

static int ask_tool(const char *const *argv, struct strvec *lines, struct error *err)
{
    AUTO_RESULT result = {0};

    if (command_run(&(struct command){.argv = argv, .timeout = TOOL_TIMEOUT}, &result, err) == 0) {
        strvec_split(lines, strbuf_text(&result.out), '\n');
        return 0;
    }
    /* nvidia-smi complains on its standard output. */
    AUTO_FREE char *said = text_trim(xstrdup(strbuf_text(&result.out)));
    if (*said && !result.err.length && !result.cut_short)
        error_set(err, "%s", strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said);
    return error_wrap(err, "%s failed", argv[0]);
}

/* A GPU that MIG has divided can be used only by its parts, which follow its line in this list. */
static void put_parts_for_wholes(struct strvec *ids)
{
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC parts = {0};
    AUTO_FREE char *whole = NULL;

    ask_tool(WORDS("nvidia-smi", "-L"), &lines, NULL);
    for (size_t i = 0; i < lines.count; i++) {
        const char *number = text_after(lines.items[i], "GPU ");
        const char *part = strstr(lines.items[i], "(UUID: MIG-");
        int at = whole ? words_find(strvec_words(ids), whole) : -1;
        if (number)
            string_replace(&whole, xstrndup(number, strcspn(number, ":")));
        if (part && at >= 0)
            strvec_remove(ids, (size_t)at);
        if (part)
            strvec_format(&parts, "%.*s", (int)strcspn(part + 7, ")"), part + 7);
    }
    strvec_add_all(ids, strvec_words(&parts));
}

/* Like CUDA, it stops at the first id that is not one: "-1" hides them all. */
static void take_ids(struct strvec *ids, const struct strvec *found, size_t first)
{
    for (size_t i = first; i < found->count && is_gpu_id(text_trim(found->items[i])); i++)
        strvec_add_unique(ids, found->items[i]);
}

static char *listed_gpus(void)
{
    AUTO_STRVEC env = {0};

    env_inherit(&env);
    return xstrdup(gpus_visible(&env));
}

int machine_gpus(struct strvec *ids, struct error *err)
{
    AUTO_FREE char *listed = listed_gpus();
    AUTO_FREE char *nvidia = path_find_program("nvidia-smi");
    AUTO_FREE char *intel = path_find_program("xpu-smi");
    AUTO_STRVEC found = {0};

    if (listed) {
        strvec_split(&found, listed, ',');
        take_ids(ids, &found, 0);
        return 0;
    }
    if (nvidia) {
        if (ask_tool(WORDS("nvidia-smi", "--query-gpu=index", "--format=csv,noheader"), &found,
                     err) < 0)
            return -1;
        take_ids(ids, &found, 0);
        put_parts_for_wholes(ids);
        return 0;
    }
    gpus_of_amd(&found);
    for (size_t i = 0; i < found.count; i++)
        strvec_format(ids, "%zu", i);
    if (found.count || !intel)
        return 0;
    int status = ask_tool(WORDS("xpu-smi", "discovery", "--dump", "1"), &found, err);
    take_ids(ids, &found, 1);
    return status;
}

/* NULL if it is ours. One that cannot be seen is in another container, or hidden by /proc. */
static char *describe_owner(const char *pid)
{
    AUTO_FREE char *folder = xformat("/proc/%s", pid);
    AUTO_STRVEC name = {0};
    struct stat info;

    if (stat(folder, &info) < 0)
        return xformat("process %s", pid);
    if (info.st_uid == geteuid())
        return NULL;
    AUTO_FREE char *uid = xformat("%u", info.st_uid);
    ask_tool(WORDS("id", "-un", uid), &name, NULL);
    return xformat("process %s of user %s", pid, name.count ? name.items[0] : uid);
}

json_t *machine_gpu_users(void)
{
    /* These compute for a display, or wait for clients, and stay for ever. */
    const char *const *servers = WORDS("gnome-remote-desktop", "gnome-shell", "Xorg", "Xwayland",
                                       "kwin_", "--type=gpu-process", "nvidia-cuda-mps-server");
    AUTO_FREE char *listed = listed_gpus();
    AUTO_GPU_ROWS processes = {0};
    AUTO_GPU_ROWS gpus = {0};
    AUTO_RESULT result = {0};
    json_t *users = json_object();

    if (!listed)
        gpu_rows_query_processes(&processes, TOOL_TIMEOUT);
    if (processes.count)
        gpu_rows_query(&gpus, TOOL_TIMEOUT, &result);
    for (size_t i = 0; i < gpus.count; i++) {
        const char *id = gpus.items[i].items[GPU_INDEX];
        for (size_t j = 0; j < processes.count && !*json_get_text_or(users, id, ""); j++) {
            char *const *process = processes.items[j].items;
            if (!gpu_row_is(&gpus.items[i], process[GPU_PROCESS_UUID]) ||
                text_contains_any(process[GPU_PROCESS_NAME], servers))
                continue;
            AUTO_FREE char *owner = describe_owner(process[GPU_PROCESS_PID]);
            json_set_text(users, id, owner ?: "");
        }
    }
    return users;
}

json_t *machine_gpu_types(void)
{
    AUTO_STRVEC lines = {0};
    json_t *types = json_object();

    /* GPU 0: NVIDIA RTX A6000 (UUID: GPU-...) */
    ask_tool(WORDS("nvidia-smi", "-L"), &lines, NULL);
    for (size_t i = 0; i < lines.count; i++) {
        char *id = (char *)text_after(lines.items[i], "GPU ");
        char *type = id ? strstr(id, ": ") : NULL;
        if (!type)
            continue;
        *type = type[2 + strcspn(type + 2, "(")] = '\0';
        json_set_text(types, id, text_trim(type + 2));
    }
    return types;
}

char *gpu_type_wanted(const json_t *settings)
{
    const char *given = spec_gpus(settings) ?: spec_gpus_per_node(settings) ?: "";

    return strchr(given, ':') ? xstrndup(given, (size_t)(strrchr(given, ':') - given)) : NULL;
}

static bool spells_words(const char *name, const char *wanted)
{
    for (;; name++, wanted++) {
        wanted += strcspn(wanted, LETTERS_AND_DIGITS);
        if (!*wanted)
            return !isalnum((unsigned char)*name);
        name += strcspn(name, LETTERS_AND_DIGITS);
        if (tolower((unsigned char)*name) != tolower((unsigned char)*wanted))
            return false;
    }
}

bool gpu_is_of_type(const char *name, const char *wanted)
{
    for (const char *at = name; wanted && at && *at; at++)
        if ((at == name || !isalnum((unsigned char)at[-1])) && spells_words(at, wanted))
            return true;
    return !wanted;
}

bool machine_may_have_gpus(void)
{
    AUTO_FREE char *listed = listed_gpus();

    return listed ? *listed : file_exists("/dev/nvidiactl") || file_exists("/dev/kfd");
}

static bool divides_all_gpus(const json_t *settings, const struct shape *shape)
{
    return shape->gpus_per_node < 0 &&
           (shape->own_nodes > 1 ||
            text_equal(json_get_text(settings, KEY(nproc_per_node)), "gpu"));
}

bool demand_depends_on_gpus(const json_t *settings)
{
    struct shape shape = settings_shape(settings);

    return shape.gpus_per_node > 0 || divides_all_gpus(settings, &shape);
}

struct demand demand_of(const json_t *settings, long machine_gpu_count)
{
    struct shape shape = settings_shape(settings);
    struct demand demand = {.gpus = shape.gpus_per_node < 0 ? -1
                                                            : shape.gpus_per_node * shape.own_nodes,
                            .gpu_share = shape.gpu_share};

    if (divides_all_gpus(settings, &shape) && machine_gpu_count >= shape.own_nodes)
        demand.gpus = machine_gpu_count / shape.own_nodes * shape.own_nodes;
    demand.cpus = shape.own_nodes * shape.ranks_per_node * MAX(shape.cpus_per_rank, 1);
    /* One that wants more than there is gets all there is, and so runs alone. */
    if (spec_exclusive(settings) || demand.cpus > machine_cpus())
        demand.cpus = machine_cpus();
    return demand;
}
