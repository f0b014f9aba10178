/* Naming a process so that a reused pid, a reboot or another machine is never mistaken for it. */
#pragma once

#include <sys/types.h>

#include "base/json.h"
#include "os/system.h"

struct process_info {
    pid_t pid;
    pid_t parent;
    long started; /* Clock ticks after boot. */
    long ticks;   /* Of CPU time, with that of the children that it has reaped. */
    long reaped_ticks;
    bool has_terminal;
    char state;
    char name[16]; /* The kernel's own limit. */
};

enum liveness {
    PROCESS_ALIVE,
    PROCESS_GONE, /* Or a zombie. */
    PROCESS_REBOOTED,
    PROCESS_ELSEWHERE, /* On another machine, so unknown. */
};

/* This machine's name up to its first dot. */
const char *host_name(void);

bool process_read(pid_t pid, struct process_info *info);
/* The text of /proc/PID/NAME, or NULL. The caller frees it. */
char *process_text(pid_t pid, const char *name);

#define SIGNAL_BIT(number) (1ULL << ((number)-1))
/* Those for which it has a handler, as such bits. */
unsigned long long process_caught_signals(pid_t pid);
/* 0 if it has none. */
pid_t process_tracer(pid_t pid);

/* An identity for records: {host, boot, namespace, pid, started}. */
json_t *process_identity(pid_t pid);
enum liveness process_liveness(const json_t *identity);
/* Does nothing unless that very process is alive here. */
void process_signal(const json_t *identity, int signal_number);

/* As waitpid for any child, with no wait. */
pid_t process_reap(int *status);
/* The most memory, in bytes, of any child that was so reaped since the last call. */
long process_take_peak(void);
/* Of this binary's bytes, so that each build has its own place. NULL if it cannot be read. */
const char *own_program_hash(void);
