#include "platform/slurm/standby.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "core/state.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process_tree.h"
#include "os/signals.h"
#include "platform/slurm/command.h"
#include "platform/slurm/continuing.h"
#include "platform/slurm/step.h"
#include "plugins/data/layer.h"
#include "store/records.h"

enum {
    WATCHDOGS = 2, /* One may die with the batch node, as in one rack. */
    BEAT_SECONDS = 5,
    SILENCE_SECONDS = 15,
    WATCHDOGS_TURN = 3 * SILENCE_SECONDS,
    LONGEST_REPOSTING_PAUSE = 300
};

/* True in the child, which the clean-up after an attempt passes over. */
static bool fork_keeper(void)
{
    if (fork() != 0)
        return false;
    prctl(PR_SET_NAME, STANDBY_PROCESS_NAME);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return true;
}

static pid_t start_step(const struct assignment *run, const char *hosts, long nodes,
                        const char *const *words, int in)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    slurm_step_environment(&env);
    slurm_step_words(run->settings, nodes, STEP_BESIDE, &argv);
    strvec_add_all(&argv, WORDS("--job-name=" STANDBY_PROCESS_NAME, "--nodelist", hosts));
    strvec_add_all(&argv, words);
    return spawn(
        &(struct spawn){.argv = strvec_words(&argv), .env = &env, .in = in, .dies_with_us = true},
        NULL);
}

/* Its input tells the watchdog that this node lives, so that it need not ask the controller. */
static void keep_watchdog(const struct assignment *run, const char *job_id, const char *host)
{
    AUTO_FREE char *fewest = xformat("%ld", run->shape.nodes);
    AUTO_FREE char *most = xformat("%ld", run->shape.nodes + run->shape.spare_nodes);
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    fd_set_nonblocking(ends[1]);
    pid_t pid = start_step(run, host, 1, WORDS(own_program(), WATCHDOG_ROLE, job_id, fewest, most),
                           ends[0]);
    for (; pid > 0 && waitpid(pid, NULL, WNOHANG) == 0; clock_sleep(BEAT_SECONDS))
        fd_write_all(ends[1], "\n", 1);
    close(ends[0]);
    close(ends[1]);
}

/* When a watchdog goes, the next node gets one. The pauses grow, since a job has only so many
 * steps.
 */
static void post_watchdogs(const struct assignment *run, const char *job_id,
                           const struct strvec *others, size_t first)
{
    for (double pause = 1;; pause = MIN(pause * 2, LONGEST_REPOSTING_PAUSE)) {
        for (size_t i = first; i < others->count; i += WATCHDOGS)
            keep_watchdog(run, job_id, others->items[others->count - 1 - i]);
        clock_sleep(pause);
    }
}

static void stage_on_spares(const struct assignment *run, const struct strvec *hosts)
{
    AUTO_STRVEC spares = {0};
    AUTO_STRVEC words = {0};

    strvec_add_all(&spares, strvec_words(hosts) + run->shape.nodes);
    AUTO_FREE char *list = strvec_join(&spares, ",");
    assignment_words(run, SPARE_ROLE, &words);
    strvec_add(&words, hosts->items[0]);
    pid_t pid = start_step(run, list, (long)spares.count, strvec_words(&words), STDIO_NULL);
    if (pid > 0)
        wait_for_child(pid);
}

void slurm_standby_start(const struct allocation *allocation, const struct assignment *run)
{
    const struct strvec *hosts = &allocation->place.hosts;
    AUTO_STRVEC others = {0};

    for (size_t i = 0; i < hosts->count; i++)
        if (!text_equal(hosts->items[i], allocation->own_host))
            strvec_add(&others, hosts->items[i]);
    for (size_t first = 0; first < MIN(WATCHDOGS, others.count); first++)
        if (fork_keeper())
            post_watchdogs(run, allocation->place.job.job_id, &others, first);
    if ((long)hosts->count > run->shape.nodes && spec_data(run->settings) && fork_keeper()) {
        stage_on_spares(run, hosts);
        _exit(0);
    }
}

/* Slurm takes a node that it has given up out of the job's list. */
static bool lacks_batch_node(const json_t *job)
{
    const char *batch_host = json_get_text(job, "BatchHost");

    return batch_host && text_equal(json_get_text(job, "JobState"), "RUNNING") &&
           !hostlist_has(json_get_text_or(job, "NodeList", batch_host), batch_host);
}

