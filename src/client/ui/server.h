/*
 * The HTTP side of `stint ui`. It never touches a disk or a host itself, so nothing can hold it up.
 * Below /TOKEN/ it has:
 *
 *     GET  (nothing)  the page
 *     POST watch      [[question, stamp], ...] gives, once there is news,
 *                     [[position, stamp, answer, trouble], ...]; see questions.h
 *     POST do         {command, ids, ...} gives {status, text}; see actions.h
 */
#pragma once

#include "client/ui/access.h"

/* Until TERM, INT or HUP. It asks no other hosts than these. */
int server_run(const struct access *access, const struct store *store, const struct strvec *hosts,
               struct error *err);
