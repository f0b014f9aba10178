/*
 * What glibc has and macOS lacks. Every file of a client starts with this, on Linux too, so that
 * the tests run the same code as a Mac does.
 */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __APPLE__
extern char **environ;

#define st_atim st_atimespec
#define st_ctim st_ctimespec
#define st_mtim st_mtimespec
#define fdatasync fsync
#define SOCK_CLOEXEC O_CLOEXEC
#define SOCK_NONBLOCK 0x4000
#define TEMP_FAILURE_RETRY(call)                                                                   \
    ({                                                                                             \
        long retried;                                                                              \
        while ((retried = (call)) == -1 && errno == EINTR)                                         \
            continue;                                                                              \
        retried;                                                                                   \
    })

typedef struct {
    ssize_t (*write)(void *context, const char *data, size_t length);
} cookie_io_functions_t;
/* Only for writing. */
FILE *fopencookie(void *context, const char *mode, cookie_io_functions_t functions);
#endif

#define accept4 portable_accept4
#define closefrom portable_closefrom
#define memrchr portable_memrchr
#define mempcpy portable_mempcpy
#define pipe2 portable_pipe2
#define ppoll portable_ppoll
#define qsort_r portable_qsort_r
#define sigabbrev_np portable_sigabbrev_np
#define socket(family, type, protocol) portable_socket(family, type, protocol)
#define strchrnul portable_strchrnul
#define strverscmp portable_strverscmp
#define vfork fork

int accept4(int fd, struct sockaddr *address, socklen_t *length, int flags);
void closefrom(int lowest);
void *memrchr(const void *bytes, int wanted, size_t length);
void *mempcpy(void *to, const void *from, size_t length);
int pipe2(int ends[2], int flags);
/* It takes no mask, and only POLLIN and POLLOUT. */
int ppoll(struct pollfd *entries, nfds_t count, const struct timespec *wait, const sigset_t *mask);
void qsort_r(void *items, size_t count, size_t size,
             int (*compare)(const void *, const void *, void *), void *context);
const char *sigabbrev_np(int number);
int portable_socket(int family, int type, int protocol);
char *strchrnul(const char *text, int wanted);
int strverscmp(const char *left, const char *right);
