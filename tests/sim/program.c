/* An agent and its one rank. It does a run's work by letting time pass, and keeps the truth. */
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/signals.h"
#include "protocol/channel.h"
#include "world.h"

struct program {
    struct truth *truth;
    long run;
    long node;
    bool after_cancel;
    int supervisor_host;
    struct channel channel;
    struct message unsent[16]; /* While the link is cut. */
    size_t unsent_count;
    double began_at;
    double began_from;
    double exit_at;
    double report_every;
    double report_at;
    int exit_code;
    bool exits_early;
    bool stopping;
    bool terminated;
    bool done;
};

void check_no_overlap(void)
{
    const struct process *trainer[MOST_RUNS + 1] = {0};

    EACH_PROCESS (process) {
        const struct process *other = trainer[process->training];
        if (!process->training || process->stopped)
            continue;
        if (other && other->attempt != process->attempt)
            fail("overlap: run %ld has attempt %ld on host %d and attempt %ld on host %d",
                 process->training, other->attempt, other->host, process->attempt, process->host);
        trainer[process->training] = process;
    }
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
    if (manner == DIES_OF_IT)
        exit_by(self, 0, 128 + number);
    else if (manner != IGNORES_IT)
        exit_by(self, (double)draw(3), manner == SAVES_AND_EXITS_75 ? EXIT_CONTINUE : 0);
}

static void start(struct program *self)
{
    struct truth *truth = self->truth;

    self_process->training = self->run;
    trace("run %ld starts attempt %ld", self->run, self_process->attempt);
    if (self->after_cancel)
        fail("after a cancel: run %ld started", self->run);
    if (truth->needs && !world->runs[truth->needs].finished)
        fail("too early: run %ld started before run %ld had finished", self->run, truth->needs);
    truth->starts += self->node == 0;
    self->began_at = world->now;
    self->began_from = truth->saved;
    self->exit_at = world->now + MAX(truth->work - truth->saved, 1);
    if (self->node == world->nodes - 1 && truth->crashes_left > 0) {
        truth->crashes_left--;
        exit_by(self, (double)draw(10), 1);
    }
}

static void end(struct program *self)
{
    struct truth *truth = self->truth;
    int code = self->exit_code;

    trace("run %ld exits %d%s", self->run, code, self->exits_early ? ", unfinished" : "");
    self_process->training = 0;
    if (self->node == 0 && (!code || code == EXIT_CONTINUE))
        truth->saved = self->began_from + world->now - self->began_at;
    if (!self->exits_early) {
        truth->finishers =
            1 + (truth->finishing_attempt == self_process->attempt ? truth->finishers : 0);
        truth->finishing_attempt = self_process->attempt;
        truth->finished = truth->finished || truth->finishers == world->nodes;
    }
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
        self->report_every = message->begin.report_every;
        self->report_at = self->report_every > 0 ? world->now : INFINITY;
        check_health(self);
    } else if (message->kind == MESSAGE_START) {
        start(self);
    } else if (message->kind == MESSAGE_WARN && self_process->training &&
               self->truth->on_warning != IGNORES_IT) {
        tell(self, (struct message){.kind = MESSAGE_WARNED});
        react(self, self->truth->on_warning, SIGUSR1);
    } else if (message->kind == MESSAGE_STOP) {
        self->stopping = true;
        if (!self->terminated)
            react(self, self->truth->on_term, SIGTERM);
        exit_by(self, message->stop.grace, 128 + SIGKILL);
    }
}

int program_main(struct assignment *run, long node, bool after_cancel)
{
    struct program self = {.truth = &world->runs[run->index],
                           .run = run->index,
                           .node = node,
                           .after_cancel = after_cancel,
                           .report_at = INFINITY,
                           .supervisor_host = self_process->job
                                                  ? world->jobs[self_process->job - 1].hosts[0]
                                                  : self_process->host,
                           .channel = {STDIN_FILENO, STDOUT_FILENO, {0}}};
    int signals = signals_open((const int[]){SIGTERM, SIGUSR1, 0});
    struct message message = {0};

    while (self.channel.in >= 0) {
        bool is_linked = hosts_are_linked(self_process->host, self.supervisor_host);
        if (is_linked && world->now >= self.report_at) {
            tell(&self, (struct message){.kind = MESSAGE_PRESENT});
            self.report_at = world->now + self.report_every;
        }
        for (size_t i = 0; is_linked && i < self.unsent_count; i++)
            channel_tell(&self.channel, &self.unsent[i]);
        self.unsent_count = is_linked ? 0 : self.unsent_count;
        if (self.done && is_linked)
            break;
        struct pollfd entries[] = {{signals, POLLIN, 0},
                                   {is_linked ? self.channel.in : -1, POLLIN, 0}};
        struct timespec wait =
            clock_span(MIN(self_process->training ? self.exit_at - world->now : INFINITY,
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
        if (self_process->training && world->now >= self.exit_at)
            end(&self);
        if (self.stopping && !self_process->training && !self.done) {
            self.done = true;
            tell(&self, (struct message){.kind = MESSAGE_DONE});
        }
    }
    if (self_process->survives)
        clock_sleep(self.exit_at - world->now);
    return 0;
}
