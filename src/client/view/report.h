/* The report: one HTML page that holds its data, its style and its script. */
#pragma once

#include <stdio.h>

#include "client/view/means.h"

struct report {
    const struct row_list *runs; /* At least one, and none of them a host's. */
    struct means *means;         /* Or NULL. */
    bool as_page;                /* Otherwise only the data. */
};

/*
 * The data's runs are as in `ls --json`, with curves, waits and advice added. Only a few of them
 * are in memory at a time.
 */
void report_write(const struct report *report, FILE *out);
