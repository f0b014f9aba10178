/* One seed: a submission, the faults and commands that befall it, and what must hold in the end. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/path.h"
#include "world.h"

enum {
    TICK = 2,
    LONGEST_STORY = 20000,
    MOST_RESUMES = 8,
    MOST_EXTENSIONS = 3,
    LONG_OUTAGE = 300
};

static long extensions;

static void pass_time(double seconds)
{
    for (double until = world->now + seconds; world->now < until; controller_tick()) {
        clock_sleep(MIN(TICK, until - world->now));
        if (chance(3))
            kernel_spawn(LOGIN, user_looks, 0);
    }
    if (world->now > LONGEST_STORY)
        fail("no end: something is still going after %d s", LONGEST_STORY);
}

static void await_command(int (*command)(long), long argument)
{
    const struct process *process = kernel_spawn(LOGIN, command, argument);

    for (pid_t pid = process->pid; process->pid == pid;)
        pass_time(TICK);
}

static void await_calm(void)
{
    while (world->now < MAX(world->controller_away_until, world->disk_full_until))
        pass_time(TICK);
}

static bool is_quiet(void)
{
    EACH_PROCESS (process)
        if (process != self_process)
            return false;
    EACH_JOB (job)
        if (job->phase != SIM_ENDED)
            return false;
    return true;
}

/* A look must leave such a job alone. If its run has ended meanwhile, only its user can end it. */
static void rescue(struct sim_job *job)
{
    await_calm();
    await_command(user_looks, 0);
    await_command(user_resumes, 0);
    await_command(user_looks, 0);
    if (!job->is_abandoned || job->phase != SIM_RUNNING)
        return;
    EACH_RUN (truth)
        if (truth->shown == STATE_RUNNING && world->run_count == 1 && controller_answers())
            fail("stuck: resume has left job %d abandoned", job_number(job));
    job_stop(job, ENDED_NODE_FAILURE, !world->platform.refuses_requeue);
}

/* The user has released all that they held. Only a command that was cut short leaves a hold. */
static void await_quiet(void)
{
    for (; !is_quiet(); pass_time(TICK)) {
        EACH_JOB (job) {
            if (job->held && job->phase == SIM_PENDING && !world->runs[MOST_RUNS].may_need_help)
                fail("left held: job %d", job_number(job));
            job->held = false;
            if (job->is_abandoned && job->phase == SIM_RUNNING)
                rescue(job);
        }
    }
}

/* Gives a run that has not succeeded, or 0. By then every fault is over and every record in. */
static long look_when_all_is_over(void)
{
    long open = 0;

    await_quiet();
    clock_sleep(MAX(MAX(world->controller_away_until, world->disk_full_until) - world->now, 0) +
                LATE_RECORD_SECONDS + 5);
    await_command(user_looks, 0);
    await_quiet();
    for (long run = world->run_count; run > 0; run--) {
        const struct truth *truth = &world->runs[run];
        if (state_is_live(truth->shown))
            fail("stuck: run %ld is shown as %s, but nothing carries it", run,
                 state_names[truth->shown]);
        if (state_is_success(truth->shown))
            continue;
        if (!truth->may_need_help)
            fail("lost: run %ld should have carried on by itself, but is %s", run,
                 state_names[truth->shown]);
        open = run;
    }
    return open;
}

static struct abilities draw_platform(void)
{
    struct abilities platform = {.most_jobs = MOST_JOBS};

    platform.largest_array = chance(30) ? 1 : 2 + draw(3);
    platform.cpus = 1 + draw(2);
    platform.refuses_requeue = chance(20);
    platform.waiting_pays = chance(25);
    platform.lacks_dependencies = chance(10);
    platform.lacks_warning = chance(10);
    platform.refuses_nodes = chance(10);
    platform.node_timeout = (double)(10 + draw(60));
    return platform;
}

static struct scene draw_scene(void)
{
    struct scene scene = {.on_cluster = chance(85)};
    long kind = draw(100);

