/* What the schedulers that have POSIX's qsub spell alike. */
#pragma once

#include "base/error.h"
#include "base/json.h"

#define add_option(words, name, ...) (strvec_add(words, name), strvec_format(words, __VA_ARGS__))

/* Adds the words of `text`, which white space separates. */
void split_at_blanks(struct strvec *words, const char *text);
/* From 90, 1:30:00 or 1::; 0 for INFINITY and for NULL. */
long qsub_seconds(const char *text);

/* For an item of the `qsub` setting. */
int qsub_check_option(const char *option, struct error *err);
/* Refuses the settings that qsub has no meaning for. */
int qsub_refuse_foreign(const json_t *settings, struct error *err);
/* The `qsub` setting, and then a script's own directives. */
void qsub_add_given(const json_t *settings, struct strvec *words);
void qsub_add_name(const json_t *settings, struct strvec *words);
void qsub_add_mail(const json_t *settings, struct strvec *words);
/* In bytes, for a node with so many CPUs and GPUs; 0 if none is asked for. */
long qsub_memory(const json_t *settings, long cpus, long gpus);
