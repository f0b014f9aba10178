#include "node/health_checks.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "core/command.h"
#include "node/gpu_rows.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "os/spawn.h"
#include "plugins/environment/gpus.h"

#define ADAPTERS "/sys/class/infiniband"

enum {
    /* A driver keeps up to about this much for itself. */
    IDLE_MEBIBYTES = 1024,
    IDLE_PERCENT = 5,
    LEAST_FREE_BYTES = 1 << 30,
    NO_LIMIT = 1 << 30 /* The caller keeps the time. */
};
static const double look_again = 0.5;

static char *last_line_of(const struct command_result *result)
{
    AUTO_FREE char *said =
        text_trim(xstrdup(strbuf_text(result->err.length ? &result->err : &result->out)));

    return text_printable(strrchr(said, '\n') ? strrchr(said, '\n') + 1 : said);
}

/* A line for each GPU with its name and UUID, and below it one for each part that MIG has made. */
static char *list_gpus(void)
{
    AUTO_RESULT result = {0};

    command_run(&(struct command){.argv = WORDS("nvidia-smi", "-L"), .timeout = NO_LIMIT}, &result,
                NULL);
    return strbuf_take(&result.out);
}

static long count_parts(void)
{
    AUTO_FREE char *listing = list_gpus();
    long parts = 0;

    for (const char *at = listing; (at = strstr(at, "(UUID: MIG-")); at++)
        parts++;
    return parts;
}

static bool has_a_process(const char *uuid)
{
    AUTO_GPU_ROWS processes = {0};

    gpu_rows_query_processes(&processes, NO_LIMIT);
    for (size_t i = 0; i < processes.count; i++)
        if (text_equal(processes.items[i].items[GPU_PROCESS_UUID], uuid))
            return true;
    return false;
}

/* A divided GPU's figure covers every part. On Grace, Linux keeps its page cache in a GPU too. */
static bool memory_in_use_is_sound(const char *uuid)
{
    AUTO_FREE char *listing = list_gpus();
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, listing, '\n');
    for (size_t i = 0; i + 1 < lines.count; i++)
        if (strstr(lines.items[i], uuid))
            return strstr(lines.items[i + 1], "(UUID: MIG-") ||
                   (text_contains_any(lines.items[i], WORDS("NVIDIA GH", "NVIDIA GB")) &&
                    !has_a_process(uuid));
    return false;
}

static char *judge_gpu(const struct strvec *row, bool is_shared, bool *may_clear)
{
    long used;
    long total;

    for (size_t i = 0; i < row->count; i++)
        if (text_contains_any(row->items[i],
                              WORDS("requires reset", "is lost", "ERR!", "Unknown Error")))
            return xformat("GPU %s reports %s", row->items[GPU_INDEX], row->items[i]);
    if (is_shared || !number_parse(row->items[GPU_MEMORY_USED], &used) ||
        !number_parse(row->items[GPU_MEMORY_TOTAL], &total) || used > total || total > NO_LIMIT ||
        used <= MAX(IDLE_MEBIBYTES, total * IDLE_PERCENT / 100) ||
        memory_in_use_is_sound(row->items[GPU_UUID]))
        return NULL;
    AUTO_FREE char *size = size_format(used << 20);
    *may_clear = true;
    return xformat("GPU %s still holds %s of another job's memory", row->items[GPU_INDEX], size);
}

/* Under a device cgroup the listing has only the job's own GPUs, perhaps by other numbers. */
static char *look_at_gpus(const struct strvec *ids, long wanted, bool are_shared, bool *may_clear)
{
    AUTO_GPU_ROWS rows = {0};
    AUTO_RESULT result = {0};
    long found = 0;

    gpu_rows_query(&rows, NO_LIMIT, &result);
    bool are_all_ours = !ids->count || ((long)rows.count == wanted && !result.exit_code);
    for (size_t i = 0; i < rows.count; i++) {
        bool is_ours = are_all_ours;
        for (size_t j = 0; j < ids->count; j++)
            is_ours = is_ours || gpu_row_is(&rows.items[i], ids->items[j]);
        char *fault =
            is_ours ? judge_gpu(&rows.items[i], are_shared || !ids->count, may_clear) : NULL;
        if (fault)
            return fault;
        found += is_ours;
    }
    if (found >= wanted || (rows.count && found + count_parts() >= wanted))
        return NULL;
    AUTO_FREE char *said = last_line_of(&result);
    return xformat("nvidia-smi finds %ld of its %ld GPU%s%s%s", found, wanted, plural(wanted),
                   result.exit_code && !rows.count ? ": " : "",
                   result.exit_code && !rows.count ? said : "");
}

/* nvidia-smi may be in an image that serves every kind of node. */
static bool are_another_makers(const struct strvec *env)
{
    AUTO_STRVEC of_amd = {0};

    gpus_of_amd(&of_amd);
    return (gpus_visible(env) && !env_get(env, "CUDA_VISIBLE_DEVICES")) ||
           (of_amd.count && !file_exists("/dev/nvidiactl"));
}

char *health_check_gpus(const json_t *settings, const struct strvec *env, double patience)
{
    bool are_shared = strchr(spec_gpus(settings) ?: "", '.') ||
                      text_contains_any(spec_gres(settings) ?: "", WORDS("shard", "mps"));
    double until = clock_steady() + patience;
    AUTO_STRVEC ids = {0};
    long wanted = 0;

    if (are_another_makers(env))
        return NULL;
    number_parse(env_get(env, "STINT_GPUS") ?: "", &wanted);
    strvec_split(&ids, env_get(env, "CUDA_VISIBLE_DEVICES") ?: "", ',');
    wanted = ids.count ? MIN(wanted, (long)ids.count) : wanted;
    for (;; clock_sleep(look_again)) {
        bool may_clear = false;
        double began = clock_steady();
        AUTO_FREE char *fault = look_at_gpus(&ids, wanted, are_shared, &may_clear);
        if (!may_clear || 2 * clock_steady() - began + look_again >= until)
            return TAKE(fault);
    }
}

