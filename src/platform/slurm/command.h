/* Running Slurm's commands, whatever job we are inside of and whatever the user's defaults are. */
#pragma once

#include "base/json.h"
#include "os/spawn.h"

/* Slurm's own clients give up on a dead controller after 9 to 18 seconds. */
enum {
    SLURM_TIMEOUT = 20
};

/* Ours, less the variables of an outer job, which break the next job's srun. */
void slurm_clean_environment(struct strvec *env);
/* The same for sbatch or salloc, less the user's defaults that would clash with `settings`. */
void slurm_request_environment(const json_t *settings, struct strvec *env);
/* The cluster that the user's variables direct Slurm's commands to, or NULL. */
const char *slurm_chosen_cluster(void);
/* Times come back as Unix seconds. `result` may be NULL. */
int slurm_run(const char *const *argv, double timeout, struct command_result *result,
              struct error *err);
/* The same in `env`, which it changes. */
int slurm_run_in(struct strvec *env, const char *const *argv, double timeout,
                 struct command_result *result, struct error *err);
int slurm_lines(const char *const *argv, double timeout, struct strvec *lines, struct error *err);
/* The same, but no lines and no failure where the site's PrivateData hides them. */
int slurm_shown_lines(const char *const *argv, struct strvec *lines, struct error *err);
/* What `id OPTION` prints. It knows LDAP, and a static program does not. */
char *slurm_ask_id(const char *option);
/* The rows of `sacctmgr show WORDS`, as lists of text. NULL where there is no accounting. */
json_t *slurm_accounting(const char *const *words, double timeout);
/* Takes "user=NAME" and "cluster=NAME": sacctmgr ignores SLURM_CLUSTERS. NULL if there is none. */
char *slurm_default_account(const char *user, const char *cluster, double timeout);
/* The controller did not answer, so the request may or may not have been carried out. */
bool slurm_was_unreachable(const struct command_result *result);
/* "Key=value Other=value" as an object. Of a repeated key, the first counts. */
json_t *slurm_fields(const char *line);
long slurm_number(const json_t *fields, const char *key, long fallback);
json_t *slurm_list(const char *text, char separator);
