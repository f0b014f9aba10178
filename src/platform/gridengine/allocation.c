#include "platform/gridengine/allocation.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "jobs/lease.h"
#include "jobs/worker_slot.h"
#include "node/node.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/signals.h"
#include "platform/gridengine/client.h"
#include "platform/gridengine/node.h"
#include "platform/gridengine/queue.h"

#define NODE_NUMBER "STINT_GRID_NODE"

enum {
    TASK_SUCCESS = 98,
    PING_SECONDS = 15,
    PING_TIMEOUT = 5,
    /* Between the master's clock and this node's. */
    MOST_SKEW = 30
};

static bool is_past_end(void)
{
    long end = env_own_number(JOB_END, 0);

    return end && clock_now() >= (double)end;
}

struct notice grid_poll(const struct allocation *self, double timeout)
{
    struct queue *queue = queue_read(timeout);
    const struct queue_row *row = queue_find(queue, self->place.job.job_id);
    struct notice notice = {.answered = !queue->failure,
                            .timed_out = is_past_end(),
                            .start = (double)env_own_number(JOB_START, 0),
                            .end = (double)env_own_number(JOB_END, 0)};

    notice.requeued = row && (queue_row_waits(row) ||
                              (strchr(row->state, 'R') && row->started > notice.start + MOST_SKEW));
    notice.over = notice.answered && (!row || notice.requeued || strchr(row->state, 'd'));
    /* Many sites let no node ask. */
    if (queue->failure && strstr(queue->failure, "denied"))
        notice.answered = notice.is_assumed = true;
    queue_free(queue);
    return notice;
}

enum ended_by grid_ended_by(const struct allocation *self, long log_start)
{
    (void)self;
    (void)log_start;
    return node_job_is_cancelled() ? ENDED_CANCELLED
           : is_past_end()         ? ENDED_TIME_LIMIT
                                   : ENDED_NOT_YET;
}

bool grid_node_is_lost(const char *hosts, bool given_up)
{
    const char *port = env_own("SGE_EXECD_PORT") ?: "6445";
    AUTO_STRVEC names = {0};

    (void)given_up;
    strvec_split(&names, hosts, ',');
    for (size_t i = 0; i < names.count; i++) {
        AUTO_RESULT result = {0};
        struct command ping = {.argv = WORDS("qping", "-info", names.items[i], port, "execd", "1"),
                               .timeout = PING_TIMEOUT};
        if (command_run(&ping, &result, NULL) < 0 && result.exit_code != 127)
            return true;
    }
    return false;
}

enum requeue_result grid_requeue(const struct allocation *self)
{
    (void)self;
    return node_allow_requeue() ? REQUEUE_DONE : REQUEUE_REFUSED;
}

static char *job_field(const char *job_id, const char *key)
{
    AUTO_FREE char *whole = job_id_of_array(job_id);
    AUTO_FREE char *text = grid_output(WORDS("qstat", "-j", whole), GRID_TIMEOUT, NULL);

    return grid_field(text, key);
}

/* The jobs that wait for this one are to wait for its successor too. */
void grid_hand_over(const struct allocation *self, const char *job_id,
                    const struct next_nodes *nodes)
{
    const char *own = self->place.job.job_id;
    AUTO_FREE char *list = text_equal(job_id, own) ? NULL : job_field(own, "jid_successor_list:");
    AUTO_STRVEC waiting = {0};

    (void)nodes;
    strvec_split(&waiting, list ?: "", ',');
    for (size_t i = 0; i < waiting.count; i++) {
        AUTO_FREE char *awaited = job_field(waiting.items[i], "jid_predecessor_list:");
        AUTO_FREE char *all = xformat("%s,%s", awaited ?: "", job_id);
        if (awaited && !text_equal(waiting.items[i], job_id))
            free(grid_output(WORDS("qalter", "-hold_jid", all, waiting.items[i]), GRID_TIMEOUT,
                             NULL));
    }
}

static void add_step(const char *hosts, struct strvec *argv, struct strvec *env)
{
    env_inherit(env);
    if (!text_equal(hosts, env_own("HOSTNAME")))
        strvec_add_all(argv, WORDS(own_program(), STEP_ROLE, hosts));
}

static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    add_step(self->place.hosts.items[number], &argv, &env);
    env_set_number(&env, NODE_NUMBER, number);
    assignment_words(run, "internal-agent", &argv);
    strvec_add(&argv, run->lease);
    return spawn(
        &(struct spawn){strvec_words(&argv), &env, .in = in, .out = out, .err = STDIO_INHERIT},
        err);
}

static int act_as_agent(void *run)
{
    return node_main(run, env_own_number(NODE_NUMBER, 0), STDIN_FILENO, STDOUT_FILENO);
}

int grid_agent_main(struct assignment *run, const struct journal *journal)
{
    AUTO_FREE char *job_id = node_job_id();
    struct allocation job = {.place.job.job_id = job_id,
                             .scheduler = &gridengine_platform,
                             .warning_signal = settings_warning_signal(run->settings)};

    (void)journal;
    return lease_guard(&job, (struct lease){run->records, run->lease, run}, act_as_agent, run);
}

