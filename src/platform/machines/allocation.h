/* A worker from inside. Its job is its wrapper, and has the id PID@MACHINE. */
#pragma once

#include "jobs/dispatch.h"
#include "platform/wrapper/wrapper.h"

/* The name under which a connection has reached this machine. */
#define OWN_MACHINE "STINT_MACHINE"
#define RUN_ROLE "internal-machine-run"
#define CLUSTER_NAME "machines"

extern const struct wrapping machines_wrapping;

bool machine_is_own(const char *machine);
/* This machine's, as its local runs and other submissions' workers share it. */
struct slots *machine_ledger(const struct store *store, long submission, struct error *err);

int machines_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
                   const struct grant *grant, struct error *err);
enum ended_by machines_ended_by(const struct allocation *self, long log_start);
struct notice machines_poll(const struct allocation *self, double timeout);
