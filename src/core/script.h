/*
 * An existing batch script, as settings hold it under "script":
 *
 *   path, name, text   the file as it was at submission, repaired
 *   platform           whose format it has; absent for the first scheduler
 *   directives         [{words, setting}], where `setting` is what the directive stands for
 *   flags              the scheduler's options from the command line, as words by name
 *   submit_dir         where a later link of a chain was submitted from
 *   header             the settings that came from the directives
 *   foreign            its #PBS and #BSUB lines
 *   output, error, input, open_mode, chdir, comment, dependency
 *   signal             "batch" or "steps", if it asks for one
 *   array              {count, min, max, step}
 *   no_requeue, tasks_per_node, export
 */
#pragma once

#include "core/settings.h"

/* The one whose format it has. */
const struct platform *script_platform(const json_t *script);
/* Is the run on that platform? Elsewhere a job of it is imitated. */
bool script_is_at_home(const json_t *settings);
/* Is it what the array of some platform's scripts varies? */
bool is_array_parameter(const char *name);
/* Has the header set this setting, or another of its group, with nothing overriding that since? */
bool script_header_stands(const json_t *settings, const char *key);
/* The interpreter and its one optional argument, as the kernel reads the first line. */
void script_interpreter(const json_t *script, struct strvec *words);
/* Fills in %j, %4a and the like from `values`, which is keyed by letter. */
char *script_fill_pattern(const char *pattern, const json_t *values);
