/* The source for MLflow's file store: RUN_ID/metrics/NAME, with lines of time, value and step. */
#include <string.h>

#include "base/text.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/source.h"

enum {
    RUN_ID_LENGTH = 32
};

struct metric_history {
    const struct metric_scope *scope;
    const char *name;
};

bool mlflow_is_run_id(const char *name)
{
    return strspn(name, "0123456789abcdef") == RUN_ID_LENGTH;
}

/* "" for any other file. */
static const char *name_in(const char *path)
{
    for (const char *at = path; (at = strchr(at, '/')); at++)
        if (mlflow_is_run_id(at + 1) && text_after(at + 1 + RUN_ID_LENGTH, "/metrics/"))
            return text_after(at + 1 + RUN_ID_LENGTH, "/metrics/");
    return "";
}

static bool is_metric_history(const char *path)
{
    return *name_in(path);
}

void mlflow_add_value(struct metric_row *row, const struct metric_scope *scope, const char *name,
                      const double numbers[3])
{
    /* Its times are whole milliseconds. */
    row->attempt = scope_attempt_at(scope, (numbers[0] + 1) / 1000);
    row->time = numbers[0] / 1000;
    metric_row_add(row, name, numbers[1]);
    metric_row_add(row, "step", numbers[2]);
}

/* A dataset's name and digest may follow the step. */
static const char *parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    const struct metric_history *history = context;
    double numbers[3];

    (void)offset;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        char *start = line + (i && *line);
        numbers[i] = number_read(start, &line);
        if (line == start || (*line && *line != ' '))
            return "is not a time, a value and a step";
    }
    mlflow_add_value(row, history->scope, history->name, numbers);
    return NULL;
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (size_t i = 0; i < scope->file_count; i++)
        source_read_lines(reader, &scope->files[i], parse_line,
                          &(struct metric_history){scope, name_in(scope->files[i].path)});
}

const struct metric_source mlflow_source = {is_metric_history, .read = read_files};
