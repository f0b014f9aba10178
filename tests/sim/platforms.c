/* The simulated cluster, behind the product's own interfaces. No other file knows of those. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/lease.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "platform/slurm/own_sbatch.h"
#include "platform/slurm/script.h"
#include "world.h"

enum {
    GIVES_UP_AFTER = 9,
    REMEMBERS_FOR = 300,
    MACHINE_SLOTS = 2
};

static struct platform cluster;

/* "7" names a job or a whole array, and "7_2" one element. */
static bool is_named(const struct sim_job *job, const char *job_id)
{
    char *rest;
    long number = strtol(job_id, &rest, 10);

    return number == (job->array ?: job_number(job)) &&
           (*rest != '_' || strtol(rest + 1, NULL, 10) == job->element);
}

static struct sim_job *job_with_id(const char *job_id)
{
    EACH_JOB (job)
        if (is_named(job, job_id))
            return job;
    fail("there is no job '%s'", job_id);
}

static char *id_of(const struct sim_job *job)
{
    return job->array ? xformat("%d_%ld", job->array, job->element)
                      : xformat("%d", job_number(job));
}

/* A call takes a moment, in which anything may happen. */
static bool call(double timeout)
{
    clock_sleep(controller_answers() ? (double)draw(chance(5) ? 3000 : 50) / 1000
                                     : MIN(timeout, GIVES_UP_AFTER));
    return controller_answers();
}

static void refuse_looker(const char *deed)
{
    if (self_process->only_looks)
        fail("looking changed something: ls tried to %s", deed);
}

/* A call that changes something. */
static bool order(const char *deed)
{
    refuse_looker(deed);
    return call(GIVES_UP_AFTER);
}

static struct sim_job *own_job(void)
{
    return &world->jobs[self_process->job - 1];
}

static struct notice ask(const struct allocation *self, double timeout)
{
    const struct sim_job *job = own_job();

    world->guard_queries += !self->launch;
    world->job_queries++;
    if (!call(timeout))
        return (struct notice){0};
    bool requeued =
        job->restarts > self_process->start && (job->requeued || job->phase != SIM_ENDED);
    return (struct notice){.answered = true,
                           .over = requeued || job->phase != SIM_RUNNING,
                           .requeued = requeued,
                           .preempted = job->preempted_at > 0,
                           .timed_out = job->cause == ENDED_TIME_LIMIT,
                           .start = UNIX_EPOCH + job->started_at,
                           .fenced = job->fenced,
                           .end = isfinite(job->ends_at) ? UNIX_EPOCH + job->ends_at : 0};
}

static enum ended_by ended_by(const struct allocation *self, long log_start)
{
    disk_await();
    return log_start < own_job()->logged ? own_job()->log[log_start] : ENDED_NOT_YET;
}

static long memory_kills(const struct allocation *self)
{
    return 0;
}

static bool node_is_lost(const char *names, bool given_up)
{
    bool is_named[HOSTS] = {0};

    if (!call(GIVES_UP_AFTER))
        return !given_up;
    mark_hosts(names, is_named);
    for (int host = 1; host < HOSTS; host++)
        if (is_named[host] && (given_up ? world->hosts[host].is_down
                                        : !hosts_are_linked(self_process->host, host) ||
                                              !job_has_host(own_job(), host)))
            return true;
    return false;
}

static enum requeue_result requeue(const struct allocation *self)
{
    struct sim_job *job = own_job();

    if (!order("requeue a job"))
        return REQUEUE_UNCLEAR;
    if (world->platform.refuses_requeue || job->phase == SIM_PENDING)
        return REQUEUE_REFUSED;
    job_stop(job, ENDED_REQUEUED, true);
    job->phase = job->phase == SIM_ENDED ? SIM_PENDING : job->phase;
    return chance(10) ? REQUEUE_UNCLEAR : REQUEUE_DONE;
}

static void repoint(int *jobs, int successor)
{
    for (; *jobs; jobs++)
        *jobs = *jobs == self_process->job ? successor : *jobs;
}

