#include "platform/wrapper/inside.h"

#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "jobs/lease.h"
#include "jobs/worker_slot.h"
#include "node/node.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/spawn.h"
#include "platform/wrapper/steps.h"
#include "platform/wrapper/wrapper.h"

#define NODE_NUMBER "STINT_WRAPPER_NODE"

struct notice wrapped_notice(void)
{
    return (struct notice){.timed_out = wrapper_is_past_end(),
                           .start = (double)env_own_number(JOB_START, 0),
                           .end = (double)env_own_number(JOB_END, 0)};
}

enum ended_by wrapped_ended_by(const struct allocation *self, long log_start)
{
    (void)self;
    (void)log_start;
    return wrapper_is_cancelled()  ? ENDED_CANCELLED
           : wrapper_is_past_end() ? ENDED_TIME_LIMIT
                                   : ENDED_NOT_YET;
}

static void add_step(const char *hosts, struct strvec *argv, struct strvec *env)
{
    env_inherit(env);
    if (!text_equal(hosts, env_own(JOB_HOST)))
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

int wrapped_agent_main(struct assignment *run, const struct journal *journal)
{
    struct allocation job = {.place.job.job_id = env_own(JOB_ID),
                             .scheduler = platform_of(run->settings),
                             .warning_signal = settings_warning_signal(run->settings)};

    (void)journal;
    return lease_guard(
        &job, (struct lease){run->records, run->lease, run, env_own_number(NODE_NUMBER, 0)},
        act_as_agent, run);
}

void wrapped_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env)
{
    add_step(json_get_text(request->settings, STEP_NODES) ?: env_own(JOB_HOSTS) ?: "", argv, env);
}

/* The agents have the GPUs. */
static void step(const struct assignment *run, struct strvec *argv, struct strvec *env)
{
    wrapped_worker_step(run, argv, env);
    env_set(env, JOB_GPUS, NULL);
}

int wrapped_enter(struct allocation *self, struct assignment *run, const char *cluster,
                  const char *partition, struct error *err)
{
    const struct platform *platform = platform_of(run->settings);

    *self = (struct allocation){.place.job = {.backend = platform->name, .cluster = cluster},
                                .place.partition = partition,
                                .host_list = env_own(JOB_HOSTS),
                                .own_host = env_own(JOB_HOST),
                                .nodes_on_machine = 1,
                                .launches = run->shape.nodes,
                                .launch = launch,
                                .step = step,
                                .warning_signal = settings_warning_signal(run->settings),
                                .scheduler = platform,
                                .kill_wait = KILL_WAIT};
    self->place.plain_job_id = self->place.job.job_id = env_own(JOB_ID);
    if (!self->place.job.job_id || !self->host_list || !env_own(JOB_FOLDER))
        return error_set(err, "this is not a job of %s", platform->title);
    strvec_split(&self->place.hosts, self->host_list, ',');
    self->log = allocation_keep(
        self, job_log_path(platform->name, env_own(JOB_FOLDER), self->place.job.job_id));
    self->place.log_start = file_size(self->log);
    return 0;
}

int wrapped_helper_main(const char *const *argv)
{
    if (text_equal(argv[1], WRAPPER_ROLE) && argv[2])
        return wrapper_main(argv[2]);
    if (text_equal(argv[1], TASK_ROLE) && argv[2])
        return task_main(argv[2]);
    return text_equal(argv[1], STEP_ROLE) && argv[2] && argv[3] ? step_main(argv[2], argv + 3) : -1;
}
