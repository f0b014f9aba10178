/* What nvidia-smi says of each GPU that this process can see. */
#pragma once

#include "os/spawn.h"

/* Memory is in MiB. A figure that the device does not have is "[N/A]". */
enum gpu_column {
    GPU_INDEX,
    GPU_UUID,
    GPU_LOAD,
    GPU_MEMORY_USED,
    GPU_MEMORY_TOTAL,
    GPU_COLUMNS
};

enum gpu_process_column {
    GPU_PROCESS_UUID,
    GPU_PROCESS_PID,
    GPU_PROCESS_NAME,
    GPU_PROCESS_COLUMNS
};

struct gpu_rows {
    struct strvec *items; /* Each has every column. */
    size_t count;
};

#define AUTO_GPU_ROWS CLEANUP(gpu_rows_free) struct gpu_rows

/* With one GPU broken nvidia-smi fails, and still reports the others. Blocks. */
void gpu_rows_query(struct gpu_rows *rows, double timeout, struct command_result *result);
/* A row for each process that computes on a GPU. One that only draws has none. */
void gpu_rows_query_processes(struct gpu_rows *rows, double timeout);
void gpu_rows_free(struct gpu_rows *rows);
/* `id` is as in CUDA_VISIBLE_DEVICES. */
bool gpu_row_is(const struct strvec *row, const char *id);