static void hand_over(const struct allocation *self, const char *job_id,
                      const struct next_nodes *nodes)
{
    struct sim_job *next = job_with_id(job_id);

    if (!order("change a job"))
        return;
    next->fewest = nodes->most ? nodes->fewest : next->fewest;
    if (nodes->avoided)
        mark_hosts(nodes->avoided, next->avoids);
    if (next == own_job())
        next->hastened_to = world->now + 2;
    EACH_JOB (job)
        if (job != next)
            repoint(job->needs, job_number(next));
}

static bool fence(const struct allocation *self, long attempt)
{
    if (!call(GIVES_UP_AFTER))
        return false;
    own_job()->fenced = fence_is_planted_out() ? 0 : attempt;
    return true;
}

static bool could_start(struct scheduler_cache *answers, const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    bool avoided[HOSTS] = {0};
    long usable = 0;

    mark_hosts(json_get_text_or(settings, "exclude", ""), avoided);
    for (int host = 1; host < HOSTS; host++)
        usable += !avoided[host];
    return call(GIVES_UP_AFTER) && usable >= shape.nodes + shape.spare_nodes &&
           shape.cpus_per_rank <= world->platform.cpus;
}

static void list_jobs(int *numbers, const struct strvec *ids)
{
    for (size_t i = 0; ids && !world->platform.lacks_dependencies && i < ids->count; i++)
        EACH_JOB (job)
            if (is_named(job, ids->items[i]))
                *numbers++ = job_number(job);
}

static void add_jobs(const struct dispatch *dispatch, double visible_at)
{
    AUTO_RANGES elements = {0};
    int first = world->job_count + 1;

    if (dispatch->elements)
        ranges_parse(&elements, dispatch->elements);
    if (dispatch->count > world->platform.largest_array)
        fail("an array of %ld jobs is more than the platform takes", dispatch->count);
    for (long i = 0; i < dispatch->count; i++) {
        struct sim_job *job = job_add(dispatch->command, dispatch->settings);
        const json_t *options = json_object_get(dispatch->settings, "sbatch");
        snprintf(job->token, sizeof job->token, "%s", dispatch->token);
        job->array = dispatch->elements || dispatch->count > 1 ? first : 0;
        job->element = dispatch->elements ? ranges_at(&elements, i) : job->array ? i : -1;
        job->held = text_equal(json_text_at(options, json_array_size(options) - 1), "--hold");
        job->visible_at = visible_at;
        list_jobs(job->needs, dispatch->needs);
        list_jobs(job->after, dispatch->after);
    }
}

/* Without an answer the job may be made all the same, once the controller is back. */
static enum dispatch_result submit(const struct dispatch *dispatch, char **job_id,
                                   struct error *err)
{
    bool answered = order("submit a job");
    long live = dispatch->count;

    if (world->platform.refuses_nodes && self_process->host != LOGIN)
        return error_set(err, "this host may not submit"), DISPATCH_REFUSED;
    EACH_JOB (job)
        live += job->phase != SIM_ENDED;
    bool fits = live <= world->platform.most_jobs;
    if (answered && !fits)
        return error_set(err, "too many jobs"), DISPATCH_FULL;
    if (answered)
        *job_id = xformat("%d", world->job_count + 1);
    if (answered || (fits && hosts_are_linked(self_process->host, LOGIN) && chance(50)))
        add_jobs(dispatch, answered ? 0 : world->controller_away_until + (double)draw(20));
    return answered ? DISPATCH_SENT : (error_set(err, "no answer"), DISPATCH_UNCLEAR);
}

static struct sim_job *job_with_token(const char *token, long element)
{
    EACH_JOB (job)
        if (text_equal(job->token, token) && world->now >= job->visible_at &&
            (element < 0 || !job->array || job->element == element))
            return job;
    return NULL;
}

static bool find_resubmission(const struct assignment *run, long session, double since,
                              char **job_id)
{
    *job_id = NULL;
    return call(GIVES_UP_AFTER);
}

