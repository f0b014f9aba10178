/* The variables that stint gives a program. */
#pragma once

#include "protocol/message.h"
#include "store/assignment.h"

struct allotment variables_allotment(const struct strvec *env, const struct assignment *run);
/* The same for every rank of the node, and seen by `setup` too. */
void variables_for_node(struct strvec *env, const struct assignment *run, const struct begin *begin,
                        long node);
/* The `env` setting, where no shell is needed to apply it. */
void variables_from_settings(struct strvec *env, const struct assignment *run);
/* What must come after `setup`: defaults that the user may have set, and the Python hook. */
void variables_after_setup(struct strvec *env, const struct assignment *run);
/* The same, for what a script would not expect. A rank's CPUs are shared by its `workers`. */
void variables_for_command(struct strvec *env, const struct assignment *run,
                           const struct begin *begin, long workers);
/* A variable that should tell the ranks apart, to which the user has given one value; or NULL. */
const char *variables_pinned_rank(const struct strvec *env, const struct shape *shape);
/* Where the ranks will meet, and which node this is. */
void variables_for_meeting(struct strvec *env, const struct start *start, long node);
/* Those of torchrun's that the user has set stand, so `env` must be this rank's own copy. */
void variables_for_rank(struct strvec *env, const struct assignment *run, const struct start *start,
                        long node, long local_rank);
