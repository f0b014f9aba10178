/* An agent and its one rank. It does a run's work by letting time pass, and keeps the truth. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/heartbeat.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/signals.h"
#include "platform/slurm/sbatch_stand_in.h"
#include "plugins/metrics/metrics.h"
#include "protocol/channel.h"
#include "store/records.h"
#include "world.h"

struct program {
    struct truth *truth;
    long run;
    long node;
    const struct assignment *assignment;
    const struct truth *promised;
    int supervisor_host;
    struct channel channel;
    struct message unsent[16]; /* While the link is cut. */
    size_t unsent_count;
    double began_at;
    double began_from;
    double exit_at;
    double deadline;
    double finished_at;
    double report_at;
    double measure_at;
    int exit_code;
    bool was_told; /* To save or to stop, so that its exit 0 proves nothing. */
    bool records_exit;
    bool needs_link;
    bool exits_early;
    bool stopping;
    bool terminated;
    bool done;
};

static void check_no_overlap(void)
{
    const struct process *trainer[MOST_RUNS + 1] = {0};

    EACH_PROCESS (process) {
        const struct process *other = trainer[process->training];
        if (!process->training || process->stopped)
            continue;
        if (other &&
            (other->attempt != process->attempt || other->supervisor != process->supervisor))
            fail("overlap: run %ld has attempt %ld on host %d and attempt %ld on host %d",
                 process->training, other->attempt, other->host, process->attempt, process->host);
        trainer[process->training] = process;
    }
}

static void check_workers(void)
{
    bool is_counted[MOST_JOBS + 1] = {0};
    long count = 0;

    EACH_PROCESS (process) {
        if (!process->training || !process->job || is_counted[process->job])
            continue;
        const struct sim_job *job = &world->jobs[process->job - 1];
        is_counted[process->job] = job->phase == SIM_RUNNING && job->start == process->start;
        count += is_counted[process->job];
    }
    if (count > world->scene.workers)
        fail("too many workers: %ld carry runs, not %ld", count, world->scene.workers);
}

void check_programs(void)
{
    check_no_overlap();
    if (world->scene.workers)
        check_workers();
}

static void tell(struct program *self, struct message message)
{
    message.node = self->node;
    self->unsent[self->unsent_count++] = message;
}

static void exit_by(struct program *self, double seconds, int code)
{
    if (!self_process->training || self->exit_at <= world->now + seconds)
        return;
    self->exit_at = world->now + seconds;
    self->exit_code = code;
    self->exits_early = true;
}

static void react(struct program *self, enum manner manner, int number)
{
    self->was_told = true;
    if (manner == DIES_OF_IT)
        exit_by(self, 0, 128 + number);
    else if (manner != IGNORES_IT)
        exit_by(self, (double)draw(3), manner == SAVES_AND_EXITS_75 ? EXIT_CONTINUE : 0);
}

static void check_start(const struct program *self)
{
    const struct truth *promised = self->promised;
    const char *memory = json_get_text_or(self->assignment->settings, "mem", "0");

    if (promised->cancelled)
        fail("after a cancel: run %ld started", self->run);
    if (promised->held)
        fail("held: run %ld started", self->run);
    if (promised->done_at > 0)
        fail("done twice: run %ld started again after it had finished its work", self->run);
    if (promised->has_ended)
        fail("revived: run %ld was shown as %s, and started without a resume", self->run,
             state_names[promised->shown]);
    if (promised->gigabytes && strtol(memory, NULL, 10) != promised->gigabytes)
        fail("not updated: run %ld started with mem %s", self->run, memory);
    if (promised->needs && !world->runs[promised->needs].finished)
        fail("too early: run %ld started before run %ld had finished", self->run, promised->needs);
}

static void take_point(const struct program *self)
{
    struct truth *truth = self->truth;
    char point[sizeof truth->point];
    AUTO_STRBUF text = {0};

    json_write(&text, json_object_get(self->assignment->params, "rate") ?: json_null());
    snprintf(point, sizeof point, "%s", text.data);
    if (*truth->point && !text_equal(point, truth->point) && !world->has_lost_files)
        fail("another point: run %ld had %s, and now has %s", self->run, truth->point, point);
    snprintf(truth->point, sizeof truth->point, "%s", point);
    EACH_RUN (other)
        truth->is_hopeless |= !truth->starts && other->done_at > 0 && other->loss < truth->loss;
    /* No run is stopped at a step where another has ended. */
    EACH_RUN (other)
        truth->is_hopeless &= other->work > 2 * FIRST_RUNG;
}

