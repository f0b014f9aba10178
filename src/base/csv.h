/* The cells of a row, as spreadsheets write them. */
#pragma once

/*
 * Cuts the next cell off `*rest`, in place, and takes its quotes away. `*rest` becomes NULL after
 * the last. A quote counts only at the start of a cell, so 5" and ["a"] stay as they are.
 */
char *csv_take_cell(char **rest, char separator);
/* Where the first row of `text` ends: at a newline outside quotes. NULL if a quote stays open. */
const char *csv_row_end(const char *text, char separator);
