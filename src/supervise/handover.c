#include "supervise/handover.h"

#include "base/text.h"
#include "model/script.h"
#include "os/clock.h"
#include "os/publish.h"
#include "slurm/queue.h"
#include "slurm/sbatch.h"
#include "store/records.h"
#include "supervise/allocation.h"
#include "supervise/ending.h"
#include "supervise/needs.h"

enum {
    RETRY_SECONDS = 3,
    TERM_PATIENCE = 15,
    FRESH_JOB_TRIES = 20
};

static json_t *cancelled(void)
{
    return ending_correction(VERDICT_CANCELLED, "cancelled as it was about to continue");
}

/*
 * The user's own list and the nodes that have failed this run; NULL if none has, or too few would
 * be left.
 */
static char *nodes_to_avoid(const struct supervisor *self)
{
    AUTO_JSON *settings = json_copy(self->run.settings);
    AUTO_STRVEC hosts = {0};

    for (size_t i = 0; i < self->attempts.count; i++) {
        AUTO_JSON *facts = attempt_facts(&self->attempts.items[i]);
        json_add_to_strvec(json_object_get(facts, "bad_hosts"), &hosts);
    }
    if (!hosts.count)
        return NULL;
    if (json_get_text(settings, "exclude"))
        strvec_add(&hosts, json_get_text(settings, "exclude"));
    AUTO_FREE char *list = strvec_join(&hosts, ",");
    json_set_text(settings, "exclude", list);
    return sbatch_could_start(settings) ? TAKE(list) : NULL;
}

/* A requeue undoes a scancel that came just before it, and only the job's log still shows that. */
static json_t *confirm_requeue(struct supervisor *self, const char *avoided)
{
    if (avoided)
        slurm_exclude_nodes(self->job_id, avoided);
    if (self->terminated_at == 0)
        allocation_pause(self, TERM_PATIENCE);
    if (slurm_log_cause(self->slurm_log, self->slurm_log_start) != ENDED_CANCELLED &&
        !allocation_is_cancelled(self))
        return NULL;
    slurm_cancel_job(self->job_id);
    return cancelled();
}

static void record_successor(struct supervisor *self, const char *key, const char *value)
{
    AUTO_JSON *event =
        json_pack("{sssssf}", "event", "successor", key, value, "handed_over", clock_now());

    supervisor_record(self, event);
}

/* NULL if no job was made; `err` then says why. */
static char *submit_successor(struct supervisor *self, const struct dispatch *dispatch,
                              struct error *err)
{
    char *job_id = NULL;
    bool may_exist = false;

    for (int tries = 0; !job_id && tries < FRESH_JOB_TRIES; tries++) {
        allocation_pause(self, tries ? RETRY_SECONDS : 0);
        if (may_exist) {
            struct slurm_queue *queue = slurm_queue_read();
            job_id = slurm_queue_find_token(queue, dispatch->token);
            may_exist = slurm_queue_failure(queue);
            slurm_queue_free(queue);
            continue;
        }
        enum dispatch_result result = sbatch_submit(dispatch, &job_id, err);
        if (result == DISPATCH_REFUSED)
            break;
        may_exist = result == DISPATCH_UNCLEAR;
    }
    return job_id;
}

static json_t *start_fresh_job(struct supervisor *self, const char *avoided)
{
    const struct assignment *run = &self->run;
    AUTO_JSON *settings = json_copy(run->settings);
    AUTO_FREE char *token = unique_token(16);
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};
    AUTO_ERROR err = {0};

    json_set_text(settings, "exclude", avoided);
    /*
     * What a script waited for is past, and from 23.02 on Slurm refuses an id that it has purged.
     */
    if (settings_script(settings)) {
        json_object_set_new(settings, "script", json_deep_copy(settings_script(settings)));
        json_object_del(json_object_get(settings, "script"), "dependency");
    }
    assignment_words(run, "internal-supervise", &command);
    strvec_add(&after, self->job_id);
    struct dispatch dispatch = {.settings = settings,
                                .token = token,
                                .command = strvec_words(&command),
                                .log_folder = folder,
                                .count = 1,
                                .after = &after};
    record_successor(self, "next_token", token);
    AUTO_FREE char *job_id = submit_successor(self, &dispatch, &err);
    if (!job_id) {
        AUTO_FREE char *reason = xformat(
            "could not continue: Slurm refused both a requeue and a new job (%s)", err.message);
        return ending_correction(VERDICT_FAILED, reason);
    }
    record_successor(self, "next_job_id", job_id);
    needs_follow_job(self, job_id);
    if (allocation_interruption(self) != ENDED_CANCELLED && !allocation_is_cancelled(self))
        return NULL;
    slurm_cancel_job(job_id);
    return cancelled();
}

json_t *hand_over(struct supervisor *self)
{
    AUTO_FREE char *avoided = nodes_to_avoid(self);

    /* While the controller is away, the job cannot end either. So wait for it, however long. */
    for (;; allocation_pause(self, RETRY_SECONDS)) {
        if (allocation_interruption(self) == ENDED_CANCELLED || allocation_is_cancelled(self)) {
            slurm_cancel_job(self->job_id);
            return cancelled();
        }
        struct job_probe probe = slurm_probe(self->job_id, PROBE_TIMEOUT);
        if (!probe.answered)
            continue;
        if (probe.over && !self->probe.over) {
            allocation_learn(self, probe);
            if (allocation_interruption(self) == ENDED_CANCELLED)
                return cancelled();
        }
        enum requeue_result result =
            probe.requeued ? REQUEUE_DONE : slurm_requeue(self->job_id, NULL);
        if (result == REQUEUE_DONE)
            return confirm_requeue(self, avoided);
        if (result == REQUEUE_UNCLEAR)
            continue;
        /* It is also refused when someone else has just requeued the job. */
        probe = slurm_probe(self->job_id, PROBE_TIMEOUT);
        if (probe.answered)
            return probe.requeued ? confirm_requeue(self, avoided) : start_fresh_job(self, avoided);
    }
}