static void measure(struct program *self)
{
    AUTO_FREE char *path = metrics_path(self->assignment->records);
    AUTO_FREE char *line =
        xformat("{\"step\": %.0f, \"loss\": %g}\n", self->began_from + world->now - self->began_at,
                self->truth->loss);
    /* Past the simulated disk, since an agent goes on while its program waits for that. */
    FILE *file = fopen(path, "a");

    if (file) {
        fputs(line, file);
        fclose(file);
    }
    self->measure_at = world->now + FIRST_RUNG;
}

/* The script's call of sbatch, under `set -e`. */
static void submit_link(struct program *self)
{
    const struct assignment *run = self->assignment;
    AUTO_FREE char *chain =
        xformat("%ld %ld %ld %s", run->plan->id, run->round, run->index, run->store->home);

    self->needs_link = false;
    setenv(CHAIN_VARIABLE, chain, true);
    if (chdir(run->cwd) == 0 && stint(WORDS("sbatch", "--quiet", "job.sbatch")) == 0)
        return;
    if (world->troubled_until > 0)
        excuse_all("the script could not submit itself");
    self->exit_at = world->now;
    self->exit_code = 1;
}

static void start(struct program *self)
{
    struct truth *truth = self->truth;
    double link = (double)world->scene.link_seconds;

    self_process->training = self->run;
    trace("run %ld starts attempt %ld", self->run, self_process->attempt);
    check_start(self);
    if (world->scene.is_search && self->node == 0) {
        take_point(self);
        self->measure_at = world->now + FIRST_RUNG;
    }
    snprintf(truth->records, sizeof truth->records, "%s", self->assignment->records);
    truth->starts += self->node == 0;
    self->began_at = world->now;
    self->began_from = truth->saved;
    self->exit_at = world->now + MAX(truth->work - truth->saved, 1);
    if (link > 0)
        exit_by(self, link, 0);
    self->needs_link = self->exits_early;
    if (self->node == world->scene.nodes - 1 && truth->crashes_left > 0) {
        truth->crashes_left--;
        exit_by(self, (double)draw(10), 1);
    }
    if (self->needs_link && world->scene.links_first)
        submit_link(self);
}

static void finish(struct program *self)
{
    struct truth *truth = self->truth;

    truth->finishers =
        1 + (truth->finishing_attempt == self_process->attempt ? truth->finishers : 0);
    truth->finishing_attempt = self_process->attempt;
    if (truth->finishers < world->scene.nodes)
        return;
    truth->finished = true;
    if (self->records_exit && !self->was_told)
        attempt_record(
            self->assignment->records, &(struct attempt){.number = self_process->attempt},
            &(struct attempt_facts){EVENT_EXIT, .exit_code = {true, 0}}, DISPOSABLE, NULL);
    truth->finished_untold =
        !self->was_told && world->scene.nodes == 1 && self->finished_at < self->deadline;
    /* After the warning was due, exit 0 proves nothing, even if an outage held the warning back. */
    double lead = settings_warning_lead(self->assignment->settings,
                                        (double)(world->scene.limit ?: world->scene.worker_limit));
    if (self->was_told || world->now < world->troubled_until ||
        (world->scene.resumable && world->disk_away_until > world->now &&
         self->finished_at > self->deadline - lead))
        return;
    truth->done_at = world->now;
    if (truth->is_hopeless && truth->work > 10 * FIRST_RUNG && world->troubled_until == 0 &&
        !world->has_lost_files && !world->scene.limit)
        fail("not stopped: run %ld was behind from its start, and ran to its end", self->run);
    if (world->kills_after_work && self->records_exit) {
        trace("KILL for the supervisor of run %ld", self->run);
        world->kills_after_work = false;
        truth->has_only_exit = true;
        kill(self_process->supervisor, SIGKILL);
    }
}

static void end(struct program *self)
{
    struct truth *truth = self->truth;

    if (self->needs_link && !self->exit_code)
        submit_link(self);
    int code = self->exit_code;
    trace("run %ld exits %d%s", self->run, code, self->exits_early ? ", unfinished" : "");
    self_process->training = 0;
    if (self->node == 0 && (!code || code == EXIT_CONTINUE))
        truth->saved = self->began_from + MIN(self->exit_at, world->now) - self->began_at;
    if (!code && !self->was_told)
        self->finished_at = clock_now();
    if (!self->exits_early)
        finish(self);
    struct rank_exit exit = {.rank = self->node,
                             .exit_code = code,
                             .signal = code > 128 ? code - 128 : 0,
                             .stopped = self->stopping && code > 128};
    tell(self, (struct message){MESSAGE_EXIT, .exit = exit});
    self->stopping = true;
}

