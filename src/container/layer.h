/* One container a node, whose command is this static binary. It serves all ranks and trials. */
#pragma once

#include "protocol/node_call.h"

/* Runs the next layer: inside the run's container if it has one, else in this process. */
int container_layer(struct node_call *call);
/* Under Pyxis, adds the options that put an srun step of stint's `program` in the container. */
int container_step_words(const struct assignment *run, const char *program, struct strvec *argv,
                         struct error *err);
/* And makes `env` that step's. */
void container_step_environment(const struct assignment *run, struct strvec *env);
