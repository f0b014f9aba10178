/* The user's commands, as they are typed, and what each promises by its answer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "world.h"

/* A command promises nothing if another that changes the course of runs overlaps it. */
static long steerings_before;

static void begin(bool steers)
{
    world->steerings += steers;
    steerings_before = world->steerings;
    EACH_PROCESS (process)
        steerings_before = process->steers ? -1 : steerings_before;
    self_process->steers = steers;
}

static bool was_alone(void)
{
    return steerings_before == world->steerings;
}

static json_t *answer;

static bool succeeds(const char *const *words)
{
    AUTO_FREE char *line = shell_join(words);
    AUTO_STRBUF text = {0};

    if (!self_process->only_looks)
        trace("$ %s", line);
    dup2(memfd_create("output", 0), STDOUT_FILENO);
    int status = stint(words);
    lseek(STDOUT_FILENO, 0, SEEK_SET);
    while (fd_read_some(STDOUT_FILENO, &text, 65536) > 0) {
    }
    answer = json_read(text.data, text.length);
    if (!self_process->only_looks)
        trace("%s exits %d", line, status);
    return status == 0;
}

/* One that fails part-way may leave runs without a job. It needs a fault or a rival for that. */
static void must_succeed(const char *const *words)
{
    if (!succeeds(words) && (world->troubled_until > 0 || !was_alone()))
        excuse_all("a command has failed");
}

static const char *id_of(long run)
{
    return run ? xformat("1.%ld", run) : "1";
}

static struct truth *truth_at(size_t row)
{
    long run = json_get_long(json_array_get(answer, row), "index");

    if (run < 1 || run > MOST_RUNS)
        fail("a command tells of run %ld", run);
    return &world->runs[run];
}

static void write_task(FILE *file, const char *name)
{
    const struct scene *scene = &world->scene;

    fprintf(file, "  %s:\n    run: train $%s\n    snapshot: false\n    nodes: %ld\n", name,
            scene->is_search ? "rate" : "seed", scene->nodes);
    fprintf(file, "    resumable: %s\n", scene->resumable ? "true" : "false");
    if (scene->is_search)
        fprintf(file,
                "    params: {rate: 'uniform(0,1)'}\n    samples: %ld\n    sample_seed: 0\n"
                "    minimize: loss\n    early_stop: %d\n",
                scene->points, FIRST_RUNG);
    else
        fprintf(file, "    params: {seed: 1..%ld}\n", scene->points);
    if (scene->limit)
        fprintf(file, "    time: %lds\n", scene->limit);
    if (scene->has_time_min)
        fprintf(file, "    time_min: 50s\n");
    if (scene->spare_nodes)
        fprintf(file, "    spare_nodes: %ld\n", scene->spare_nodes);
    if (scene->workers)
        fprintf(file, "    workers: %ld\n    slots: %ld\n", scene->workers, scene->slots);
    if (scene->worker_limit)
        fprintf(file, "    worker_time: %lds\n", scene->worker_limit);
}

int user_submits(long unused)
{
    const struct scene *scene = &world->scene;
    FILE *file = fopen("stint.yaml", "w");

    fprintf(file, "defaults:\n  runs_dir: %s/runs\n", world->home);
    fprintf(file, "  backend: %s\n  retries: 1\n  max_attempts: %d\ntasks:\n",
            scene->on_cluster ? "slurm" : "local", has_few_attempts() ? 4 : 30);
    write_task(file, "train");
    if (scene->has_two_stages) {
        write_task(file, "evaluate");
        fprintf(file, "    needs: train\n");
    }
    fclose(file);
    file = fopen("job.sbatch", "w");
    fprintf(file, "#!/bin/bash\n#SBATCH --time=%ld\ntrain\nsbatch job.sbatch\n",
            scene->limit ? scene->limit / 60 + 1 : 1000);
    fclose(file);
    begin(true);
    must_succeed(WORDS("stint", "submit",
                       scene->link_seconds     ? "job.sbatch"
                       : scene->has_two_stages ? "evaluate"
                                               : "train"));
    if (!world->job_count && scene->on_cluster && world->troubled_until == 0 && was_alone())
        fail("the submission was refused");
    return 0;
}

static bool is_best(const struct truth *truth)
{
    EACH_RUN (other)
        if (other->starts && other->loss < truth->loss)
            return false;
    return true;
}

/* Its job is given up, but may be on the point of sending the next, on a node that is cut off. */
static bool may_be_handing_over(long run)
{
    bool outlives_job = false;

    EACH_PROCESS (process) {
        if (process->training == run)
            return false;
        outlives_job |= process->is_batch && world->jobs[process->job - 1].phase == SIM_ENDED;
    }
    return outlives_job;
}

