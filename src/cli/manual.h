/* The manual pages, as scdoc's source. scripts/man-pages turns them into roff. */
#pragma once

#include "base/error.h"

/* `page` is a name such as "stint-run.1". NULL lists the names. */
int manual_print(const char *page, struct error *err);
