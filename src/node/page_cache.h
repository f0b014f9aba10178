#pragma once

#include "base/strvec.h"

/* Drops the files of every $STINT_DATA_* from the page cache, without root. Gives how many. */
long page_cache_evict_data(const struct strvec *env);
