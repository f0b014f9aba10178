/*
 * Settings to an sbatch call. The user's text goes only into arguments, never into the script. An
 * existing script goes as a wrapper with its name and directives, whose one command is the
 * supervisor. So Slurm reads the request by its own rules.
 */
#pragma once

#include "jobs/dispatch.h"

/* In the comment of a job that a script has submitted through stint, before the script's job id. */
#define PARENT_MARK " parent:"

/* The options that describe the request. Runs for which these are equal can share an array. */
void sbatch_request(const json_t *settings, struct strvec *argv);
void sbatch_words(const struct dispatch *dispatch, struct strvec *argv);
/* On DISPATCH_SENT, `job_id` is the caller's to free. */
enum dispatch_result sbatch_submit(const struct dispatch *dispatch, char **job_id,
                                   struct error *err);
/* The id in what `sbatch --parsable` printed, or NULL. The caller frees it. */
char *sbatch_job_id(const struct strbuf *output, struct error *err);
/* Seconds until Slurm expects to start such a job, or -1. */
long slurm_expected_wait(struct scheduler_cache *answers, const json_t *settings,
                         struct error *err);
/* Does Slurm think that the request could start? It also says no while the nodes are drained. */
int slurm_test_request(const json_t *settings, struct error *err);
bool sbatch_tells_of_job_limit(const char *said);