    scene.resumable = chance(75);
    scene.limit = chance(50) ? 0 : 60 + draw(60);
    scene.nodes = 1 + draw(2);
    scene.points = 1 + draw(2);
    scene.is_search = chance(15);
    scene.has_two_stages = !scene.is_search && chance(25);
    if (scene.on_cluster && kind < 10) {
        scene = (struct scene){.on_cluster = true, .limit = scene.limit, .nodes = 1, .points = 1};
        scene.link_seconds = 15 + draw(30);
        scene.links_first = chance(50);
    } else if (scene.on_cluster && kind < 50) {
        scene.workers = 1 + draw(2);
        scene.nodes = chance(20) ? 2 : 1;
        scene.slots = scene.nodes > 1 ? 1 : 1 + draw(2);
        scene.worker_limit = chance(50) ? 0 : 150 + draw(100);
        scene.setup_seconds = chance(80) ? 0 : draw(20);
    } else if (scene.on_cluster) {
        scene.spare_nodes = chance(35);
        scene.has_time_min = scene.resumable && scene.limit && chance(25);
    }
    scene.points += (scene.is_search || scene.workers) && !scene.has_two_stages ? 1 + draw(2) : 0;
    return scene;
}

/* Leaves out what this platform cannot do for anybody. */
static void fit_platform(struct abilities *platform, const struct scene *scene)
{
    if (scene->link_seconds || platform->refuses_requeue)
        platform->refuses_nodes = false;
    if (platform->lacks_dependencies)
        platform->waiting_pays = false;
    if (scene->workers && !platform->refuses_requeue && chance(15))
        platform->most_jobs = scene->workers;
}

bool has_few_attempts(void)
{
    return world->runs[1].may_need_help && world->runs[1].work < 50;
}

static void draw_runs(void)
{
    const struct scene *scene = &world->scene;
    long shortest_limit = scene->limit ?: scene->worker_limit;

    world->run_count = scene->points * (1 + scene->has_two_stages);
    for (long run = 1; run <= MOST_RUNS; run++) {
        struct truth *truth = &world->runs[run];
        truth->work = (double)(10 + draw(150));
        truth->crashes_left = chance(85) ? 0 : 1 + draw(2);
        truth->on_warning = scene->link_seconds ? IGNORES_IT : (enum manner)draw(DIES_OF_IT);
        truth->on_term = scene->link_seconds ? DIES_OF_IT : (enum manner)draw(MANNERS);
        truth->loss = (double)(draw(100) * MOST_RUNS + run);
        if (scene->has_two_stages && run > scene->points)
            truth->needs = run <= world->run_count ? run - scene->points : run % 2 ? 0 : run - 1;
        bool may_run_out = shortest_limit && !scene->link_seconds &&
                           truth->work > (double)shortest_limit / 3 &&
                           (!scene->resumable || truth->on_warning == IGNORES_IT);
        truth->may_need_help = truth->crashes_left > 1 || may_run_out ||
                               (run > 1 && has_few_attempts()) ||
                               (truth->needs && world->runs[truth->needs].may_need_help);
    }
}

static void submit(void)
{
    const struct scene *scene = &world->scene;
    const struct abilities *platform = &world->platform;
    AUTO_FREE char *project = path_join(world->home, "project");

    if (!plant_may_show())
        REAL(_exit)(0);
    clearenv();
    setenv("HOME", world->home, true);
    setenv("STINT_HOME", world->home, true);
    if (mkdir(project, 0700) < 0 || chdir(project) < 0)
        fail("cannot make %s", project);
    world->disk_is_stale = chance(50);
    for (int host = 1; host < HOSTS; host++)
        world->hosts[host].skew = (double)(draw(7) - 3);
    trace("%ld run(s) on %ld node(s) and %ld spare(s) of a %s; limit %ld s%s%s%s%s",
          world->run_count, scene->nodes, scene->spare_nodes,
          scene->on_cluster ? "cluster" : "machine", scene->limit,
          scene->resumable ? ", resumable" : "", scene->has_time_min ? ", time_min" : "",
          scene->is_search ? ", a search" : "", scene->link_seconds ? ", a chain" : "");
    if (scene->workers)
        trace("%ld worker(s) of %ld slot(s), limit %ld s", scene->workers, scene->slots,
              scene->worker_limit);
    trace("arrays of %ld%s%s%s%s%s%s", platform->largest_array,
          platform->refuses_requeue ? ", no requeue" : "",
          platform->lacks_dependencies ? ", no dependencies" : "",
          platform->lacks_warning ? ", no warning" : "",
          platform->refuses_nodes ? ", nodes may not submit" : "",
          platform->waiting_pays ? ", waiting gains priority" : "",
          world->disk_is_stale ? ", stale disk" : "");
    kernel_spawn(LOGIN, user_submits, 0);
    pass_time(0.001);
}

