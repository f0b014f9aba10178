/* What the log and the attempt's record say about a dataset. Texts are the caller's to free. */
#pragma once

#include "data/stager.h"

char *staging_progress(const struct stager *stager);
/* These two are for a stager that has ended. */
char *staging_summary(const struct stager *stager);
json_t *staging_fact(const struct stager *stager);