void grid_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env)
{
    add_step(json_get_text(request->settings, STEP_NODES) ?: env_own(JOB_HOSTS) ?: "", argv, env);
}

/* The agents have the GPUs. */
static void step(const struct assignment *run, struct strvec *argv, struct strvec *env)
{
    grid_worker_step(run, argv, env);
    env_set(env, JOB_GPUS, NULL);
}

static pid_t spawn_on(const char *host, struct spawn how, struct error *err)
{
    AUTO_FREE char *token = unique_token(16);
    AUTO_FREE char *path = job_start_path(env_own(JOB_FOLDER) ?: ".", token);
    AUTO_STRVEC argv = {0};

    if (node_start_write(path, how.argv, how.env, 0, err) < 0)
        return -1;
    if (!text_equal(host, env_own("HOSTNAME")))
        strvec_add_all(&argv, WORDS("qrsh", "-inherit", "-noshell", host));
    strvec_add_all(&argv, WORDS(own_program(), TASK_ROLE, path));
    how.argv = strvec_words(&argv);
    return spawn(&how, err);
}

/* qrsh exits 0 when its connection breaks, so success travels as another status. */
static int swap_success(int code)
{
    return code == 0 ? TASK_SUCCESS : code == TASK_SUCCESS ? 0 : code;
}

int grid_task_main(const char *path)
{
    return swap_success(node_start_main(path));
}

static pid_t copy_input(int *inputs, size_t count)
{
    pid_t pid = fork();

    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (struct strbuf got = {0}; fd_read_some(STDIN_FILENO, &got, BUFSIZ) > 0; got.length = 0)
            for (size_t i = 0; i < count; i++)
                fd_write_all(inputs[i], got.data, got.length);
        _exit(0);
    }
    for (size_t i = 0; i < count; i++)
        fd_close(&inputs[i]);
    return pid;
}

/* Neither qrsh nor the job ends when a node falls silent. */
static bool has_lost_node(const char *hosts)
{
    return grid_node_is_lost(hosts, false) && !grid_node_is_lost(env_own("HOSTNAME"), false);
}

int grid_step_main(const char *list, const char *const *command)
{
    AUTO_STRVEC hosts = {0};
    AUTO_STRVEC env = {0};
    AUTO_ERROR err = {0};
    AUTO_CLOSE children = signals_open((const int[]){SIGCHLD, 0});
    int status = 0;

    env_inherit(&env);
    strvec_split(&hosts, list, ',');
    AUTO_FREE int *inputs = xcalloc(hosts.count + 1, sizeof *inputs);
    for (size_t i = 0; i < hosts.count; i++) {
        struct spawn how = {command,
                            &env,
                            .out = STDIO_INHERIT,
                            .err = STDIO_INHERIT,
                            .dies_with_us = true,
                            .pipes = {&inputs[i]}};
        if (spawn_on(hosts.items[i], how, &err) < 0)
            return note("%s", err.message), EXIT_OWN_FAILURE;
    }
    pid_t copier = copy_input(inputs, hosts.count);
    for (size_t left = hosts.count, misses = 0; left;) {
        pid_t pid = waitpid(-1, &status, WNOHANG);
        if (pid > 0 && pid != copier && swap_success(status_to_exit_code(status)))
            return swap_success(status_to_exit_code(status));
        left -= pid > 0 && pid != copier;
        if (pid <= 0 && !signals_wait(children, PING_SECONDS))
            misses = has_lost_node(list) ? misses + 1 : 0;
        if (misses > 1)
            return note("a node of %s does not answer", list), EXIT_OWN_FAILURE;
    }
    return 0;
}

long grid_own_element(void)
{
    return env_own_number("SGE_TASK_ID", -1);
}

int grid_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
               const struct grant *grant, struct error *err)
{
    struct strvec *hosts = &self->place.hosts;

    (void)journal;
    (void)grant;
    *self = (struct allocation){.place.job = {.backend = "gridengine", .cluster = grid_cluster()},
                                .place.partition = env_own("QUEUE"),
                                .host_list = env_own(JOB_HOSTS),
                                .own_host = env_own("HOSTNAME"),
                                .nodes_on_machine = 1,
                                .launches = run->shape.nodes,
                                .launch = launch,
                                .step = step,
                                .warning_signal = settings_warning_signal(run->settings),
                                .scheduler = &gridengine_platform,
                                .kill_wait = KILL_WAIT};
    self->place.plain_job_id = self->place.job.job_id = allocation_keep(self, node_job_id());
    if (!self->place.job.job_id || !self->host_list || !env_own(JOB_FOLDER))
        return error_set(err, "this is not a job of Grid Engine");
    strvec_split(hosts, self->host_list, ',');
    /* A script asks for its own slots, and lives with where they are. */
    if (!run->shape.own_steps && (long)hosts->count != run->shape.nodes)
        return error_set(err,
                         "Grid Engine put the job's slots on %zu node%s and not on %ld; name a "
                         "parallel_env whose allocation_rule is a number",
                         hosts->count, plural((long)hosts->count), run->shape.nodes);
    self->log = allocation_keep(
        self, job_log_path("gridengine", env_own(JOB_FOLDER), self->place.job.job_id));
    self->place.log_start = file_size(self->log);
    return 0;
}
