/* What stint finds on a simulated host: itself, and no other program, thread or scratch disk. */
#include <errno.h>
#include <pthread.h>

#include "base/hash.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/spawn.h"
#include "platform/local/ledger.h"
#include "plugins/search/dice.h"
#include "world.h"

int real_main(int argc, char **argv);
#define main real_main
#include "client/cli/main.c" /* NOLINT(bugprone-suspicious-include) */
#undef main

int stint(const char *const *words)
{
    int count = 0;

    while (words[count])
        count++;
    return real_main(count, (char **)words);
}

WRAP(pid_t, spawn, const struct spawn *how, struct error *err)
{
    bool is_launcher = text_equal(how->argv[0], LAUNCHER);
    sigset_t none;

    if (!is_launcher && !text_after(how->argv[1] ?: "", "internal-"))
        fail("stint starts %s, which is not simulated", how->argv[0]);
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    if (how->in > 0)
        dup2(how->in, STDIN_FILENO);
    close_other_descriptors();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    self_process->holds_signals = false;
    _exit(is_launcher ? launcher_main(how->argv + 1) : stint(how->argv));
}

/* These two keep a real scheduler out of reach. */
WRAP(int, command_run, const struct command *command, struct command_result *result,
     struct error *err)
{
    result->exit_code = 127;
    return error_set(err, "there is no %s here", command->argv[0]);
}

WRAP(int, execvp, const char *program, char *const *argv)
{
    errno = ENOENT;
    return -1;
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *how, void *(*work)(void *),
     void *context)
{
    return EAGAIN;
}

/* Names decide in which order files are listed, and process ids differ from one time to the next.
 */
WRAP(char *, unique_token, size_t length)
{
    long number = draw(1 << 30);

    return xstrndup(hash_bytes(&number, sizeof number).hex, length);
}

WRAP(struct dice, dice_new, long seed, long stream)
{
    return REAL(dice_new)(seed == getpid() ? draw(1000) : seed, stream);
}

WRAP(long, oom_kill_count, void)
{
    return 0;
}

WRAP(void, registry_sweep, void)
{
}

WRAP(void, data_release, const char *scratch, const char *holder)
{
}

WRAP(void, prelude_share, const struct assignment *run, bool (*is_wanted)(void *), void *context)
{
    for (long left = world->scene.setup_seconds; left > 0 && is_wanted(context); left -= 5)
        clock_sleep((double)MIN(left, 5));
}

/* The real ledger is a locked file in /tmp, which all these hosts would share. */
static struct {
    long count;
    long nodes_of_a_run; /* 0 where runs share a node. */
    pid_t holders[MOST_RUNS];
} room;

static long slot_of(pid_t holder)
{
    long slot = 0;

    while (slot < room.count && room.holders[slot] != holder)
        slot++;
    return slot;
}

static void do_nothing(struct slots *self)
{
}

static enum room fit(struct slots *self, const json_t *settings, struct grant *grant)
{
    for (long node = 0; node < room.nodes_of_a_run; node++)
        ranges_add(&grant->places, slot_of(0) * room.nodes_of_a_run + node);
    return slot_of(0) < room.count ? ROOM_NOW : ROOM_LATER;
}

static void hold(struct slots *self, pid_t supervisor, const struct grant *grant)
{
    room.holders[slot_of(0)] = supervisor;
}

static void release(struct slots *self, pid_t supervisor)
{
    room.holders[slot_of(supervisor)] = 0;
}

struct slots *machine_slots(long count, long nodes_of_a_run)
{
    static struct slots slots = {do_nothing, do_nothing, fit, hold, release, do_nothing};

    room.count = count;
    room.nodes_of_a_run = nodes_of_a_run;
    return &slots;
}

WRAP(struct slots *, ledger_open_in_job, const struct store *store, long submission,
     struct capacity capacity, struct error *err)
{
    return machine_slots(capacity.slots, capacity.of_nodes ? world->scene.nodes : 0);
}
