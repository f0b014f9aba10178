/* Holding nodes to account for an attempt's end, on evidence against the node and on no other. */
#pragma once

#include "exec/supervise/findings.h"
#include "exec/supervise/supervisor.h"

#define NODE_WENT_SILENT "it stopped answering"

/* The attempt counts as ended by a node failure, and the record names the host and the cause. */
void blame_host(struct findings *found, const char *host, const char *cause);
/*
 * One of `hosts` that does not answer, or NULL. If all do, that costs one question. None is named
 * while our own node seems lost too, as when the controller or the file server is away.
 */
const char *find_lost_host(const struct supervisor *self, const struct strvec *hosts);
bool hosts_answer(const struct supervisor *self, const struct strvec *hosts);
/* Those whose agent fell silent, if the node itself does not answer either. */
void blame_silent_nodes(const struct supervisor *self, struct findings *found);
/* Just after a launch has failed, since the node may be back by the last try. True if it did. */
bool blame_unreachable_node(const struct supervisor *self, struct findings *found);
