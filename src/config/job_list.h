/* The input of --commands: on each line a shell command, or a JSON object of one job's settings. */
#pragma once

#include "config/layer.h"

enum {
    JOB_LIST_MAX_BYTES = 512 << 20
};

typedef int job_visitor(const struct layer *job, void *context, struct error *err);

/* Calls `visit` for each job. Blank lines and lines that start with # are passed over. */
int job_list_read(const char *name, const struct strbuf *text, job_visitor *visit, void *context,
                  struct error *err);
