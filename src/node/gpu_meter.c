#include "node/gpu_meter.h"

#include "base/text.h"
#include "node/gpu_rows.h"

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

void gpu_meter_sample(struct gpu_meter *meter, const struct strvec *ids, double seconds)
{
    AUTO_GPU_ROWS rows = {0};
    AUTO_RESULT result = {0};

    gpu_rows_query(&rows, QUERY_TIMEOUT, &result);
    for (size_t i = 0; i < rows.count; i++)
        for (size_t gpu = 0; gpu < MIN(ids->count, MOST_METERED_GPUS); gpu++)
            if (gpu_row_is(&rows.items[i], ids->items[gpu]))
                take_row(meter, gpu, rows.items[i].items, seconds);
}
