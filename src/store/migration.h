/*
 * The one place that knows what earlier formats wrote. It works on what has been read, so the store
 * may be read-only, and the jobs that such a format queued find their files unchanged.
 */
#pragma once

#include "core/plan.h"

/* Brings a plan that has just been parsed to today's shape. */
int plan_migrate(struct plan *plan, struct error *err);
/* The same for the lines of an attempt's record. */
void attempt_lines_migrate(struct strbuf *lines);
