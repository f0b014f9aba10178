/* One seed: a submission, the faults and commands that befall it, and what must hold in the end. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "model/pipeline.h"
#include "os/clock.h"
#include "os/folder.h"
#include "os/path.h"
#include "settle/settle.h"
#include "store/journal_file.h"
#include "submit/cancel_resume.h"
#include "world.h"

enum {
    TICK = 2,
    LONGEST_STORY = 20000,
    MOST_RESUMES = 8,
    LONG_OUTAGE = 300
};

struct story {
    bool on_cluster;
    bool resumable;
    long limit;
    bool has_time_min;
    long points;
    bool has_two_stages;
};

static struct story story;
static struct store store;

static void give_up_on_all(void)
{
    for (long run = 1; run <= world->run_count; run++)
        world->runs[run].may_need_help = true;
}

static json_t *stage(const char *name, const char *needs)
{
    AUTO_FREE char *limit = xformat("%lds", story.limit);
    json_t *task = json_pack("{sssssbsbsIsis{s[[iIi]]}}", "backend",
                             story.on_cluster ? "cluster" : "local", "run", "train", "snapshot",
                             false, "resumable", story.resumable, "nodes", (json_int_t)world->nodes,
                             "retries", 1, "params", "seed", 1, (json_int_t)story.points, 0);

    json_set_long(task, "max_attempts", world->runs[1].may_need_help ? 4 : 20);
    json_set_text(task, "time", story.limit ? limit : NULL);
    json_set_text(task, "time_min", story.has_time_min ? "50s" : NULL);
    if (world->spare_nodes)
        json_set_long(task, "spare_nodes", world->spare_nodes);
    if (needs)
        json_object_set_new(task, "needs", json_words(WORDS(needs)));
    return json_pack("{ssso}", "name", name, "task", task);
}

static int submit(long unused)
{
    AUTO_FREE char *runs_dir = path_join(world->home, "runs");
    struct plan plan = {.head = json_pack("{sisssssssIs[o]}", "format", STORE_FORMAT, "project",
                                          "/", "runs_dir", runs_dir, "token", "simulated", "runs",
                                          (json_int_t)world->run_count, "stages",
                                          stage("train", NULL))};
    struct scheduler_cache answers = {.store = &store};
    struct ranges runs = {&(struct span){1, world->run_count}, 1};
    struct submission sub;
    struct groups groups = {0};
    struct error err = {0};

    if (story.has_two_stages)
        json_array_append_new(json_object_get(plan.head, "stages"), stage("evaluate", "train"));
    if (plan_index(&plan, &err) < 0 || store_add_plan(&store, &plan, &err) < 0)
        fail("the plan was refused: %s", err.message);
    submission_adopt(&sub, &store, &plan);
    groups_make(&groups, &sub, &runs, NULL, &answers, &err);
    if (round_send(&sub,
                   &(struct round_request){.runs = &runs, .groups = &groups, .program = "stint"},
                   &answers, &err) != ROUND_SENT)
        give_up_on_all();
    return 0;
}

static void open_submission(struct submission *sub, struct scheduler_cache *answers)
{
    *answers = (struct scheduler_cache){.store = &store};
    if (submission_open(sub, answers, 1, NULL) < 0)
        _exit(1);
    for (const struct run *run = sub->runs; run < sub->runs + world->run_count; run++) {
        struct truth *truth = &world->runs[run->index];
        if (truth->shown != run->state)
            trace("run %ld is shown as %s (%s)", run->index, state_names[run->state],
                  run->reason ? run->reason : "");
        truth->shown = run->state;
        if (run->state == STATE_COMPLETED && !truth->finished)
            fail("false completed: run %ld has not finished its work", run->index);
    }
}

static int look(long unused)
{
    struct scheduler_cache answers;
    struct submission sub = {0};

    open_submission(&sub, &answers);
    return 0;
}

static int cancel(long run)
{
    struct scheduler_cache answers;
    struct submission sub = {0};
    struct ranges cancelled = {0};
    struct error err = {0};
    long resumes = world->resumes_under_way ? -1 : world->resumes;

    trace("stint cancel, of run %ld", run);
    give_up_on_all();
    open_submission(&sub, &answers);
    int status = submission_cancel(&sub, &(struct ranges){&(struct span){run, run}, 1}, &answers,
                                   &cancelled, &err);
    /* On a full disk it can only tell the scheduler, and says so. */
    if (status == 0 && resumes == world->resumes && !err.message) {
        world->runs[run].cancelled = true;
        trace("the cancel of run %ld has returned", run);
    }
    return 0;
}

