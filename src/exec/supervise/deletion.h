/*
 * Someone may delete a run's folder, and its records too, while it runs. It goes on, and says so.
 */
#pragma once

#include "exec/supervise/supervisor.h"

#define FOLDER_DELETED "its folder was deleted while it ran"

/* Sets `folder_deleted`, and writes the records again if they are gone. */
void deletion_check(struct supervisor *self);
