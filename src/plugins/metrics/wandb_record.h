/* What one record of W&B's run file holds: logged values, the summary, or the configuration. */
#pragma once

#include "plugins/metrics/source.h"

struct wandb_run {
    struct metric_reader *reader;
    long attempt;
    long row_count;
    struct strbuf name; /* Of the item at hand, */
    struct strbuf json; /* and its value. */
};

void wandb_record_read(struct wandb_run *run, const void *data, size_t length);
void wandb_run_free(struct wandb_run *run);
