#include "supervise/allocation.h"

#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "model/script.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"
#include "slurm/sbatch.h"
#include "store/journal_file.h"
#include "store/records.h"

enum {
    LOCAL_GRACE = 5,
    TERM_PATIENCE = 5,
    RECORD_PATIENCE = 60,
    USUAL_KILL_WAIT = 30
};

static void open_local(struct supervisor *self, const struct strvec *gpus)
{
    struct assignment *run = &self->run;
    size_t share = gpus ? gpus->count / (size_t)run->shape.own_nodes : 0;
    long port;
    AUTO_FREE char *master = settings_master(run->settings, &port);

    self->job_id = xformat("local-%d", getpid());
    self->host_list = xstrdup(host_name());
    self->gpus = gpus ? json_array() : NULL;
    for (long node = 0; node < run->shape.nodes; node++) {
        long own = node - run->shape.first_node;
        bool here = own >= 0 && own < run->shape.own_nodes;
        /* Every machine must name node 0 alike, since per_host goes by it. */
        strvec_add(&self->hosts, node == 0 && master ? master : here ? host_name() : "elsewhere");
        if (!gpus)
            continue;
        struct strvec part = {.items = here && share ? gpus->items + (size_t)own * share : NULL,
                              .count = here ? share : 0};
        AUTO_FREE char *ids = strvec_join(&part, ",");
        json_array_append_new(self->gpus, json_text(ids));
    }
    /* The queue may have divided the machine's GPUs for a run that named no number. */
    if (gpus && run->shape.gpus_per_node < 0) {
        AUTO_FREE char *count = xformat("%zu", share);
        json_set_text(run->settings, "gpus_per_node", count);
        run->shape = settings_shape(run->settings);
    }
}

static int open_slurm(struct supervisor *self, struct error *err)
{
    const struct entry *round = &self->journal->entries[self->run.round - 1];
    const json_t *facts = NULL;
    AUTO_FREE char *folder = records_folder(self->run.plan, 0);

    for (size_t i = 0; i < round->batch_count && !json_get_text(facts, "cluster"); i++)
        facts = round->batches[i].facts;
    self->job_id = slurm_own_job_id();
    self->host_list = xstrdup(env_own("SLURM_JOB_NODELIST"));
    if (!self->job_id || !self->host_list || !hostlist_expand(&self->hosts, self->host_list) ||
        (long)self->hosts.count < self->run.shape.nodes)
        return error_set(err, "this is not a Slurm job of %ld node%s", self->run.shape.nodes,
                         self->run.shape.nodes > 1 ? "s" : "");
    self->cluster = xstrdup(json_get_text_or(facts, "cluster", env_own("SLURM_CLUSTER_NAME")));
    self->kill_wait = facts ? json_get_double(facts, "kill_wait") : USUAL_KILL_WAIT;
    self->slurm_log = slurm_log_path(folder, self->job_id);
    self->slurm_log_start = file_size(self->slurm_log);
    /* Slurm made it under the user's umask, and what it says decides whether the run continues. */
    chmod(self->slurm_log, 0644);
    return 0;
}

int allocation_open(struct supervisor *self, const struct strvec *gpus, struct error *err)
{
    self->signals = signals_open(
        (const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SLURM_NUDGE_SIGNAL, 0});
    self->on_slurm = settings_on_slurm(self->run.settings);
    if (self->on_slurm)
        return open_slurm(self, err);
    open_local(self, gpus);
    return 0;
}

void allocation_close(struct supervisor *self)
{
    fd_close(&self->signals);
    free(self->job_id);
    free(self->host_list);
    free(self->cluster);
    free(self->slurm_log);
    strvec_free(&self->hosts);
    json_decref(self->gpus);
}

static void set_times(struct supervisor *self, double start, double end)
{
    double lead = settings_warning_lead(self->run.settings, end - start);
    /* A script that is not to be continued has all of its time, as under plain sbatch. */
    bool reserves = self->on_slurm && (!settings_script(self->run.settings) ||
                                       json_get_bool(self->run.settings, "resumable"));
    double reserve = reserves ? slurm_time_reserve(end - start, lead) : 0;

    self->times = (struct timetable){.warn_at = INFINITY,
                                     .deadline = INFINITY,
                                     .left_to_slurm = self->on_slurm && !reserves,
                                     .grace = self->on_slurm ? reserve / 2 : LOCAL_GRACE};
    if (end <= start)
        return;
    self->times.deadline = end - reserve;
    if (lead > 0)
        self->times.warn_at = self->times.deadline - lead;
}