static void take_state(struct truth *truth, const json_t *row)
{
    enum state state = (enum state)words_find(state_names, json_get_text(row, "state"));
    long run = truth - world->runs;

    if (truth->shown != state)
        trace("run %ld is shown as %s (%s)", run, state_names[state],
              json_get_text_or(row, "reason", ""));
    truth->shown = state;
    if (state == STATE_COMPLETED && !truth->finished)
        fail("false completed: run %ld has not finished its work", run);
    if (state == STATE_TIMEOUT && truth->finished_untold)
        fail("false timeout: run %ld finished before any warning", run);
    if (state == STATE_STOPPED && is_best(truth))
        fail("false stopped: no run is better than run %ld", run);
    bool is_final = state >= STATE_STOPPED && state <= STATE_CANCELLED && was_alone() &&
                    !world->has_unrecorded_job;
    if (state == STATE_COMPLETED ||
        (is_final && !(state == STATE_FAILED && may_be_handing_over(run))))
        truth->has_ended = true;
}

int user_looks(long unused)
{
    self_process->only_looks = true;
    begin(false);
    succeeds(WORDS("stint", "ls", "1", "--json"));
    for (size_t row = 0; row < json_array_size(answer); row++)
        take_state(truth_at(row), json_array_get(answer, row));
    world->run_count = MAX(world->run_count, (long)json_array_size(answer));
    return 0;
}

int user_cancels(long run)
{
    double began = world->now;

    begin(true);
    EACH_RUN (truth)
        truth->may_need_help |= !run || truth == &world->runs[run] || truth->needs == run;
    bool has_succeeded = succeeds(WORDS("stint", "cancel", id_of(run)));
    /* A program that finishes just then may rightly count as cancelled. */
    EACH_RUN (truth)
        if ((!run || truth == &world->runs[run]) && truth->done_at > began - 5)
            truth->done_at = 0;
    /* On a full disk it can only tell the scheduler, and says so. */
    if (!has_succeeded || !was_alone() || world->disk_full_until > began)
        return 0;
    for (long index = 1; index <= world->run_count; index++)
        world->runs[index].cancelled |= !run || index == run;
    return 0;
}

static void forget_promises(bool is_by_name)
{
    begin(true);
    EACH_RUN (truth) {
        bool stays =
            truth->shown == STATE_COMPLETED || (truth->shown == STATE_STOPPED && !is_by_name);
        truth->has_ended = truth->has_ended && stays;
        truth->cancelled = truth->held = false;
        /* A program may finish after its run was cancelled or stopped. */
        truth->done_at = truth->may_need_help && world->scene.is_search ? 0 : truth->done_at;
    }
}

int user_resumes(long run)
{
    forget_promises(run);
    must_succeed(WORDS("stint", "resume", id_of(run)));
    return 0;
}

int user_resumes_with_more_time(long unused)
{
    forget_promises(false);
    succeeds(world->scene.workers
                 ? WORDS("stint", "resume", "1", "--time", "1d", "--worker-time", "9d")
                 : WORDS("stint", "resume", "1", "--time", "1d"));
    return 0;
}

int user_holds(long run)
{
    begin(true);
    must_succeed(WORDS("stint", "hold", id_of(run), "--json"));
    for (size_t row = 0; was_alone() && row < json_array_size(answer); row++)
        truth_at(row)->held = true;
    return 0;
}

int user_releases(long run)
{
    begin(true);
    EACH_RUN (truth)
        truth->held = truth->held && run && truth != &world->runs[run];
    must_succeed(WORDS("stint", "release", id_of(run)));
    return 0;
}

int user_updates(long run)
{
    long gigabytes = 1 + draw(9);

    begin(true);
    EACH_RUN (truth)
        truth->gigabytes = 0;
    /* A requeue keeps the old request, and nobody is left to submit once that job has ended. */
    bool takes_no_job = world->platform.most_jobs < MOST_JOBS ||
                        (world->platform.refuses_nodes && world->scene.workers);
    EACH_RUN (truth)
        truth->may_need_help |=
            takes_no_job && (!run || truth == &world->runs[run] || truth->needs == run);
    must_succeed(
        WORDS("stint", "update", id_of(run), "--mem", xformat("%ldG", gigabytes), "--json"));
    for (size_t row = 0; was_alone() && row < json_array_size(answer); row++)
        if (text_equal(json_get_text(json_array_get(answer, row), "state"), "pending"))
            truth_at(row)->gigabytes = gigabytes;
    return 0;
}

/* By one point, so that each stage gains one run. */
int user_extends(long unused)
{
    begin(true);
    must_succeed(world->scene.is_search
                     ? WORDS("stint", "extend", "1", "--samples", "1")
                     : WORDS("stint", "extend", "1", xformat("seed=%ld", 100 + world->steerings)));
    return 0;
}

int user_collects(long all)
{
    begin(true);
    world->has_lost_files = true;
    if (world->scene.has_two_stages)
        excuse_all("an input may be deleted");
    succeeds(all ? WORDS("stint", "gc", "1") : WORDS("stint", "gc", "1", "--state", "completed"));
    return 0;
}
