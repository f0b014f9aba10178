/*
 * The configuration that a program resolved, as texts by dotted name, like parameters. Secrets are
 * masked as they come in, so no view has them.
 */
#pragma once

#include "plugins/metrics/reader.h"

/* For a source. The members of a map go under "name.member". */
void run_config_add(struct metric_reader *reader, const char *name, const json_t *value);
/* JSON is YAML too, even with Python's NaN. `origin` is for the note, if it is malformed. */
void run_config_add_yaml(struct metric_reader *reader, const char *name, const struct strbuf *text,
                         const char *origin);
/* Adds what the reader has found to `config`. */
void run_config_collect(const struct metric_reader *reader, json_t *config);