static struct job_status status_of(const struct sim_job *job)
{
    if (!job || (job->phase == SIM_ENDED && world->now > job->ended_at + REMEMBERS_FOR))
        return (struct job_status){.phase = JOB_ABSENT};
    bool by_itself = !job->cause && WIFEXITED(job->status);
    return (struct job_status){.phase = job->phase == SIM_PENDING ? JOB_WAITING
                                        : job->phase != SIM_ENDED ? JOB_RUNNING
                                        : by_itself               ? JOB_EXITED
                                                                  : JOB_STOPPED,
                               .cause = job->cause,
                               .exit_code = WEXITSTATUS(job->status),
                               .time = UNIX_EPOCH + job->ended_at,
                               .job_id = id_of(job),
                               .is_held = job->held,
                               .is_abandoned = job->is_abandoned && job->phase == SIM_RUNNING};
}

static bool waiting_pays(void)
{
    return call(GIVES_UP_AFTER) && world->platform.waiting_pays;
}

static bool make_step(struct sim_job *job, const char *hosts)
{
    if (!controller_answers() || job->phase != SIM_RUNNING || job->start != self_process->start)
        return false;
    mark_hosts(hosts, job->has_ranks);
    for (int host = 1; host < HOSTS; host++)
        if (job->has_ranks[host] &&
            (!job_has_host(job, host) || !hosts_are_linked(self_process->host, host)))
            return false;
    return true;
}

/* True in the new process, which is a task of a step on that host. */
static bool fork_task(int host)
{
    if (fork() != 0)
        return false;
    self_process->host = host;
    self_process->in_step = true;
    return true;
}

/*
 * What a launcher does once its tasks have started. Killing it does not reach them, and one that
 * fails ends the others.
 */
static int await_tasks(const int *hosts, long count)
{
    int signals = signals_open((const int[]){SIGCHLD, SIGTERM, SIGUSR1, 0});
    int worst = 0;
    int status;

    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    for (long left = count; left && !worst;) {
        int number = signals_wait(signals, 86400);
        for (; waitpid(-1, &status, WNOHANG) > 0; left--)
            worst = MAX(worst, status_to_exit_code(status));
        EACH_PROCESS (task)
            if (task->parent == self_process && (worst || number == SIGUSR1) &&
                hosts_are_linked(self_process->host, task->host))
                kernel_signal(task, worst ? SIGKILL : number);
    }
    /* It hears nothing of a node that it cannot reach, until that is given up. */
    for (long i = 0; i < count; i++)
        while (!hosts_are_linked(self_process->host, hosts[i]) &&
               !(worst && world->hosts[hosts[i]].is_down))
            clock_sleep(2);
    return worst;
}

int launcher_main(const char *const *command)
{
    struct sim_job *job = own_job();
    char hosts[MOST_JOB_HOSTS + 1] = "";

    for (long i = 0; i < job->nodes; i++)
        hosts[i] = (char)('0' + job->hosts[i]);
    if (!make_step(job, hosts))
        return clock_sleep(GIVES_UP_AFTER), 1;
    for (long i = 0; i < job->nodes; i++)
        if (fork_task(job->hosts[i]))
            _exit(stint(command));
    return await_tasks(job->hosts, job->nodes);
}

static struct {
    long node;
    struct truth promised;
    pid_t supervisor;
} launched;

static int act_as_agent(void *run)
{
    return program_main(run, launched.node, &launched.promised, launched.supervisor);
}

static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    AUTO_FREE char *hosts = strvec_join(&self->place.hosts, ",");
    bool is_step = self->step && !run->shape.own_steps;
    bool fails = is_step && !make_step(own_job(), hosts);
    int host = is_step ? self->place.hosts.items[number][1] - '0' : self_process->host;

    launched.node = number;
    launched.promised = world->runs[run->index];
    launched.supervisor = getpid();
    pid_t pid = fork_with_streams(in, out, err);
    if (pid != 0)
        return pid;
    if (fails) {
        clock_sleep(GIVES_UP_AFTER);
        _exit(1);
    }
    if (!self->step)
        _exit(act_as_agent(run));
    if (host != self_process->host && !fork_task(host))
        _exit(await_tasks(&host, 1));
    self_process->in_step = is_step;
    clock_sleep(is_step ? (double)draw(1000) / 1000 : 0);
    _exit(lease_guard(&(struct allocation){.scheduler = &cluster},
                      (struct lease){run->records, run->lease, run, number}, act_as_agent, run));
}