void allocation_start_clock(struct supervisor *self)
{
    double now = clock_now();

    self->clock_started = true;
    /* Under Slurm this stands only while the controller does not answer. */
    set_times(self, now, now + (double)settings_seconds(self->run.settings, "time"));
    if (self->on_slurm)
        allocation_learn(self, slurm_probe(self->job_id, PROBE_TIMEOUT));
}

void allocation_learn(struct supervisor *self, struct job_probe probe)
{
    bool newly_preempted = probe.preempted && !self->probe.preempted;
    double now = clock_now();

    self->probed_at = now;
    if (!probe.answered)
        return;
    probe.preempted = probe.preempted || self->probe.preempted;
    self->probe = probe;
    if (probe.over || (probe.preempted && !newly_preempted))
        return;
    if (!probe.preempted) {
        set_times(self, probe.start, probe.end);
        return;
    }
    /* The job now ends with its grace time, and all of that is for saving. */
    double reserve = slurm_time_reserve(probe.end - now, 0);
    self->times =
        (struct timetable){.warn_at = now, .deadline = probe.end - reserve, .grace = reserve / 2};
}

bool allocation_note_signal(struct supervisor *self, int number)
{
    bool ends_us = number == SIGTERM || number == SIGINT || number == SIGHUP;

    if (ends_us && self->terminated_at == 0)
        self->terminated_at = clock_now();
    return ends_us;
}

void allocation_pause(struct supervisor *self, double seconds)
{
    double until = clock_steady() + seconds;
    int number;

    do
        number = signals_wait(self->signals, until - clock_steady());
    while (!allocation_note_signal(self, number) && (number || clock_steady() < until));
}

bool allocation_is_cancelled(struct supervisor *self)
{
    const struct assignment *run = &self->run;

    journal_refresh(run->store, run->plan->id, self->journal);
    return journal_cancels(self->journal, run->round, run->index);
}

static enum ended_by cause_in_log(const struct supervisor *self)
{
    return slurm_log_cause(self->slurm_log, self->slurm_log_start);
}

enum ended_by allocation_interruption(struct supervisor *self)
{
    allocation_pause(self, 0);
    if (!self->on_slurm)
        return self->terminated_at > 0 ? ENDED_CANCELLED : ENDED_NOT_YET;
    if (cause_in_log(self) == ENDED_NOT_YET)
        allocation_learn(self,
                         slurm_probe(self->job_id, self->terminated_at > 0 ? 3 : PROBE_TIMEOUT));
    /* The controller knows first; the line in the log comes with the TERM. */
    if (self->probe.over && self->terminated_at == 0 && cause_in_log(self) == ENDED_NOT_YET)
        allocation_pause(self, TERM_PATIENCE);

    enum ended_by cause = cause_in_log(self);
    if (cause != ENDED_NOT_YET && (cause != ENDED_REQUEUED || !self->probe.preempted))
        return cause;
    bool ended = self->probe.over || self->terminated_at > 0;
    if (self->probe.preempted)
        return ENDED_PREEMPTED;
    if (self->probe.requeued)
        return ENDED_REQUEUED;
    return self->probe.timed_out ? ENDED_TIME_LIMIT : ended ? ENDED_CANCELLED : ENDED_NOT_YET;
}

void supervisor_record(struct supervisor *self, const json_t *event)
{
    AUTO_ERROR err = {0};

    for (int tries = 0;
         attempt_record(self->run.records, attempts_last(&self->attempts), event, &err) < 0;
         tries++) {
        if (tries == RECORD_PATIENCE || self->terminated_at > 0 ||
            !json_object_get(event, "verdict")) {
            note("run %s: %s", self->run.id, err.message);
            return;
        }
        allocation_pause(self, 1);
    }
}
