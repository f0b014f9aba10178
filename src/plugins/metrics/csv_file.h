/* Tables: a heading with a column for the step, and rows of numbers. */
#pragma once

#include "plugins/metrics/source.h"

/* Set the first members, and leave the rest zeroed. */
struct csv_file {
    struct metric_reader *reader;
    const struct metric_file *file;
    long attempt;
    bool (*is_label)(const char *name); /* The text of such a column is kept. Or NULL. */
    bool is_lightnings;                 /* It never has the rows of two attempts. */

    bool is_searched;
    char *heading; /* NULL if no line names an axis. */
    off_t heading_at;
    char separator;
    struct strvec names;
    struct csv_column {
        bool is_axis;
        bool is_label;
        size_t place; /* See metric_row_add_again. */
    } * columns;
    bool has_labels;
    struct strbuf cells;
    json_t *texts; /* By column: a cell that was passed over before any number came. */
};

/* It fills `names`. */
bool csv_file_has_heading(struct csv_file *file);
line_parser csv_file_parse_line;
void csv_file_free(struct csv_file *file);
