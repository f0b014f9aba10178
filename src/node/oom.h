/* What the kernel has killed for memory. */
#pragma once

#include <stdbool.h>

/* In our job on this node; else in our control group, or on the machine. 0 if unknown. */
long oom_kill_count(void);

/* Tells whether a rank failed for want of memory. */
struct oom_watch {
    bool is_private; /* Only this run's processes are counted. */
    long explained;  /* The kills up to here are too old, or have had their rank. */
    long at_last_look;
    double look_at;
};

/* `has_job` says that no other run shares our job. In any job, we die before its supervisor. */
struct oom_watch oom_watch_begin(bool has_job);
/* For a timer at `look_at`. A kill that the program has outlived by minutes explains nothing. */
void oom_watch_look(void *context);
/* Also for a rank that left because a process of its own, such as a loader, was killed. */
bool oom_explains(struct oom_watch *watch, int exit_code, const char *last_words);