static int resume(long with_more_time)
{
    struct scheduler_cache answers;
    struct submission sub = {0};
    struct ranges resumed = {0};
    struct error err = {0};
    struct resume_request request = {
        .runs = &(struct ranges){&(struct span){1, world->run_count}, 1},
        .overrides = with_more_time ? json_pack("{ss}", "time", "1d") : json_object()};

    trace("stint resume");
    open_submission(&sub, &answers);
    world->resumes++;
    world->resumes_under_way++;
    for (long run = 1; run <= world->run_count; run++)
        world->runs[run].cancelled = false;
    if (submission_resume(&sub, &request, &answers, &resumed, &err) != ROUND_SENT) {
        trace("resume: %s", err.message);
        give_up_on_all();
    }
    world->resumes_under_way--;
    return 0;
}

static struct sim_job *some_running_job(void)
{
    for (long first = world->job_count ? draw(world->job_count) : 0, i = 0; i < world->job_count;
         i++) {
        struct sim_job *job = &world->jobs[(first + i) % world->job_count];
        if (job->phase == SIM_RUNNING)
            return job;
    }
    return NULL;
}

static void kill_some_process(void)
{
    struct process *chosen = NULL;
    long count = 0;

    EACH_PROCESS (process)
        if (process != self_process && draw(++count) == 0)
            chosen = process;
    if (!chosen)
        return;
    trace("KILL for %s on host %d",
          chosen->is_batch   ? "a supervisor"
          : chosen->training ? "an agent"
                             : "a process",
          chosen->host);
    give_up_on_all();
    kernel_signal(chosen, SIGKILL);
}

static struct process *some_program(void)
{
    struct process *chosen = NULL;
    long count = 0;

    EACH_PROCESS (process)
        if (process->training && draw(++count) == 0)
            chosen = process;
    return chosen;
}

static void kill_all_but_a_program(void)
{
    struct process *program = some_program();

    if (!program)
        return;
    trace("KILL for every process but the program of run %ld", program->training);
    give_up_on_all();
    program->survives = true;
    EACH_PROCESS (process)
        if (process != self_process && !process->survives)
            kernel_signal(process, SIGKILL);
}

static void signal_some_program(void)
{
    struct process *program = some_program();

    if (!program)
        return;
    trace("USR1 from outside for run %ld", program->training);
    if (!story.resumable)
        give_up_on_all();
    kernel_signal(program, SIGUSR1);
}

static void lose_host(int number, double until)
{
    trace("host %d dies until %.0f s", number, until);
    world->hosts[number].dead_until = until;
    world->hosts[number].has_rebooted = true;
    EACH_PROCESS (process)
        if (process->host == number)
            kernel_signal(process, SIGKILL);
}

static void cut_host(int number, double until)
{
    struct host *host = &world->hosts[number];
    long kind = draw(5);

    if (kind == 4) {
        trace("host %d reaches only the controller until %.0f s", number, until);
        host->apart_until = host->diskless_until = until;
        return;
    }
    trace("host %d is cut from %s until %.0f s", number,
          kind == 0   ? "the store"
          : kind == 1 ? "the other hosts"
                      : "everything",
          until);
    host->cut_until = kind != 0 ? until : host->cut_until;
    host->diskless_until = kind != 1 ? until : host->diskless_until;
}

