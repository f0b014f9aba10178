#include "node/gpu_rows.h"

#include <stdlib.h>

#include "base/text.h"

static void ask(struct gpu_rows *rows, const char *option, size_t columns, double timeout,
                struct command_result *result)
{
    struct command query = {.argv = WORDS("nvidia-smi", option, "--format=csv,noheader,nounits"),
                            .timeout = timeout};
    AUTO_STRVEC lines = {0};

    command_run(&query, result, NULL);
    strvec_split(&lines, strbuf_text(&result->out), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        struct strvec row = {0};
        strvec_split(&row, lines.items[i], ',');
        for (size_t j = 0; j < row.count; j++)
            text_trim(row.items[j]);
        if (row.count >= columns)
            *APPEND(rows->items, rows->count) = row;
        else
            strvec_free(&row);
    }
}

void gpu_rows_query(struct gpu_rows *rows, double timeout, struct command_result *result)
{
    ask(rows, "--query-gpu=index,uuid,utilization.gpu,memory.used,memory.total", GPU_COLUMNS,
        timeout, result);
}

void gpu_rows_query_processes(struct gpu_rows *rows, double timeout)
{
    AUTO_RESULT result = {0};

    ask(rows, "--query-compute-apps=gpu_uuid,pid,process_name", GPU_PROCESS_COLUMNS, timeout,
        &result);
}

void gpu_rows_free(struct gpu_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        strvec_free(&rows->items[i]);
    free(rows->items);
    *rows = (struct gpu_rows){0};
}

bool gpu_row_is(const struct strvec *row, const char *id)
{
    return text_after(id, "GPU-") ? text_after(row->items[GPU_UUID], id) != NULL
                                  : text_equal(row->items[GPU_INDEX], id);
}
