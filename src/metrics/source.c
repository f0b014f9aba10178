#include "metrics/source.h"

#include <stdlib.h>

struct metric_field *metric_row_add(struct metric_row *row, const char *name, double value)
{
    if (row->count == row->allocated)
        (void)APPEND(row->fields, row->allocated);
    struct metric_field *field = &row->fields[row->count++];
    field->name.length = field->text.length = 0;
    strbuf_add_text(&field->name, name);
    field->value = value;
    return field;
}

void metric_row_free(struct metric_row *row)
{
    for (size_t i = 0; i < row->allocated; i++) {
        strbuf_free(&row->fields[i].name);
        strbuf_free(&row->fields[i].text);
    }
    free(row->fields);
}

long scope_attempt_at(const struct metric_scope *scope, double time)
{
    size_t at = scope->attempt_count - 1;

    while (at > 0 && time < scope->attempts[at].started)
        at--;
    return scope->attempts[at].number;
}

long scope_attempt_of(const struct metric_scope *scope, const struct metric_file *file)
{
    /* The kernel stamps files by a clock that lags by up to a tick. */
    static const double longest_tick = 0.01;

    return scope_attempt_at(scope, file->modified + longest_tick);
}
