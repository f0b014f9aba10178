/*
 * Reading and writing whole things. Failures return -1 with errno set.
 *
 * On NFS, a name that these call absent is absent on the server, and what they read is as its last
 * writer closed it. A name that another host has removed may seem to be there for a minute, except
 * to file_status. Use them, not stat() or open(), for anything that another host writes.
 */
#pragma once

#include <sys/stat.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/strbuf.h"
#include "os/system.h"

#define AUTO_CLOSE CLEANUP(fd_close) int

/* Closes *fd if it is open, and sets it to -1. For files that were only read, and for pipes. */
void fd_close(int *fd);
int fd_write_all(int fd, const void *data, size_t length);
/* Appends what one read gives, at most `most` bytes. Returns that count; 0 is the end. */
ssize_t fd_read_some(int fd, struct strbuf *into, size_t most);
/* All of one file into another, as a clone where the file system has them. */
int fd_copy(int from, int to);
/* True once `fd` can be read; false after `seconds`. */
bool fd_await(int fd, double seconds);
void fd_set_nonblocking(int fd);

/* open(), closed on exec. A stale NFS handle is looked up again. */
int file_open(const char *path, int flags, mode_t mode);
/* Appends the file's bytes from `offset`, at most `most` of them. */
int file_read_part(const char *path, off_t offset, size_t most, struct strbuf *into,
                   struct error *err);
int file_read(const char *path, struct strbuf *into, struct error *err);
/* A small file's text without surrounding white space, or NULL. */
char *file_read_text(const char *path);
/* The text of the last `most` bytes, from a line start; "" if there is none. */
char *file_read_tail(const char *path, size_t most);
/* Creates or replaces the file in place, with no promise of durability. */
int file_write(const char *path, const void *data, size_t length, mode_t mode, struct error *err);
/* A link's target, or NULL. */
char *file_read_link(const char *path);

/* stat(), as the server has it now. */
int file_status(const char *path, struct stat *info);
/* A dangling link exists too. */
bool file_exists(const char *path);
/* Known not to exist. What cannot be looked at is neither this nor that. */
bool file_is_absent(const char *path);
/* For a name that the server has said exists: some clients are slow to see it all the same. */
bool file_await(const char *path);
bool file_is_folder(const char *path);
/* 0 if absent. */
off_t file_size(const char *path);

/* Hears of each look or read that fails other than by absence, from any thread. */
typedef void read_failure_watcher(const char *path, int cause);
void file_watch_failures(read_failure_watcher *watch);
/* Tells it of errno, for code that reads by itself. Returns -1. */
int file_read_failed(const char *path);
