/*
 * A metric source: one format in which programs report. It names its files to the reader, which
 * keeps a cursor in each and hands back what is new; it turns that into rows. A new format is one
 * file with such a function, and a row of `sources` in reader.c.
 */
#pragma once

#include <sys/types.h>

#include "model/attempt.h"

struct metric_run {
    const char *records;
    const json_t *settings;
    const struct attempts *attempts;
};

/* Values that were reported together, and so share a step. Zeroed means empty. */
struct metric_row {
    struct metric_field {
        struct strbuf name;
        double value;
        struct strbuf text; /* If it is no number: a JSON string, with its quotes. */
    } * fields;
    size_t count;
    size_t allocated;
    long attempt;
};

struct metric_reader;
typedef void metric_source(struct metric_reader *reader, const struct metric_run *run);
metric_source source_json_lines, source_first_log, source_last_log;

/* Adds what one line holds to the row. `offset` is where the line starts; it may be changed. */
typedef void line_parser(struct metric_row *row, char *line, off_t offset, void *context);
/* Parses the file's new lines. A carriage return ends one too, as progress bars redraw with it. */
void source_read_lines(struct metric_reader *reader, const char *path, line_parser *parse,
                       void *context);

struct metric_field *metric_row_add(struct metric_row *row, const char *name, double value);
void metric_row_free(struct metric_row *row);