/* A drill has one fault, at a chosen moment, in runs that have no trouble of their own. */
static void begin_drill(struct scene scene)
{
    world->scene = scene;
    world->scene.on_cluster = world->scene.resumable = true;
    fit_platform(&world->platform, &world->scene);
    draw_runs();
    EACH_RUN (truth) {
        truth->work = (double)(100 + draw(LONG_OUTAGE / 3));
        truth->crashes_left = 0;
        truth->may_need_help = false;
    }
    submit();
}

static struct sim_job *await_running_job(void)
{
    while (!some_running_job())
        pass_time(0.25);
    return some_running_job();
}

/* An outage of one service alone, or a suspension, must cost nothing. */
static void drill_outage(void)
{
    long kind = draw(4);
    long workers = chance(40);
    bool outlasts_limit = kind == 1 && workers;
    long limit = outlasts_limit ? LONG_OUTAGE : 4L * LONG_OUTAGE;

    begin_drill((struct scene){.limit = limit,
                               .nodes = 1 + draw(2),
                               .spare_nodes = !workers && chance(35),
                               .points = outlasts_limit ? 1 : 2,
                               .workers = workers,
                               .slots = 1});
    pass_time(30);
    if (kind == 3)
        job_suspend(await_running_job(), (double)limit);
    if (kind < 2)
        break_for(kind ? &world->disk_away_until : &world->controller_away_until,
                  kind ? "the file server is away" : "the controller is away", LONG_OUTAGE);
    look_when_all_is_over();
    for (long run = 1; run <= world->run_count; run++)
        if (world->runs[run].starts != 1 || (kind < 3 && world->pauses))
            fail("progress lost: run %ld started %ld times, with %ld pauses", run,
                 world->runs[run].starts, world->pauses);
    if (kind % 2 == 0 && world->guard_queries)
        fail("needless query: a guard asked the scheduler although the store answered");
}

static void drill_healthy(void)
{
    enum {
        QUERIES_OF_A_JOB = 4
    };

    begin_drill((struct scene){.nodes = 1, .points = 1, .workers = chance(40), .slots = 1});
    world->runs[1].work = 2000;
    look_when_all_is_over();
    if (world->job_queries > QUERIES_OF_A_JOB)
        fail("needless query: a healthy job asked about itself %ld times", world->job_queries);
}

static void drill_spare(void)
{
    bool is_early = chance(50);

    begin_drill((struct scene){.nodes = 2, .spare_nodes = 1, .points = 1});
    const struct sim_job *job = await_running_job();
    while (!is_early && !world->runs[1].starts)
        pass_time(TICK);
    pass_time((double)draw(is_early ? 1000 : 20000) / 1000 + (is_early ? 0 : 5));
    trouble_for(LONG_OUTAGE);
    (chance(50) ? lose_host : set_host_apart)(job->hosts[1], world->now + LONG_OUTAGE);
    long starts = world->runs[1].starts;
    pass_time(LONG_OUTAGE / 2.0);
    if (job->restarts || world->runs[1].starts == starts)
        fail("spare unused: job %d has not gone on without its lost node", job_number(job));
    look_when_all_is_over();
}

/* A run outlives its job on a node that is cut off, or loses the node that carries its job. */
static void drill_lost_job(void)
{
    long workers = chance(60);
    bool dies = chance(40);

    /* Without dependencies a worker has no standby. */
    if (!workers || world->platform.lacks_dependencies)
        world->platform.refuses_requeue = false;
    begin_drill((struct scene){
        .nodes = 1, .spare_nodes = !workers && dies, .points = 1, .workers = workers, .slots = 1});
    while (!world->runs[1].starts)
        pass_time(TICK);
    /* A worker has its standby only after a minute. */
    pass_time(world->platform.refuses_requeue ? 90 : 0);
    int host = await_running_job()->hosts[0];
    trouble_for(LONG_OUTAGE);
    if (dies) {
        lose_host(host, world->now + LONG_OUTAGE);
    } else {
        break_for(&world->hosts[host].cut_until, "the batch node is cut off", LONG_OUTAGE);
        world->hosts[host].diskless_until = world->hosts[host].cut_until;
    }
    look_when_all_is_over();
}