static void check_health(struct program *self)
{
    struct host *host = &world->hosts[self_process->host];

    if (!host->faulty_checks) {
        tell(self, (struct message){.kind = MESSAGE_READY});
        return;
    }
    host->faulty_checks--;
    tell(self, (struct message){MESSAGE_UNREADY, .unready = {1, "a GPU is missing", true}});
    self->stopping = true;
}

static void obey(struct program *self, const struct message *message)
{
    if (message->kind == MESSAGE_BEGIN) {
        self_process->attempt = message->begin.attempt;
        self->records_exit = message->begin.records_exit;
        self->deadline = (double)message->begin.deadline ?: INFINITY;
        self->report_at = heartbeats_are_sent(self->assignment) ? world->now : INFINITY;
        check_health(self);
    } else if (message->kind == MESSAGE_START) {
        start(self);
    } else if (message->kind == MESSAGE_WARN && self_process->training) {
        if (self->truth->on_warning != IGNORES_IT)
            tell(self, (struct message){.kind = MESSAGE_WARNED});
        react(self, self->truth->on_warning, SIGUSR1);
    } else if (message->kind == MESSAGE_STOP) {
        self->stopping = self->was_told = true;
        if (!self->terminated)
            react(self, self->truth->on_term, SIGTERM);
        exit_by(self, message->stop.grace, 128 + SIGKILL);
    }
}

static int host_of(pid_t pid)
{
    EACH_PROCESS (process)
        if (process->pid == pid)
            return process->host;
    return self_process->host;
}

/* The program sends them here, since it knows which links are cut. */
WRAP(pid_t, heartbeat_start, long node)
{
    return 0;
}

int program_main(struct assignment *run, long node, const struct truth *promised, pid_t supervisor)
{
    struct program self = {.truth = &world->runs[run->index],
                           .run = run->index,
                           .node = node,
                           .assignment = run,
                           .promised = promised,
                           .measure_at = INFINITY,
                           .report_at = INFINITY,
                           .supervisor_host = host_of(supervisor),
                           .channel = {STDIN_FILENO, STDOUT_FILENO, {0}}};
    int signals = signals_open((const int[]){SIGTERM, SIGUSR1, 0});
    struct message message = {0};

    self_process->supervisor = supervisor;
    while (self.channel.in >= 0) {
        bool is_linked = hosts_are_linked(self_process->host, self.supervisor_host);
        if (is_linked && world->now >= self.report_at) {
            tell(&self, (struct message){.kind = MESSAGE_PRESENT});
            self.report_at = world->now + HEARTBEAT_SECONDS;
        }
        for (size_t i = 0; is_linked && i < self.unsent_count; i++)
            channel_tell(&self.channel, &self.unsent[i]);
        self.unsent_count = is_linked ? 0 : self.unsent_count;
        if (self.done && is_linked)
            break;
        struct pollfd entries[] = {{signals, POLLIN, 0},
                                   {is_linked ? self.channel.in : -1, POLLIN, 0}};
        struct timespec wait = clock_span(
            MIN(self_process->training ? MIN(self.exit_at, self.measure_at) - world->now : INFINITY,
                is_linked ? self.report_at - world->now : 2));
        ppoll(entries, COUNT_OF(entries), &wait, NULL);
        int number = signals_next(signals);
        if (number == SIGUSR1 && self_process->training) {
            tell(&self, (struct message){MESSAGE_WARNED, .signal.number = number});
            react(&self, self.truth->on_warning, number);
        } else if (number == SIGTERM && !self.terminated) {
            self.terminated = true;
            tell(&self, (struct message){.kind = MESSAGE_TERMINATED});
            react(&self, self.truth->on_term, SIGTERM);
        }
        if (entries[1].revents && hosts_are_linked(self_process->host, self.supervisor_host))
            channel_fill(&self.channel);
        while (!self.done && channel_hear(&self.channel, &message))
            obey(&self, &message);
        if (self_process->training && world->now >= self.measure_at)
            measure(&self);
        if (self_process->training && world->now >= self.exit_at)
            end(&self);
        if (self.stopping && !self_process->training && !self.done) {
            self.done = true;
            tell(&self, (struct message){MESSAGE_DONE, .done.finished_at = self.finished_at});
        }
    }
    if (self_process->training)
        trace("the program of run %ld has lost its supervisor", self.run);
    if (self_process->survives)
        clock_sleep(self.exit_at - world->now);
    return 0;
}
