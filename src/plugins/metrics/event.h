/* One of TensorBoard's events, which is a protocol buffer. */
#pragma once

#include "plugins/metrics/source.h"

/* Adds its scalars and then, if there are any, its step. Gives its time. */
double event_parse(struct metric_row *row, const void *data, size_t length);
