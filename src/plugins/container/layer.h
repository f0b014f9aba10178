/* One container a node, whose command is this static binary. It serves all ranks and trials. */
#pragma once

#include "protocol/node_call.h"

/* Runs the next layer: inside the run's container if it has one, else in this process. */
int container_layer(struct node_call *call);
/* If the platform's launcher starts the container, adds the options that put `program` in it. */
int container_step_words(const struct assignment *run, const char *program, struct strvec *argv,
                         struct error *err);
