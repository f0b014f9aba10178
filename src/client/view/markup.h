/* A table to paste into a document. Whatever its cells hold stays text there. */
#pragma once

#include "base/strvec.h"

/* The cells row by row, the headings first. */
struct grid {
    struct strvec cells;
    size_t width;
    bool *is_numeric; /* For each column. */
};

/* As GitHub reads it. */
void markup_print_markdown(const struct grid *grid);
/* A tabular that needs no package, and has the rules of booktabs where that is loaded. */
void markup_print_latex(const struct grid *grid);
