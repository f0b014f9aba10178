/*
 * stint inside a container, and how a node's call gets there. The host listens on a socket in a
 * mounted folder, and hands over the call and its descriptors. So no variable's value shows in a
 * command line or on disk, and nothing depends on the runtime's client, which may be killed.
 */
#pragma once

#include "protocol/node_call.h"

#define GUEST_ROLE "internal-container"

int guest_listen(const char *path, struct error *err);
/* From here on the guest alone reads the call's channel. `with_streams` also gives it our own. */
void guest_hand_over(struct channel *guest, struct node_call *call, bool with_streams);
/* Everything in the container gets the signal, unless it does anyway within `patience` seconds. */
void guest_signal(struct channel *guest, int signal_number, double patience, bool agent_only);
/* Reads once. Sets `exit_code` when the guest's layers have returned. */
void guest_read(struct channel *guest, int *exit_code);

/* The container's first process. It goes on with `layers` where the host left off. */
int guest_main(const char *socket_path, node_layer *const *layers);
/* Fits the call to the inside of a container, whether stint or a launcher has started that. */
int guest_layer(struct node_call *call);
/* For a launcher that passes `env` into a container: drops what describes the host's software. */
void guest_leave_host(struct strvec *env);
