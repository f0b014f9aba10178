/*
 * stint inside a container, and how a node's call gets there. The host listens on a socket in a
 * mounted folder, and hands over the call and its descriptors. So no variable's value shows in a
 * command line or on disk, and nothing depends on the runtime's client, which Slurm may kill.
 *
 * To the guest:    call, signal
 * From the guest:  ended
 */
#pragma once

#include "protocol/node_call.h"

#define GUEST_ROLE "internal-container"

/* Slurm and terminals send these to every process, and none of ours may die of them. */
extern const int node_held_signals[];

int guest_listen(const char *path, struct error *err);
/* From here on the guest alone reads the call's channel. `with_streams` also gives it our own. */
void guest_hand_over(struct channel *guest, struct node_call *call, bool with_streams);
/* Everything in the container gets the signal, unless it does anyway within `patience` seconds. */
void guest_signal(struct channel *guest, int signal_number, double patience);

/* The container's first process. */
int guest_main(const char *socket_path);
/* What a container encloses: the agent, or a program on the terminal. */
int innermost_layer(struct node_call *call);
