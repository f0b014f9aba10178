/* Running a command on the nodes of a wrapped job, through the platform's remote shell. */
#pragma once

#define STEP_ROLE "internal-wrapper-step"
#define TASK_ROLE "internal-wrapper-task"

/* Runs `command` on each host of `list`, with a copy of our input. The first failure ends the rest.
 */
int step_main(const char *list, const char *const *command);
/* Its part on one host. */
int task_main(const char *path);
