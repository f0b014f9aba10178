/* The memory and CPU time of everything below a process, from /proc. */
#pragma once

#include <sys/types.h>

struct tree_reading {
    long memory;        /* Resident now. A page that several of them share counts once. */
    double cpu_seconds; /* So far, with that of the ones that have been reaped. */
};

struct tree_reading tree_measure(pid_t root);
