/* The checks of a node. Each may block. Each gives the fault, which the caller frees, or NULL. */
#pragma once

#include "core/health.h"
#include "protocol/node_call.h"

/* A GPU that is missing, broken, or holds memory for longer than `patience`. */
char *health_check_gpus(const json_t *settings, const struct strvec *env, double patience);
/* Counts the ports and links into `report`. */
char *health_check_links(const struct strvec *env, struct health_report *report);
char *health_check_scratch(const char *folder);
/* Asks the folder's server, which is all that it takes to hang if that is away. */
char *health_check_disk(const char *folder);
/* `*is_unusable` says that the command itself is at fault. */
char *health_check_command(const struct assignment *run, const struct strvec *env,
                           bool *is_unusable);
