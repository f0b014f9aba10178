/* The simulated cluster and a simulated workstation, behind the product's own interfaces. */
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/lease.h"
#include "base/text.h"
#include "local/backend.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process.h"
#include "os/spawn.h"
#include "store/journal_file.h"
#include "worker/worker.h"
#include "world.h"

enum {
    GIVES_UP_AFTER = 9,
    REMEMBERS_FOR = 300,
    MACHINE_SLOTS = 2
};

int carry_order(long round, const struct ranges *runs)
{
    struct store store = {world->home};
    struct plan plan = {0};
    struct journal journal = {0};
    struct order order = {&store, &plan, &journal, round, ranges_slice(runs, 0, ranges_size(runs)),
                          NULL};
    struct error err = {0};
    int status =
        store_load_plan(&store, 1, &plan, &err) < 0 || journal_load(&store, 1, &journal, &err) < 0
            ? -1
            : worker_run(&order, &err);

    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

/* A call takes a moment, in which anything may happen. */
static bool call(double timeout)
{
    clock_sleep(controller_answers() ? (double)draw(chance(5) ? 3000 : 50) / 1000
                                     : MIN(timeout, GIVES_UP_AFTER));
    return controller_answers();
}

static struct sim_job *own_job(void)
{
    return &world->jobs[self_process->job - 1];
}

static struct notice ask(const struct allocation *self, double timeout)
{
    const struct sim_job *job = own_job();

    world->guard_queries += !self->launch;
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

WRAP(long, oom_kill_count, void)
{
    return 0;
}

static char *last_words(const struct allocation *self)
{
    return xstrdup("no step could be made");
}

static bool node_is_lost(const char *name, bool given_up)
{
    int host = name[1] - '0';

    if (!call(GIVES_UP_AFTER))
        return !given_up;
    return given_up ? world->hosts[host].is_down
                    : !hosts_are_linked(self_process->host, host) || !job_has_host(own_job(), host);
}

static enum requeue_result requeue(const struct allocation *self)
{
    struct sim_job *job = own_job();

    if (!call(GIVES_UP_AFTER))
        return REQUEUE_UNCLEAR;
    if (world->refuses_requeue || job->phase == SIM_PENDING)
        return REQUEUE_REFUSED;
    job_stop(job, ENDED_REQUEUED, true);
    job->phase = job->phase == SIM_ENDED ? SIM_PENDING : job->phase;
    return chance(10) ? REQUEUE_UNCLEAR : REQUEUE_DONE;
}

static void hasten(const struct allocation *self, double wind_down)
{
    if (call(GIVES_UP_AFTER))
        own_job()->hastened_to = world->now + 2;
}

static void steer(const char *job_id, const struct next_nodes *nodes)
{
    struct sim_job *job = job_with_id(job_id);

    if ((!nodes->most && !nodes->avoided) || !call(GIVES_UP_AFTER))
        return;
    job->fewest = nodes->most ? nodes->fewest : job->fewest;
    if (nodes->avoided)
        mark_hosts(nodes->avoided, job->avoids);
}

static bool fence(const struct allocation *self, long attempt)
{
    if (!call(GIVES_UP_AFTER))
        return false;
    own_job()->fenced = fence_is_planted_out() ? 0 : attempt;
    return true;
}

static bool could_start(const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    bool avoided[HOSTS] = {0};
    long usable = 0;

    mark_hosts(json_get_text_or(settings, "exclude", ""), avoided);
    for (int host = 1; host < HOSTS; host++)
        usable += !avoided[host];
    return call(GIVES_UP_AFTER) && usable >= shape.nodes + shape.spare_nodes;
}

/* NULL if there was no answer. The job may be made all the same, once the controller is back. */
static struct sim_job *submit(const char *token, long round, long run, const json_t *settings,
                              const struct strvec *needs, int after)
{
    bool answered = call(GIVES_UP_AFTER);
    struct sim_job *job = answered || (hosts_are_linked(self_process->host, LOGIN) && chance(50))
                              ? job_add(token, round, run, settings)
                              : NULL;

    if (!job)
        return NULL;
    for (size_t i = 0; needs && i < needs->count; i++)
        job->needs[i] = job_number(job_with_id(needs->items[i]));
    job->after = after;
    job->visible_at = answered ? 0 : world->controller_away_until + (double)draw(20);
    return answered ? job : NULL;
}

static enum dispatch_result submit_successor(const struct allocation *self,
                                             const struct assignment *run, const char *token,
                                             const char *avoided, char **job_id, struct error *err)
{
    const struct sim_job *job =
        submit(token, run->round, run->index, run->settings, NULL, self_process->job);

    *job_id = job ? xformat("%d", job_number(job)) : NULL;
    return job ? DISPATCH_SENT : (error_set(err, "no answer"), DISPATCH_UNCLEAR);
}

static struct sim_job *job_with_token(const char *token)
{
    for (struct sim_job *job = world->jobs; job < world->jobs + world->job_count; job++)
        if (text_equal(job->token, token) && world->now >= job->visible_at)
            return job;
    return NULL;
}

static bool find_token(const char *token, char **job_id)
{
    bool answered = call(GIVES_UP_AFTER);

    *job_id =
        answered && job_with_token(token) ? xformat("%d", job_number(job_with_token(token))) : NULL;
    return answered;
}

static void cancel(const char *job_id)
{
    if (call(GIVES_UP_AFTER))
        job_cancel(job_with_id(job_id));
}

static void repoint(const char *job_id, const char *old, const char *successor)
{
    for (int *needed = job_with_id(job_id)->needs; *needed && call(GIVES_UP_AFTER); needed++)
        if (*needed == job_number(job_with_id(old)))
            *needed = job_number(job_with_id(successor));
}

static bool waiting_pays(void)
{
    return call(GIVES_UP_AFTER) && world->waiting_pays;
}

static char *queue_reserve(const struct allocation *self, const struct assignment *run,
                           const char *token)
{
    char *job_id = NULL;

    submit_successor(self, run, token, NULL, &job_id, NULL);
    return job_id;
}

static bool is_waiting(const char *job_id)
{
    return call(GIVES_UP_AFTER) && job_with_id(job_id)->phase == SIM_PENDING;
}

static void pass_on(const struct allocation *self, const char *successor)
{
    call(GIVES_UP_AFTER);
}

static const struct scheduler scheduler = {
    .title = "the scheduler",
    .cancel_command = "the scheduler's command",
    .launch_command = "the scheduler",
    .ask = ask,
    .ended_by = ended_by,
    .memory_kills = memory_kills,
    .last_words = last_words,
    .node_is_lost = node_is_lost,
    .requeue = requeue,
    .hasten = hasten,
    .steer = steer,
    .fence = fence,
    .could_start = could_start,
    .submit_successor = submit_successor,
    .find_token = find_token,
    .cancel = cancel,
    .waiting_pays = waiting_pays,
    .queue_reserve = queue_reserve,
    .is_waiting = is_waiting,
    .pass_on = pass_on,
    .repoint = repoint,
};

static long own_node;
static bool launched_after_cancel;

static int act_as_agent(struct assignment *run)
{
    return program_main(run, own_node, launched_after_cancel);
}

static bool make_step(struct sim_job *job, const struct allocation *allocation)
{
    AUTO_FREE char *hosts = strvec_join(&allocation->place.hosts, ",");

    if (!controller_answers() || job->phase != SIM_RUNNING || job->start != self_process->start)
        return false;
    mark_hosts(hosts, job->has_ranks);
    for (int host = 1; host < HOSTS; host++)
        if (job->has_ranks[host] &&
            (!job_has_host(job, host) || !hosts_are_linked(self_process->host, host)))
            return false;
    return true;
}

static pid_t launch(const struct allocation *self, struct assignment *run, long number, int in,
                    int out, struct error *err)
{
    struct sim_job *job = &world->jobs[MAX(self_process->job - 1, 0)];
    bool fails = self->scheduler && !make_step(job, self);

    own_node = number;
    launched_after_cancel = world->runs[run->index].cancelled;
    pid_t pid = fork_with_streams(in, out, err);
    if (pid != 0)
        return pid;
    if (fails) {
        clock_sleep(GIVES_UP_AFTER);
        _exit(1);
    }
    if (!self->scheduler)
        _exit(act_as_agent(run));
    self_process->host = self->place.hosts.items[number][1] - '0';
    self_process->in_step = true;
    _exit(lease_guard(&(struct allocation){.scheduler = &scheduler}, run, act_as_agent));
}

static int open_on_cluster(struct allocation *self, struct assignment *run,
                           const struct journal *journal, const struct grant *grant,
                           struct error *err)
{
    const struct sim_job *job = own_job();

    *self = (struct allocation){.place.job.backend = "cluster",
                                .place.log_start = job->logged,
                                .launches = run->shape.nodes,
                                .launch = launch,
                                .scheduler = &scheduler,
                                .kill_wait = 10};
    self->place.job.job_id = allocation_keep(self, xformat("%d", job_number(job)));
    for (long node = 0; node < job->nodes; node++)
        strvec_format(&self->place.hosts, "n%d", job->hosts[node]);
    self->own_host = self->place.hosts.items[0];
    return 0;
}

static int accept_all(struct scheduler_cache *answers, const json_t *settings, struct error *err)
{
    return 0;
}

static void request(const json_t *settings, struct strvec *words)
{
    strvec_add(words, json_get_text_or(settings, "time", "any"));
}

static long one_at_a_time(const struct scheduler_cache *answers)
{
    return 1;
}

static long no_element(void)
{
    return -1;
}

enum {
    ROUND_WORD = 4,
    RUNS_WORD
};

static enum dispatch_result send_to_cluster(struct scheduler_cache *answers,
                                            const struct dispatch *dispatch,
                                            dispatch_recorder *record, void *context,
                                            struct error *err)
{
    const struct sim_job *job = submit(
        dispatch->token, strtol(dispatch->command[ROUND_WORD], NULL, 10),
        strtol(dispatch->command[RUNS_WORD], NULL, 10), dispatch->settings, dispatch->needs, 0);
    AUTO_FREE char *job_id = job ? xformat("%d", job_number(job)) : NULL;

    if (!job)
        return error_set(err, "no answer"), DISPATCH_UNCLEAR;
    return record(&(struct job){.job_id = job_id}, context, err) < 0 ? DISPATCH_UNCLEAR
                                                                     : DISPATCH_SENT;
}

static struct sim_job *job_of(const struct job_ref *ref)
{
    return ref->job.job_id ? job_with_id(ref->job.job_id) : job_with_token(ref->token);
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
                               .job_id = xformat("%d", job_number(job))};
}

static void ask_cluster(struct scheduler_cache *answers, const struct job_ref *refs,
                        struct job_status *statuses, size_t count)
{
    bool answered = call(GIVES_UP_AFTER);

    for (size_t i = 0; i < count; i++)
        statuses[i] = answered ? status_of(job_of(&refs[i]))
                               : (struct job_status){.detail = xstrdup("no answer")};
}

static int cancel_on_cluster(struct scheduler_cache *answers, const struct job_ref *refs,
                             size_t count, bool whole, struct error *err)
{
    if (!call(GIVES_UP_AFTER))
        return error_set(err, "no answer");
    for (size_t i = 0; i < count; i++)
        if (job_of(&refs[i]))
            job_cancel(job_of(&refs[i]));
    return 0;
}

static const struct backend cluster = {
    .name = "cluster",
    .is_cluster = true,
    .check = accept_all,
    .request = request,
    .largest_batch = one_at_a_time,
    .could_start = could_start,
    .send = send_to_cluster,
    .ask = ask_cluster,
    .cancel = cancel_on_cluster,
    .own_element = no_element,
    .open_allocation = open_on_cluster,
};

static enum dispatch_result send_to_machine(struct scheduler_cache *answers,
                                            const struct dispatch *dispatch,
                                            dispatch_recorder *record, void *context,
                                            struct error *err)
{
    AUTO_RANGES runs = {0};
    int go[2];

    ranges_parse(&runs, dispatch->command[RUNS_WORD]);
    pid_t pid = pipe2(go, 0) < 0 ? -1 : fork_with_streams(go[0], STDERR_FILENO, err);
    if (pid == 0) {
        fd_await(STDIN_FILENO, 86400);
        _exit(carry_order(strtol(dispatch->command[ROUND_WORD], NULL, 10), &runs));
    }
    AUTO_JSON *process = process_identity(pid);
    int recorded = record(&(struct job){.process = process}, context, err);
    if (recorded < 0)
        kill(pid, SIGKILL);
    close(go[0]);
    close(go[1]);
    return recorded < 0 ? DISPATCH_REFUSED : DISPATCH_SENT;
}

static long slots_held;

static void do_nothing(struct slots *self)
{
}

static enum room fit(struct slots *self, const json_t *settings, struct grant *grant)
{
    return slots_held < MACHINE_SLOTS ? ROOM_NOW : ROOM_LATER;
}

static void hold(struct slots *self, pid_t supervisor, const struct grant *grant)
{
    slots_held++;
}

static void release(struct slots *self, pid_t supervisor)
{
    slots_held--;
}

static struct slots *open_slots(const struct store *store, long submission, struct error *err)
{
    static struct slots slots = {do_nothing, do_nothing, fit, hold, release, do_nothing};

    return &slots;
}

static int open_on_machine(struct allocation *self, struct assignment *run,
                           const struct journal *journal, const struct grant *grant,
                           struct error *err)
{
    int result = local_backend.open_allocation(self, run, journal, grant, err);

    self->launch = launch;
    return result;
}

/* It asks about processes and signals them as the real one does. */
static struct backend machine;

__attribute__((constructor)) static void make_machine(void)
{
    machine = local_backend;
    machine.check = accept_all;
    machine.send = send_to_machine;
    machine.open_slots = open_slots;
    machine.open_allocation = open_on_machine;
}

const struct backend *const backends[] = {&machine, &cluster, NULL};