static void step(const struct assignment *run, struct strvec *argv, struct strvec *env)
{
    strvec_add(argv, LAUNCHER);
}

static int open_on_cluster(struct allocation *self, struct assignment *run,
                           const struct journal *journal, const struct grant *grant,
                           struct error *err)
{
    const struct sim_job *job = own_job();

    cluster.lacks_dependencies = world->platform.lacks_dependencies;
    *self = (struct allocation){.place.job.backend = "slurm",
                                .place.log_start = job->logged,
                                .launches = run->shape.nodes,
                                .launch = launch,
                                .step = step,
                                .scheduler = &cluster,
                                .kill_wait = 10};
    self->place.job.job_id = allocation_keep(self, id_of(job));
    self->place.plain_job_id = allocation_keep(self, xformat("%d", job_number(job)));
    for (long node = 0; node < job->nodes; node++)
        strvec_format(&self->place.hosts, "n%d", job->hosts[node]);
    self->own_host = allocation_keep(self, xformat("n%d", self_process->host));
    return 0;
}

WRAP(int, worker_slot_open, struct allocation *self, struct assignment *run,
     const struct grant *grant, struct error *err)
{
    const struct allocation *job = grant->slot->job;

    *self = (struct allocation){.place.job = job->place.job,
                                .place.plain_job_id = job->place.plain_job_id,
                                .place.worker_lease = grant->slot->lease,
                                .own_host = job->own_host,
                                .launches = run->shape.nodes,
                                .launch = launch,
                                .step = run->shape.nodes > 1 ? step : NULL,
                                .slot = grant->slot,
                                .has_whole_job = grant->is_first,
                                .kill_wait = job->kill_wait};
    if (!self->step)
        strvec_add(&self->place.hosts, job->own_host);
    RANGES_FOREACH (&grant->places, node)
        strvec_add(&self->place.hosts, job->place.hosts.items[node]);
    return 0;
}

static int accept_all(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    cluster.lacks_dependencies = world->platform.lacks_dependencies;
    return 0;
}

static void request(const json_t *settings, struct strvec *words)
{
    for (const char *const *key = WORDS("time", "mem"); *key; key++)
        strvec_add(words, json_get_text_or(settings, *key, "any"));
}

static long largest_batch(const struct scheduler_cache *answers)
{
    return world->platform.largest_array;
}

static char *describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                      struct batch *batch)
{
    batch->array = dispatch->count > 1 || dispatch->elements;
    return xstrdup("a call");
}

static long own_element(void)
{
    return own_job()->element;
}

static enum dispatch_result send_to_cluster(struct scheduler_cache *answers,
                                            const struct dispatch *dispatch, job_recorder *record,
                                            void *context, struct error *err)
{
    AUTO_FREE char *job_id = NULL;
    enum dispatch_result result = submit(dispatch, &job_id, err);

    return result == DISPATCH_SENT && record(&(struct job){.job_id = job_id}, context, err) < 0
               ? DISPATCH_UNCLEAR
               : result;
}

static struct sim_job *job_of(const struct job_ref *ref)
{
    return ref->job.job_id ? job_with_id(ref->job.job_id)
                           : job_with_token(ref->job.token, ref->element);
}

static void ask_cluster(struct scheduler_cache *answers, const struct job_ref *refs,
                        struct job_status *statuses, size_t count)
{
    bool answered = call(GIVES_UP_AFTER);

    for (size_t i = 0; i < count; i++) {
        struct sim_job *job = job_of(&refs[i]);
        statuses[i] =
            answered ? status_of(job) : (struct job_status){.detail = xstrdup("no answer")};
    }
}

static void rescue(const char *job_id)
{
    struct sim_job *job = job_with_id(job_id);

    if (order("requeue a job") && job->is_abandoned)
        job_stop(job, ENDED_NODE_FAILURE, !world->platform.refuses_requeue);
}

