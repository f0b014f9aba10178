/* A plan names its runs' folders by absolute paths, and the store may have been moved since. */
#pragma once

#include "core/plan.h"

/* Points `plan` at the folders that came along with the store, if the recorded ones are gone. */
void plan_follow_store(struct plan *plan, const char *home);