static void break_for(double *until, const char *what, long seconds)
{
    trace("%s for %ld s", what, seconds);
    *until = MAX(*until, world->now + (double)seconds);
}

static void cause_cluster_fault(long seconds)
{
    struct sim_job *job = some_running_job();
    int host = job ? job->hosts[draw(job->nodes)] : (int)(1 + draw(HOSTS - 1));
    long kind = draw(11);

    if (host == LOGIN)
        return;
    if (world->refuses_requeue)
        give_up_on_all();
    if (kind < 3) {
        cut_host(host, world->now + (double)seconds);
    } else if (kind == 3) {
        lose_host(host, world->now + (double)seconds);
    } else if (kind == 4) {
        break_for(&world->controller_away_until, "the controller is away", seconds);
    } else if (kind == 10) {
        trace("host %d will fail its next check", host);
        world->hosts[host].faulty_checks = 1;
    } else if (kind == 9) {
        signal_some_program();
    } else if (!job || !controller_answers() || job->suspended_until > 0) {
        return;
    } else if (kind == 5 && job->preempted_at == 0) {
        job_preempt(job);
    } else if (kind == 6 && !world->refuses_requeue) {
        job_stop(job, ENDED_REQUEUED, true);
    } else if (kind == 8 && job->preempted_at == 0) {
        job_suspend(job, (double)seconds);
    } else if (kind == 7) {
        give_up_on_all();
        job_cancel(job);
    }
}

static void cause_fault(void)
{
    long seconds = 5 + draw(chance(50) ? 40 : 250);
    long kind = draw(story.on_cluster ? 20 : 9);

    if (kind == 0) {
        kill_some_process();
    } else if (kind < 3) {
        kernel_spawn(LOGIN, cancel, 1 + draw(world->run_count));
    } else if (kind < 5) {
        kernel_spawn(LOGIN, resume, false);
    } else if (kind == 5) {
        break_for(&world->disk_away_until, "the file server is away", seconds);
    } else if (kind == 6) {
        break_for(&world->disk_slow_until, "the file server is slow", seconds);
    } else if (kind == 7) {
        break_for(&world->disk_full_until, "the disk is full", seconds);
        give_up_on_all();
    } else if (story.on_cluster) {
        cause_cluster_fault(seconds);
    } else {
        kill_all_but_a_program();
    }
    /* A limit that passes while a run cannot hand over ends it. */
    if (story.limit && kind >= 5)
        give_up_on_all();
}

static void pass_time(double seconds)
{
    for (double until = world->now + seconds; world->now < until; controller_tick()) {
        clock_sleep(MIN(TICK, until - world->now));
        if (chance(4))
            kernel_spawn(LOGIN, look, 0);
    }
    if (world->now > LONGEST_STORY)
        fail("no end: something is still going after %d s", LONGEST_STORY);
}

static bool is_quiet(void)
{
    EACH_PROCESS (process)
        if (process != self_process)
            return false;
    for (int i = 0; i < world->job_count; i++)
        if (world->jobs[i].phase != SIM_ENDED)
            return false;
    return true;
}

static void await_quiet(void)
{
    while (!is_quiet())
        pass_time(TICK);
}

/* Gives a run that has not completed, or 0. By then every fault is over and every record in. */
static long look_when_all_is_over(void)
{
    long open = 0;

    await_quiet();
    clock_sleep(MAX(MAX(world->controller_away_until, world->disk_full_until) - world->now, 0) +
                LATE_RECORD_SECONDS + 5);
    kernel_spawn(LOGIN, look, 0);
    await_quiet();
    for (long run = world->run_count; run > 0; run--) {
        if (state_is_live(world->runs[run].shown))
            fail("stuck: run %ld is shown as %s, but nothing carries it", run,
                 state_names[world->runs[run].shown]);
        open = world->runs[run].shown == STATE_COMPLETED ? open : run;
    }
    return open;
}

