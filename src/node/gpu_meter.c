#include "node/gpu_meter.h"

#include "base/text.h"
#include "node/gpu_rows.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/environment/gpus.h"

enum {
    QUERY_TIMEOUT = 30,
    MEBIBYTE = 1 << 20,
    LARGEST_MEBIBYTES = 1 << 30
};

static void take_row(struct gpu_meter *meter, size_t gpu, char *const *row, double seconds)
{
    long load;
    long used;
    long total;

    if (number_parse(row[GPU_LOAD], &load) && load <= 100) {
        meter->busy_seconds[gpu] += seconds * (double)load / 100;
        meter->seconds[gpu] += seconds;
    }
    if (number_parse(row[GPU_MEMORY_USED], &used) && number_parse(row[GPU_MEMORY_TOTAL], &total) &&
        used <= total && total < LARGEST_MEBIBYTES && used * MEBIBYTE >= meter->peak_memory) {
        meter->peak_memory = used * MEBIBYTE;
        meter->memory = total * MEBIBYTE;
    }
}

/* Keeps those that `list` names by position, in its order. */
static void select_by(struct strvec *folders, const char *list)
{
    AUTO_STRVEC all = *folders;
    AUTO_STRVEC chosen = {0};
    long at;

    *folders = (struct strvec){0};
    strvec_split(&chosen, list, ',');
    for (size_t i = 0; i < chosen.count; i++)
        strvec_add(folders, number_parse(chosen.items[i], &at) && (size_t)at < all.count
                                ? all.items[at]
                                : "/unknown");
}

void gpu_meter_choose(const struct strvec *env, struct strvec *ids)
{
    const char *outer = env_get(env, "ROCR_VISIBLE_DEVICES");
    const char *inner = env_get(env, "HIP_VISIBLE_DEVICES") ?: env_get(env, "CUDA_VISIBLE_DEVICES");
    AUTO_FREE char *nvidia = path_find_program("nvidia-smi");

    if (!nvidia)
        gpus_of_amd(ids);
    if (!ids->count) {
        strvec_split(ids, gpus_visible(env) ?: "", ',');
        return;
    }
    if (outer)
        select_by(ids, outer);
    if (inner)
        select_by(ids, inner);
}

static char *driver_figure(const char *folder, const char *name, long unit)
{
    AUTO_FREE char *path = path_join(folder, name);
    AUTO_FREE char *text = file_read_text(path);
    long figure;

    return text && number_parse(text, &figure) ? xformat("%ld", figure / unit) : xstrdup("");
}

static void sample_amd(struct gpu_meter *meter, const struct strvec *folders, double seconds)
{
    for (size_t gpu = 0; gpu < MIN(folders->count, MOST_METERED_GPUS); gpu++) {
        AUTO_FREE char *load = driver_figure(folders->items[gpu], "gpu_busy_percent", 1);
        AUTO_FREE char *used = driver_figure(folders->items[gpu], "mem_info_vram_used", MEBIBYTE);
        AUTO_FREE char *total = driver_figure(folders->items[gpu], "mem_info_vram_total", MEBIBYTE);
        take_row(meter, gpu,
                 (char *[GPU_COLUMNS]){
                     [GPU_LOAD] = load, [GPU_MEMORY_USED] = used, [GPU_MEMORY_TOTAL] = total},
                 seconds);
    }
}

void gpu_meter_sample(struct gpu_meter *meter, const struct strvec *ids, double seconds)
{
    AUTO_GPU_ROWS rows = {0};
    AUTO_RESULT result = {0};

    if (ids->count && *ids->items[0] == '/') {
        sample_amd(meter, ids, seconds);
        return;
    }
    gpu_rows_query(&rows, QUERY_TIMEOUT, &result);
    for (size_t i = 0; i < rows.count; i++)
        for (size_t gpu = 0; gpu < MIN(ids->count, MOST_METERED_GPUS); gpu++)
            if (gpu_row_is(&rows.items[i], ids->items[gpu]))
                take_row(meter, gpu, rows.items[i].items, seconds);
}
