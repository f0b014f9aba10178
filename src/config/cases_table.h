/*
 * `--cases points.csv`: a table as a spreadsheet saves it, with a parameter in each column and a
 * case in each row. A cell is one value, and an empty one is none.
 */
#pragma once

#include "config/source.h"

/* The list of maps that would stand under `cases` in stint.yaml. NULL on error. */
struct node *cases_table_read(const char *path, const char *text, struct error *err);