static int cancel_on_cluster(struct scheduler_cache *answers, const struct job_ref *refs,
                             size_t count, bool whole, struct error *err)
{
    if (!order("cancel a job"))
        return error_set(err, "no answer");
    for (size_t i = 0; i < count; i++)
        if (job_of(&refs[i]))
            job_cancel(job_of(&refs[i]));
    return 0;
}

static int hold(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                bool held, struct error *err)
{
    if (!order("hold a job"))
        return error_set(err, "no answer");
    for (size_t i = 0; i < count; i++)
        if (job_of(&refs[i]))
            job_of(&refs[i])->held = held;
    return 0;
}

/* Memory is not counted here. Where there are no arrays, a job cannot be changed either. */
static bool can_update(const struct job_ref *refs, size_t count, const char *setting,
                       const json_t *value)
{
    return text_equal(setting, "mem") && world->platform.largest_array > 1;
}

static int update(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                  const json_t *changes, struct error *err)
{
    return order("change a job") ? 0 : error_set(err, "no answer");
}

static int helper_main(const char *const *argv)
{
    return text_equal(argv[0], "sbatch") ? sbatch_main(argv + 1) : -1;
}

/* It reads scripts as Slurm does. Under any other name the engine would allow it no workers, spares
 * or scripts. */
static struct platform cluster = {
    .name = "slurm",
    .title = "the scheduler",
    .submit_command = "sbatch",
    .query_command = "its query",
    .cancel_command = "the scheduler's command",
    .launch_command = "the scheduler",
    .element_marks = {"_", ""},
    .scripts = &sbatch_scripts,
    .helper_main = helper_main,
    .is_cluster = true,
    .check = accept_all,
    .request = request,
    .largest_batch = largest_batch,
    .could_start = could_start,
    .describe = describe,
    .submit = send_to_cluster,
    .query = ask_cluster,
    .rescue = rescue,
    .cancel = cancel_on_cluster,
    .hold_option = "--hold",
    .hold = hold,
    .can_update = can_update,
    .update = update,
    .own_element = own_element,
    .enter = open_on_cluster,
    .worker_step = step,
    .poll = ask,
    .ended_by = ended_by,
    .memory_kills = memory_kills,
    .node_is_lost = node_is_lost,
    .misses_ends = true,
    .requeue = requeue,
    .hand_over = hand_over,
    .fence = fence,
    .find_resubmission = find_resubmission,
    .waiting_pays = waiting_pays,
};

static enum dispatch_result send_to_machine(struct scheduler_cache *answers,
                                            const struct dispatch *dispatch, job_recorder *record,
                                            void *context, struct error *err)
{
    int go[2];

    refuse_looker("start a queue");
    pid_t pid = pipe2(go, 0) < 0 ? -1 : fork_with_streams(go[0], STDERR_FILENO, err);
    if (pid == 0) {
        fd_await(STDIN_FILENO, 86400);
        _exit(stint(dispatch->command));
    }
    AUTO_JSON *process = process_identity(pid);
    int recorded = record(&(struct job){.process = process}, context, err);
    if (recorded < 0)
        kill(pid, SIGKILL);
    close(go[0]);
    close(go[1]);
    return recorded < 0 ? DISPATCH_REFUSED : DISPATCH_SENT;
}

static struct slots *open_slots(const struct store *store, long submission, struct error *err)
{
    return machine_slots(MACHINE_SLOTS, 0);
}

static int open_on_machine(struct allocation *self, struct assignment *run,
                           const struct journal *journal, const struct grant *grant,
                           struct error *err)
{
    int result = local_platform.enter(self, run, journal, grant, err);

    self->launch = launch;
    return result;
}

/* It asks about processes and signals them as the real one does. */
static struct platform machine;

__attribute__((constructor)) static void make_machine(void)
{
    machine = local_platform;
    machine.check = accept_all;
    machine.submit = send_to_machine;
    machine.open_slots = open_slots;
    machine.enter = open_on_machine;
}

const struct platform *const platforms[] = {&machine, &cluster, NULL};
