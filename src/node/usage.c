/*
 * CPU time comes from the kernel's own count. Memory and GPUs are sampled by a process of its own,
 * because nvidia-smi and /proc can block for seconds. A run that ends within a second has none.
 */
#include "node/usage.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/gpu_meter.h"
#include "node/tree_meter.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/publish.h"
#include "os/spawn.h"
#include "plugins/environment/gpus.h"
#include "plugins/environment/variables.h"
#include "store/records.h"

enum {
    FIRST_PAUSE = 1,
    LONGEST_PAUSE = 15,
    PAUSE_PER_CPU_SECOND = 200,
    FIRST_PUBLICATION = 3,
    LONGEST_SILENCE = 120,
    REAP_SECONDS = 1
};

/* The sampler writes these, and the agent reads them once it has gone. */
struct samples {
    long peak_memory;
    struct gpu_meter gpus;
};

struct usage {
    struct node_call *call;
    double began;
    double sample_at;
    double cpu_before;
    pid_t sampler;
    struct samples *samples;
};

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

static struct tree_reading reaped_so_far(const struct node_call *call)
{
    struct rusage used = {0};

    getrusage(RUSAGE_CHILDREN, &used);
    return (struct tree_reading){call->stays ? process_take_peak() : used.ru_maxrss << 10,
                                 seconds_of(used.ru_utime) + seconds_of(used.ru_stime)};
}

static void add_allotment(json_t *fact, const struct node_call *call)
{
    struct allotment given = variables_allotment(&call->env, call->run);

    record_write(
        (const struct field[]){
            FIELD(allotment, cpus), FIELD(allotment, memory), FIELD(allotment, gpus), {0}},
        &given, fact);
}

static void add_gpu_samples(json_t *fact, const struct gpu_meter *meter)
{
    AUTO_JSON *loads = json_array();

    for (size_t i = 0; i < MOST_METERED_GPUS; i++)
        if (meter->seconds[i] > 0)
            json_array_append_new(
                loads, json_integer(lround(100 * meter->busy_seconds[i] / meter->seconds[i])));
    if (json_array_size(loads))
        json_object_set(fact, "gpu_loads", loads);
    if (meter->memory) {
        json_set_long(fact, "gpu_peak_memory", meter->peak_memory);
        json_set_long(fact, "gpu_memory", meter->memory);
    }
}

static json_t *describe(const struct usage *usage, struct tree_reading reading)
{
    json_t *fact = json_object();
    double cpu_seconds = MAX(reading.cpu_seconds - usage->cpu_before, 0);

    json_set_double(fact, "seconds", round((clock_steady() - usage->began) * 1000) / 1000);
    json_set_double(fact, "cpu_seconds", round(cpu_seconds * 1000) / 1000);
    json_set_long(fact, "peak_memory",
                  MAX(reading.memory, usage->samples ? usage->samples->peak_memory : 0));
    add_allotment(fact, usage->call);
    if (usage->samples)
        add_gpu_samples(fact, &usage->samples->gpus);
    return fact;
}

static char *live_path(const struct node_call *call)
{
    return usage_path(call->run->records, call->begin.attempt, call->node);
}

static void publish(const struct usage *usage, struct tree_reading reading)
{
    AUTO_JSON *fact = describe(usage, reading);
    AUTO_FREE char *path = live_path(usage->call);

    json_file_publish(path, fact, 0644, DISPOSABLE, NULL);
}

static void sample_while_agent_lives(const struct usage *usage, pid_t agent)
{
    const struct node_call *call = usage->call;
    const char *visible = gpus_visible(&call->env);
    AUTO_STRVEC gpus = {0};
    double publish_at = usage->began + FIRST_PUBLICATION;

    if (visible && variables_allotment(&call->env, call->run).gpus)
        gpu_meter_choose(&call->env, &gpus);
    for (double sampled_at = usage->began; getppid() == agent;) {
        double cpu_before = clock_cpu();
        struct tree_reading reading = tree_measure(agent);
        double now = clock_steady();
        double age = now - usage->began;
        usage->samples->peak_memory = MAX(usage->samples->peak_memory, reading.memory);
        if (gpus.count)
            gpu_meter_sample(&usage->samples->gpus, &gpus, now - sampled_at);
        sampled_at = now;
        if (now >= publish_at) {
            publish(usage, reading);
            publish_at = now + MIN(age / 2, LONGEST_SILENCE);
        }
        double pause = MIN(FIRST_PAUSE + age / 20, LONGEST_PAUSE);
        double cost = clock_cpu() - cpu_before;
        clock_sleep(MAX(pause, PAUSE_PER_CPU_SECOND * cost));
    }
}

/* It must not hold the supervisor's pipes open, whichever descriptors those are. */
static void let_go_of_descriptors(void)
{
    close_other_descriptors();
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        close(fd);
        open("/", O_RDONLY);
    }
}

static void start_sampler(void *context)
{
    struct usage *usage = context;
    void *shared = mmap(NULL, sizeof *usage->samples, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    char own_name[16] = "";
    pid_t agent = getpid();

    if (shared == MAP_FAILED)
        return;
    usage->samples = shared;
    /* Born with its name, so that no warning or clean-up ever takes it for the program. */
    prctl(PR_GET_NAME, own_name);
    prctl(PR_SET_NAME, SAMPLER_PROCESS_NAME);
    usage->sampler = fork();
    if (usage->sampler == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        let_go_of_descriptors();
        sample_while_agent_lives(usage, agent);
        _exit(0);
    }
    prctl(PR_SET_NAME, own_name);
}

struct usage *usage_start(struct node_call *call, struct loop *loop)
{
    struct usage *usage = xcalloc(1, sizeof *usage);

    usage->call = call;
    usage->began = clock_steady();
    usage->sample_at = usage->began + FIRST_PAUSE;
    usage->cpu_before = reaped_so_far(call).cpu_seconds;
    loop_timer(loop, &usage->sample_at, start_sampler, usage);
    return usage;
}

void usage_finish(struct usage *usage)
{
    struct tree_reading reading = reaped_so_far(usage->call);

    /* One that is stuck in the kernel is left behind, to die when it comes back. */
    if (usage->sampler > 0 && waitpid(usage->sampler, NULL, WNOHANG) == 0 &&
        kill(usage->sampler, SIGKILL) == 0)
        child_ends_within(usage->sampler, REAP_SECONDS, NULL);
    node_tell_fact(usage->call, "usage", describe(usage, reading));
    if (usage->samples) {
        AUTO_FREE char *path = live_path(usage->call);
        unlink(path);
        munmap(usage->samples, sizeof *usage->samples);
    }
    free(usage);
}
