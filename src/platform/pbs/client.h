/* Calling PBS's commands, and reading what they print. */
#pragma once

#include "base/json.h"
#include "os/spawn.h"

enum {
    PBS_TIMEOUT = 60
};

/*
 * Adds the records of `qstat -f` or `pbsnodes -a` to `records`, each as an object of texts. A job's
 * is under its id without the server, such as 7, 7[] or 7[3].
 */
void pbs_read_records(json_t *records, const char *text);
/* Those that a command prints, or NULL if it failed. */
json_t *pbs_records(const char *const *argv, struct error *err);
/* Adds those of these jobs that PBS knows, also from its history. Fails if it does not answer. */
int pbs_ask_jobs(json_t *records, const struct strvec *ids, double timeout, struct error *err);
/* The ids of this user's jobs that have not ended. */
int pbs_live_jobs(struct strvec *ids, struct error *err);
/* Did a command fail only over jobs that have ended, or that PBS has forgotten? */
bool pbs_only_missed_jobs(const struct command_result *result);

/* Without the server's name. The caller frees it. */
char *pbs_short_id(const char *job_id);
/* The name of the server that the commands reach. */
const char *pbs_server(void);
/* From 16gb or 512, in bytes. */
long pbs_bytes(const char *text);
