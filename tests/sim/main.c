/* Tells one story for each seed. */
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/folder.h"
#include "world.h"

enum {
    PATIENCE_MS = 30000
};

pid_t __real_fork(void);
int __real_kill(pid_t pid, int number);
int __real_prctl(int option, ...);

static long first = 1;
static long seeds = 1;
static long jobs = 1;
static long trace_lines;
static struct strbuf switches; /* The options that a repeat needs. */

static void print_trace(long lines)
{
    for (long i = MAX(world->trace_count - MIN(lines, TRACE_LINES), 0); i < world->trace_count; i++)
        printf("%s\n", world->trace[i % TRACE_LINES]);
}

static bool passes(long seed)
{
    int status;

    memset(world, 0, sizeof *world);
    world->random = (uint64_t)seed * 0x9e3779b97f4a7c15U;
    strcpy(world->home, "/dev/shm/stint-simulate-XXXXXX");
    if (!mkdtemp(world->home)) {
        perror("cannot make a store in /dev/shm");
        return false;
    }
    pid_t pid = REAL(fork)();
    if (pid == 0) {
        kernel_boot();
        (month_days ? month_run : story_run)();
        REAL(_exit)(0);
    }
    struct pollfd ended = {.fd = (int)syscall(SYS_pidfd_open, pid, 0), .events = POLLIN};
    bool is_blocked = false;
    for (double seen = -1; !is_blocked && poll(&ended, 1, PATIENCE_MS) == 0; seen = world->now)
        is_blocked = world->now == seen;
    if (is_blocked)
        strcpy(world->failure, "a process blocks outside the simulation");
    close(ended.fd);
    REAL(kill)(-pid, SIGKILL);
    waitpid(pid, &status, 0);
    while (wait(NULL) > 0) {
    }
    tree_remove(world->home, NULL);
    if (status || trace_lines)
        print_trace(trace_lines ? trace_lines : 40);
    if (status)
        printf("seed %ld failed: %s\nrepeat it with: build/simulate --first %ld --trace %d%s\n",
               seed, world->failure, seed, TRACE_LINES, strbuf_text(&switches));
    fflush(stdout);
    return !status;
}

/* Only one process of a story runs at a time, and waking another CPU for each turn is slow. */
static void keep_to_one_cpu(long share)
{
    cpu_set_t cpus;

    sched_getaffinity(0, sizeof cpus, &cpus);
    long left = (jobs > 1 ? share : getpid()) % CPU_COUNT(&cpus);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && left-- != 0)
            CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
}

static int run_share(long share, bool *has_failed)
{
    world = mmap(NULL, sizeof *world, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    keep_to_one_cpu(share);
    REAL(prctl)(PR_SET_CHILD_SUBREAPER, 1);
    for (long seed = first + share; seed < first + seeds && !(planted && *has_failed); seed += jobs)
        if (!passes(seed))
            *has_failed = true;
    return *has_failed;
}

static bool read_option(const char *name, const char *value)
{
    long *const numbers[] = {&first, &seeds, &jobs, &trace_lines, &month_days};
    int option = words_find(WORDS("--first", "--seeds", "--jobs", "--trace", "--days"), name);

    if (option < 0 && value)
        strbuf_format(&switches, " %s %s", name, value);
    if (text_equal(name, "--plant"))
        return (planted = words_find(plant_names, value)) > 0;
    return option >= 0 && value && number_parse(value, numbers[option]);
}

int main(int count, char **words)
{
    bool *has_failed = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    bool passed = true;

    for (int i = 1; i < count; i += 2) {
        if (!read_option(words[i], words[i + 1])) {
            fprintf(stderr, "usage: simulate [--first SEED] [--seeds COUNT] [--jobs COUNT] "
                            "[--plant BUG] [--trace LINES] [--days N]\n");
            REAL(_exit)(EXIT_USAGE);
        }
    }
    for (long share = 0; share < jobs; share++)
        if (REAL(fork)() == 0)
            REAL(_exit)(run_share(share, has_failed));
    for (int status; wait(&status) > 0;)
        passed = passed && !status;
    if (passed && !month_days)
        printf("%ld simulated schedules kept every promise\n", seeds);
    fflush(stdout);
    REAL(_exit)(!passed);
}
