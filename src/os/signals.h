/* Signals as events in a poll loop, and their names. */
#pragma once

#include "os/system.h"

/* Waits up to `seconds` for one from signals_open; 0 if none came. */
int signals_wait(int fd, double seconds);

/* "USR1", "SIGUSR1" or "10"; 0 if unknown. */
int signal_parse(const char *name);
/* "USR1", or "?" for one that has no name. */
const char *signal_name(int number);
/* A wait status as a shell reports it: the exit code, or 128 plus the signal. */
int status_to_exit_code(int status);
int status_to_signal(int status);
