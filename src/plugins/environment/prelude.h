/*
 * The shell steps that prepare a node. One bash runs them all, once, and then reports the state
 * that they left on descriptor 3; every rank starts from that state.
 */
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include "store/assignment.h"

/* The variables that `setup` has set but not exported, as bash declares them, and how to get them.
 */
#define PRELUDE_VARIABLES "STINT_SETUP_VARIABLES"
#define PRELUDE_TAKE_VARIABLES "eval \"${" PRELUDE_VARIABLES "-}\"; unset " PRELUDE_VARIABLES "; "

struct shell_state {
    struct strvec env;
    char *cwd;
    bool has_limits;
    mode_t umask;
    struct rlimit limits[RLIM_NLIMITS];
};

void shell_state_free(struct shell_state *state);
/* For the child, just before exec. */
void shell_state_apply(const void *state);

/*
 * For a worker: takes the steps that runs like this one have in common, and makes their result this
 * process's own state. If that cannot be done, each run takes them, and tells of any failure.
 * They are cut short once `is_wanted`, which is asked every second, says no.
 */
void prelude_share(const struct assignment *run, bool (*is_wanted)(void *context), void *context);
/* The script, or NULL if the settings need no shell. The caller frees it. */
char *prelude_script(const struct assignment *run);
/* True if the report is complete. Otherwise `step` names the step that was under way. */
bool prelude_read_report(const struct strbuf *report, struct shell_state *state, char **step);
/* The script's last command: prints this process's state. */
void prelude_print_state(void);

/* One item of `setup` or the like, as a line of a script. */
void prelude_add_line(struct strbuf *script, const json_t *settings, const char *line);
/* The start of a script: its functions, then the modules. */
void prelude_begin(struct strbuf *script, const json_t *modules, const json_t *params);
/* Loads `modules` into `env`, for finding and starting a container runtime on the host. */
int prelude_load_modules(const json_t *settings, const json_t *params, struct strvec *env,
                         struct error *err);