static void set_scene(bool is_healthy)
{
    story = (struct story){.on_cluster = is_healthy || chance(80),
                           .resumable = chance(75),
                           .points = 1 + draw(2),
                           .has_two_stages = chance(25)};
    story.limit = is_healthy ? 4 * LONG_OUTAGE : chance(50) ? 0 : 60 + draw(60);
    store.home = world->home;
    world->nodes = 1 + draw(2);
    world->run_count = story.points * (1 + story.has_two_stages);
    world->refuses_requeue = chance(20);
    world->spare_nodes = story.on_cluster && chance(35);
    world->waiting_pays = chance(25);
    story.has_time_min =
        story.on_cluster && story.resumable && story.limit && !is_healthy && chance(25);
    world->node_timeout = (double)(10 + draw(60));
    world->disk_is_stale = chance(50);
    for (int host = 1; host < HOSTS; host++)
        world->hosts[host].skew = (double)(draw(7) - 3);
    for (long run = 1; run <= world->run_count; run++)
        world->runs[run] =
            (struct truth){.work = (double)(is_healthy ? 60 + draw(LONG_OUTAGE) : 10 + draw(150)),
                           .crashes_left = is_healthy || chance(80) ? 0 : 1 + draw(2),
                           .on_warning = (enum manner)draw(DIES_OF_IT),
                           .on_term = (enum manner)draw(MANNERS),
                           .needs = run > story.points ? run - story.points : 0};
    for (long run = 1; run <= world->run_count; run++)
        if (world->runs[run].crashes_left > 1 ||
            (story.limit && (!story.resumable || world->runs[run].on_warning == IGNORES_IT)))
            give_up_on_all();
    trace("%ld run(s) on %ld node(s) of a %s; limit %ld s%s%s%s", world->run_count, world->nodes,
          story.on_cluster ? "cluster" : "machine", story.limit,
          story.resumable ? ", resumable" : "", world->refuses_requeue ? ", no requeue" : "",
          world->disk_is_stale ? ", stale disk" : "");
    trace("%ld spare(s)%s%s", world->spare_nodes,
          world->waiting_pays ? ", waiting gains priority" : "",
          story.has_time_min ? ", time_min" : "");
}

/* An outage of one service alone, or a suspension, must cost nothing. */
static void tell_healthy_story(void)
{
    long kind = draw(4);

    pass_time(30);
    if (kind == 3)
        job_suspend(some_running_job(), (double)story.limit);
    if (kind < 2)
        break_for(kind ? &world->disk_away_until : &world->controller_away_until,
                  kind ? "the file server is away" : "the controller is away", LONG_OUTAGE);
    long open = look_when_all_is_over();
    for (long run = 1; run <= world->run_count; run++)
        if (open || world->runs[run].starts != 1 || (kind < 3 && world->pauses))
            fail("progress lost: run %ld started %ld times, with %ld pauses", run,
                 world->runs[run].starts, world->pauses);
    if (kind % 2 == 0 && world->guard_queries)
        fail("needless query: a guard asked the scheduler although the store answered");
}

void story_run(void)
{
    bool is_healthy = chance(5);

    set_scene(is_healthy);
    kernel_spawn(LOGIN, submit, 0);
    pass_time(0.001);
    if (is_healthy) {
        tell_healthy_story();
        return;
    }
    for (long faults = draw(8); faults > 0; faults--) {
        pass_time((double)draw(chance(30) ? 3000 : 60000) / 1000);
        cause_fault();
    }
    long open = look_when_all_is_over();
    if (open && !world->runs[open].may_need_help)
        fail("lost: run %ld should have carried on by itself, but is %s", open,
             state_names[world->runs[open].shown]);
    for (int resumes = 0; open; resumes++) {
        if (resumes == MOST_RESUMES)
            fail("stuck: run %ld cannot be resumed", open);
        kernel_spawn(LOGIN, resume, true);
        open = look_when_all_is_over();
    }
}
