/* What attempts used, against what they were given. */
#pragma once

#include "core/attempt.h"
#include "store/submission.h"

/*
 * The figures of all its nodes together, or JSON null if none has reported. A figure that is not
 * known is null. docs/reference/watching.md lists the keys.
 */
json_t *use_of_attempt(const struct attempt_facts *facts, long attempt, const char *records);
/* Lines such as "used 1.5 of 8 CPUs and 3G of 64G memory". */
void use_in_words(const json_t *use, struct strvec *lines);
/* What to ask for next time, from the "usage" of a run's described attempts. */
void use_advise(const json_t *attempts, const json_t *settings, struct strvec *advice);
/* Summed over described attempts. */
double use_gpu_hours(const json_t *attempts);
