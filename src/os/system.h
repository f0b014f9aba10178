/*
 * What Linux does by calls of its own. linux.c has those, and portable/system.c does without them
 * for a client: a build that drives SSH hosts and shows results, but runs no jobs.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#ifdef STINT_CLIENT
#define IS_CLIENT true
#else
#define IS_CLIENT false
#endif
/* For a function that a client lacks. */
#define UNLESS_CLIENT(function) (IS_CLIENT ? NULL : (function))

/* Blocks the signals in the 0-terminated list and returns a descriptor that delivers them. */
int signals_open(const int *numbers);
/* The next waiting signal, or 0. */
int signals_next(int fd);
/* Undoes the latest signals_open. */
void signals_close(int *fd);

/* The file that this program was started from. */
const char *own_program(void);
/* A way to open it, if possible even after it was replaced. */
const char *own_program_file(void);
/* All that has been written to the file system of that folder. A client lacks it. */
int disk_sync(const char *folder, struct error *err);
long cpu_count(void);
/* For a forked child. False if that cannot be promised. */
bool process_end_with_parent(void);
void process_set_name(const char *name);
/* 16 bytes, which may be the same for a whole process. */
const void *random_seed(void);

/* Shares the blocks of a whole file, where the file system can. */
int fd_clone(int from, int to);
/* Up to `most` bytes from the one's offset to the other's. Gives how many, or -1. */
long fd_send(int from, int to, size_t most);
/* False over a network, where a file that another machine has replaced may be gone for its readers.
 */
bool fd_stays_while_open(int fd);
/* Renews what a network file system's client has cached of it. */
void file_refresh(const char *path);
/* rename(), unless `to` exists. */
int rename_no_replace(const char *from, const char *to);

struct sockaddr_in;
/* The owner of this machine's socket with these two ends; -1 if the kernel does not tell. */
long socket_owner(const struct sockaddr_in *near, const struct sockaddr_in *far);