static bool has_lost_batch_node(const char *job_id, long restarts)
{
    AUTO_JSON *job = slurm_job_fields(job_id);

    return lacks_batch_node(job) && slurm_number(job, "Restarts", 0) == restarts;
}

void slurm_requeue_abandoned(const char *job_id)
{
    AUTO_JSON *job = slurm_job_fields(job_id);
    double shrunk_at = (double)slurm_number(job, "ResizeTime", 0);

    if (!lacks_batch_node(job) || shrunk_at <= 0 || clock_now() < shrunk_at + WATCHDOGS_TURN)
        return;
    if (slurm_requeue(&(struct allocation){.place.job.job_id = job_id}) == REQUEUE_REFUSED &&
        has_lost_batch_node(job_id, slurm_number(job, "Restarts", 0)))
        slurm_run(WORDS("scancel", job_id), SLURM_TIMEOUT, NULL, NULL);
}

static bool hears_batch_node(void)
{
    AUTO_STRBUF beats = {0};

    if (!fd_await(STDIN_FILENO, SILENCE_SECONDS))
        return false;
    if (fd_read_some(STDIN_FILENO, &beats, 4096) > 0)
        return true;
    clock_sleep(SILENCE_SECONDS);
    return false;
}

int slurm_watchdog_main(const char *const *argv)
{
    const char *job_id = argv[0];
    struct allocation job = {.place.job.job_id = job_id};
    struct next_nodes nodes = {0};
    long restarts = env_own_number("SLURM_RESTART_COUNT", 0);

    if (!job_id || !argv[1] || !argv[2] || !number_parse(argv[1], &nodes.fewest) ||
        !number_parse(argv[2], &nodes.most))
        return EXIT_USAGE;
    while (hears_batch_node() || !has_lost_batch_node(job_id, restarts)) {
    }
    /* The requeue's TERM reaches our commands too, so the next one waits until that is past. */
    AUTO_CLOSE terminated = signals_open((const int[]){SIGTERM, 0});
    enum requeue_result result;
    do
        result = slurm_requeue(&job);
    while (!signals_wait(terminated, SILENCE_SECONDS) && result == REQUEUE_UNCLEAR);
    /* Where it may not be requeued, it must at least not hold its nodes until the limit. */
    if (has_lost_batch_node(job_id, restarts))
        slurm_run(WORDS("scancel", job_id), SLURM_TIMEOUT, NULL, NULL);
    else
        slurm_steer(job_id, &nodes);
    return 0;
}

static int nothing_more(struct node_call *call)
{
    (void)call;
    return 0;
}

/* A hold counts only while the run is under way, and its first attempt may not be claimed yet. */
static void await_attempt(const struct assignment *run)
{
    for (int tries = 0; tries < LATE_RECORD_SECONDS; tries++) {
        CLEANUP(attempts_free) struct attempts attempts = {0};
        attempts_read(run->records, 1, &attempts, NULL);
        if (attempts.count && !verdict_is_final(attempts_last(&attempts)->verdict))
            return;
        clock_sleep(1);
    }
}

/* The run's hold keeps the copies there. Its notes go to logs of attempt 0, which nobody shows. */
int slurm_spare_main(struct assignment *run, const char *first_host)
{
    static node_layer *const layers[] = {data_layer, nothing_more};
    int silent[2];
    const char *name;
    json_t *set;

    if (pipe2(silent, O_CLOEXEC) < 0)
        return EXIT_OWN_FAILURE;
    AUTO_CLOSE held_open = silent[1];
    AUTO_NODE_CALL call = {.run = run,
                           .node = run->shape.nodes + env_own_number("SLURM_PROCID", 0),
                           .channel = {.in = silent[0], .out = STDOUT_FILENO},
                           .layers = layers};
    plan_apply_host(run->plan, run->index, first_host, run->settings, run->params);
    json_object_foreach (spec_data(run->settings), name, set)
        json_object_del(set, "wait");
    await_attempt(run);
    env_inherit(&call.env);
    assignment_export(run, &call.env);
    return node_next_layer(&call);
}