static bool port_says(const char *adapter, const char *port, const char *file, const char *word)
{
    AUTO_FREE char *path = xformat(ADAPTERS "/%s/ports/%s/%s", adapter, port, file);
    AUTO_FREE char *text = file_read_text(path);

    return text && strstr(text, word);
}

/* A list such as "mlx5_0:1,mlx5_3". One that excludes, or a mere prefix, says too little. */
static bool is_named(const char *wanted, const char *adapter, const char *port)
{
    AUTO_FREE char *with_port = xformat("%s:%s", adapter, port);
    AUTO_STRVEC names = {0};

    if (wanted && *wanted != '^')
        strvec_split(&names, wanted + (*wanted == '='), ',');
    return strvec_has(&names, with_port) || (strvec_has(&names, adapter) && text_equal(port, "1"));
}

/* A port with no cable is down on a sound node too. The supervisor compares the nodes' counts. */
char *health_check_links(const struct strvec *env, struct health_report *report)
{
    const char *wanted = env_get(env, "NCCL_IB_HCA");
    AUTO_STRVEC adapters = {0};
    bool has_link = false; /* RoCE serves as well. */

    if (text_equal(env_get(env, "NCCL_IB_DISABLE"), "1"))
        return NULL;
    folder_list(ADAPTERS, &adapters, NULL);
    strvec_sort(&adapters);
    for (size_t i = 0; i < adapters.count; i++) {
        const char *adapter = adapters.items[i];
        AUTO_FREE char *folder = xformat(ADAPTERS "/%s/ports", adapter);
        AUTO_STRVEC ports = {0};
        folder_list(folder, &ports, NULL);
        for (size_t j = 0; j < ports.count; j++) {
            const char *port = ports.items[j];
            bool is_active = port_says(adapter, port, "state", "ACTIVE");
            if (!is_active && is_named(wanted, adapter, port))
                return xformat("port %s of %s, which NCCL_IB_HCA names, is not active", port,
                               adapter);
            has_link = has_link || is_active;
            if (!port_says(adapter, port, "link_layer", "InfiniBand"))
                continue;
            report->ports++;
            report->links += is_active;
        }
    }
    return report->ports && !has_link ? xstrdup("no InfiniBand link is active") : NULL;
}

static bool is_a_disks_fault(int cause)
{
    return cause == EIO || cause == ESTALE || cause == ENOTCONN || cause == ETIMEDOUT ||
           cause == EHOSTDOWN || cause == ESHUTDOWN;
}

/* Where there is no such disk, or it is not ours to write, runs do without it. */
char *health_check_scratch(const char *folder)
{
    AUTO_FREE char *place = file_is_folder(folder) ? xstrdup(folder) : path_parent(folder);
    AUTO_FREE char *beside = path_join(place, "health");
    AUTO_FREE char *probe = temporary_name(beside);
    struct statvfs disk;

    if (statvfs(place, &disk) < 0)
        return is_a_disks_fault(errno) ? xformat("cannot use %s: %m", place) : NULL;
    long free_bytes = (long)(disk.f_bavail * disk.f_frsize);
    AUTO_FREE char *left = size_format(free_bytes);
    if (access(place, W_OK) < 0)
        return NULL;
    if (free_bytes < MIN(LEAST_FREE_BYTES, (long)(disk.f_blocks / 100 * disk.f_frsize)))
        return xformat("the scratch disk at %s is full, with %s free", place, left);
    bool is_written = file_write(probe, "\n", 1, 0600, NULL) == 0;
    char *fault = !is_written && (errno == ENOSPC || is_a_disks_fault(errno))
                      ? xformat("cannot write to the scratch disk at %s: %m", place)
                      : NULL;
    unlink(probe);
    return fault;
}

char *health_check_disk(const char *folder)
{
    AUTO_CLOSE opened = file_open(folder, O_RDONLY | O_NONBLOCK, 0);
    struct statvfs disk;

    return (opened < 0 || fstatvfs(opened, &disk) < 0) && is_a_disks_fault(errno)
               ? xformat("cannot read %s: %m", folder)
               : NULL;
}

char *health_check_command(const struct assignment *run, const struct strvec *env,
                           bool *is_unusable)
{
    AUTO_JSON *as_run = json_pack("{sO}", KEY(run), spec_health(run->settings));
    AUTO_STRVEC argv = {0};
    AUTO_RESULT result = {0};
    AUTO_ERROR err = {0};

    attempt_command_words(as_run, run->params, &(struct command_extras){0}, &argv);
    struct command command = {
        .argv = strvec_words(&argv), .env = env, .cwd = run->cwd, .timeout = NO_LIMIT};
    if (command_run(&command, &result, &err) == 0)
        return NULL;
    AUTO_FREE char *said = last_line_of(&result);
    *is_unusable = result.exit_code == 126 || result.exit_code == 127 ||
                   (result.exit_code == 2 && strstr(strbuf_text(&result.err), "-c: line "));
    if (*is_unusable)
        return xformat("the health command cannot be run: %s", *said ? said : err.message);
    return xformat("the health command exited %d%s%s", result.exit_code, *said ? ": " : "", said);
}
