#include "node/gpu_meter.h"

#include "base/text.h"
#include "os/spawn.h"

enum {
    QUERY_TIMEOUT = 30,
    MEBIBYTE = 1 << 20,
    LARGEST_MEBIBYTES = 1 << 30
};

enum column {
    INDEX,
    UUID,
    LOAD,
    MEMORY_USED,
    MEMORY_TOTAL,
    COLUMNS
};

/* A figure that the device does not have is "[N/A]". */
static void take_row(struct gpu_meter *meter, size_t gpu, char *const *row, double seconds)
{
    long load;
    long used;
    long total;

    if (number_parse(row[LOAD], &load) && load <= 100) {
        meter->busy_seconds[gpu] += seconds * (double)load / 100;
        meter->seconds[gpu] += seconds;
    }
    if (number_parse(row[MEMORY_USED], &used) && number_parse(row[MEMORY_TOTAL], &total) &&
        used <= total && total < LARGEST_MEBIBYTES && used * MEBIBYTE >= meter->peak_memory) {
        meter->peak_memory = used * MEBIBYTE;
        meter->memory = total * MEBIBYTE;
    }
}

void gpu_meter_sample(struct gpu_meter *meter, const struct strvec *ids, double seconds)
{
    struct command query = {
        .argv =
            WORDS("nvidia-smi", "--query-gpu=index,uuid,utilization.gpu,memory.used,memory.total",
                  "--format=csv,noheader,nounits"),
        .timeout = QUERY_TIMEOUT};
    AUTO_RESULT result = {0};
    AUTO_STRVEC lines = {0};

    /* With one GPU broken it fails, and still reports the others. */
    command_run(&query, &result, NULL);
    strvec_split(&lines, strbuf_text(&result.out), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC row = {0};
        strvec_split(&row, lines.items[i], ',');
        for (size_t j = 0; j < row.count; j++)
            text_trim(row.items[j]);
        for (size_t gpu = 0; row.count == COLUMNS && gpu < MIN(ids->count, MOST_METERED_GPUS);
             gpu++) {
            const char *id = ids->items[gpu];
            if (text_after(id, "GPU-") ? text_after(row.items[UUID], id) != NULL
                                       : text_equal(row.items[INDEX], id))
                take_row(meter, gpu, row.items, seconds);
        }
    }
}