static void drill_setup(void)
{
    begin_drill((struct scene){
        .nodes = 1, .points = 2, .workers = 1, .slots = 1, .setup_seconds = 4L * LONG_OUTAGE});
    const struct sim_job *job = await_running_job();
    bool one_by_one = chance(50);
    pass_time(10);
    await_command(user_cancels, one_by_one);
    if (one_by_one)
        await_command(user_cancels, 2);
    pass_time(LONG_OUTAGE);
    if (job->phase != SIM_ENDED)
        fail("idle job: job %d keeps its node, with nothing left to run", job_number(job));
    look_when_all_is_over();
}

static void extend(void)
{
    if (!world->scene.link_seconds && extensions++ < MOST_EXTENSIONS)
        kernel_spawn(LOGIN, user_extends, 0);
}

static void give_command(void)
{
    static int (*const commands[])(long) = {user_cancels,  user_cancels, user_resumes,
                                            user_resumes,  user_holds,   user_holds,
                                            user_releases, user_updates, user_updates};
    long kind = draw(COUNT_OF(commands) + 3);
    long run = chance(40) ? 0 : 1 + draw(world->run_count);

    if (kind < (long)COUNT_OF(commands))
        kernel_spawn(LOGIN, commands[kind], run);
    else if (kind > (long)COUNT_OF(commands))
        extend();
    else
        kernel_spawn(LOGIN, user_collects, false);
}

static void release_all(void)
{
    pass_time(TICK);
    for (bool is_busy = true; is_busy; pass_time(TICK)) {
        is_busy = false;
        EACH_PROCESS (process)
            is_busy = is_busy || process->steers;
        /* Where jobs cannot wait for one another, `submit` waits for such a job. */
        EACH_JOB (job)
            if (is_busy && job->is_abandoned && job->phase == SIM_RUNNING)
                rescue(job);
    }
    await_calm();
    await_command(user_releases, 0);
}

/* Nothing is live by now. */
static void lose_files(void)
{
    if (chance(50))
        purge_runs_dir();
    else
        await_command(user_collects, draw(2));
    if (world->scene.has_two_stages)
        excuse_all("an input is gone");
    if (chance(50))
        extend();
}

static void tell_story(void)
{
    world->scene = draw_scene();
    fit_platform(&world->platform, &world->scene);
    draw_runs();
    world->kills_after_work = chance(30);
    if (world->kills_after_work)
        excuse_all("a supervisor will be killed");
    submit();
    long share_of_faults = chance(25) ? 0 : 65;
    for (long events = draw(9); events > 0; events--) {
        pass_time((double)draw(chance(30) ? 3000 : 60000) / 1000);
        (chance(share_of_faults) ? cause_fault : give_command)();
    }
    release_all();
    if (chance(30)) {
        await_quiet();
        purge_runs_dir();
        excuse_all("runs_dir is purged");
    }
    long open = look_when_all_is_over();
    if (chance(25)) {
        lose_files();
        open = look_when_all_is_over();
    }
    for (int resumes = 0; open; resumes++) {
        if (resumes && world->has_lost_files && world->scene.has_two_stages)
            return;
        if (resumes == MOST_RESUMES)
            fail("stuck: run %ld cannot be resumed", open);
        await_command(user_resumes_with_more_time, 0);
        open = look_when_all_is_over();
    }
}

void story_run(void)
{
    long kind = draw(100);

    world->platform = draw_platform();
    (kind < 4    ? drill_outage
     : kind < 8  ? drill_spare
     : kind < 12 ? drill_lost_job
     : kind < 13 ? drill_setup
     : kind < 14 ? drill_healthy
                 : tell_story)();
}
