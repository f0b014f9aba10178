/* What the page's buttons do: each runs the command that a user would type. */
#pragma once

#include "client/ui/questions.h"

/*
 * `action` is {command, ids}, and for tag also {tags, remove, note}. The command "retry" only tries
 * the hosts again. The caller is told {status, text} when it has ended.
 */
int action_start(struct event_base *events, struct questions *questions, const json_t *action,
                 struct caller caller, struct error *err);
