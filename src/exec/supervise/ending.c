#include "exec/supervise/ending.h"

#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "core/exception.h"
#include "exec/supervise/deletion.h"
#include "exec/supervise/start_over.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "plugins/metrics/metrics.h"
#include "store/checkpoint.h"
#include "store/log_writer.h"

enum {
    LAST_LINES = 12,
    LAST_BYTES = 2500,
    EXCEPTION_BYTES = 16000 /* Launchers and trackers have much to say after it. */
};

static char *exception_of(const struct supervisor *self, const struct findings *found)
{
    long rank = findings_culprit(found);
    AUTO_FREE char *path =
        log_path(self->run->records, attempts_last(&self->attempts)->number, rank);
    AUTO_FREE char *tail =
        rank < 0 || found->end.out_of_memory ? NULL : file_read_tail(path, EXCEPTION_BYTES);

    return tail ? exception_in(tail) : NULL;
}

static void describe_exit(struct strbuf *out, const struct supervisor *self,
                          const struct findings *found)
{
    const struct rank_failure *failure = &found->failure;
    const char *limit = spec_mem(self->run->settings);

    if (found->problem || found->summary) {
        strbuf_add_text(out, found->problem ? found->problem : found->summary);
        return;
    }
    if (failure->exit.rank >= 0 && found->shape.nodes * found->shape.ranks_per_node > 1)
        strbuf_format(out, "rank %ld ", failure->exit.rank);
    if (found->end.out_of_memory && failure->exit.out_of_memory &&
        found->end.exit_code != 128 + SIGKILL)
        strbuf_format(out, "exited %d after a process ", found->end.exit_code);
    if (found->end.out_of_memory && limit && self->scheduler)
        strbuf_format(out, "was killed for using more than %s", limit);
    else if (found->end.out_of_memory)
        strbuf_add_text(out, "was killed for using too much memory");
    else if (failure->exit.signal)
        strbuf_format(out, "was killed by SIG%s", signal_name(failure->exit.signal));
    else
        strbuf_format(out, "exited %d", found->end.exit_code);
    if (found->end.warned)
        strbuf_add_text(out, " after the warning");
    else if (found->stop_file_appeared && !found->end.exit_code)
        strbuf_add_text(out,
                        " after the stop file appeared; a program that leaves early must exit 75");
    AUTO_FREE char *exception = exception_of(self, found);
    if (exception)
        strbuf_format(out, ": %s", exception);
    if (found->remark)
        strbuf_format(out, "%s %s", found->end.exit_code ? ";" : ", but", found->remark);
}

static void describe_bad_hosts(struct strbuf *out, const struct supervisor *self,
                               const struct findings *found)
{
    AUTO_FREE char *hosts = strvec_join(&found->bad_hosts, ",");

    for (long node = 0; node < found->shape.nodes; node++) {
        if (found->faults[node]) {
            strbuf_format(out, "node %s failed its check: %s",
                          self->allocation->place.hosts.items[node], found->faults[node]);
            return;
        }
    }
    if (*hosts)
        strbuf_format(out, "lost node %s", hosts);
    else
        strbuf_add_text(out, found->loss ?: "lost a node");
}

static void describe_cause(struct strbuf *out, const struct supervisor *self,
                           const struct findings *found)
{
    const struct attempt_end *end = &found->end;

    switch (ended_by_of(end)) {
    case ENDED_CANCELLED:
        if (journal_cancels(self->journal, self->run->round, self->run->index))
            strbuf_add_text(out, "cancelled with stint cancel");
        else if (self->scheduler)
            strbuf_format(out, "cancelled with %s", self->scheduler->cancel_command);
        else
            strbuf_add_text(out, "cancelled by a signal from outside");
        break;
    case ENDED_ASKED:
        strbuf_format(out, "asked to continue%s",
                      end->preempted ? " when it was preempted"
                      : end->warned  ? " after the warning"
                                     : "");
        break;
    case ENDED_SEARCH:
        strbuf_add_text(out, "it fell behind the other runs");
        break;
    case ENDED_PREEMPTED:
        strbuf_add_text(out, "was preempted");
        break;
    case ENDED_NODE_FAILURE:
        describe_bad_hosts(out, self, found);
        break;
    case ENDED_REQUEUED:
        strbuf_add_text(out, end->requeued ? "was requeued, by the program or by hand"
                                           : "was cut off in its worker");
        break;
    case ENDED_STALLED:
        strbuf_format(out, "showed no sign of progress for %s",
                      spec_stall_text(self->run->settings));
        break;
    case ENDED_TIME_LIMIT:
        if (end->displaced && !found->outside_signal)
            strbuf_add_text(out, "was handed on as its worker's time ran out");
        else if (found->outside_signal && !end->time_limit && !found->stop_file_appeared)
            strbuf_format(out, "left after SIG%s came from outside",
                          signal_name(found->outside_signal));
        else
            strbuf_add_text(out, end->time_limit ? "was stopped at the time limit"
                                                 : "left after the warning of the time limit");
        break;
    default:
        describe_exit(out, self, found);
    }
}

static json_t *last_lines(const char *records, long attempt, long rank)
{
    AUTO_FREE char *path = log_path(records, attempt, rank);
    AUTO_FREE char *tail = file_read_tail(path, LAST_BYTES);
    AUTO_STRVEC lines = {0};
    json_t *kept = json_array();

    strvec_split(&lines, tail, '\n');
    for (size_t i = lines.count; i-- > 0 && json_array_size(kept) < LAST_LINES;) {
        char *line = lines.items[i];
        if (text_ends_with(line, "\r"))
            line[strlen(line) - 1] = '\0';
        const char *redrawn = strrchr(line, '\r');
        if (*line && !text_after(line, "stint: "))
            json_array_insert_new(kept, 0, json_text(redrawn ? redrawn + 1 : line));
    }
    return kept;
}

/* Makes `value` last as long as the event. */
static json_t *keep(struct attempt_facts *event, json_t *value)
{
    if (!event->source)
        event->source = json_array();
    json_array_append_new(event->source, value);
    return value;
}

static void add_failure(struct attempt_facts *event, const struct supervisor *self,
                        const struct findings *found)
{
    const struct rank_failure *failure = &found->failure;
    enum ended_by cause = ended_by_of(&found->end);
    bool by_rank = findings_culprit(found) >= 0 && !found->problem &&
                   (cause == ENDED_EXIT || cause == ENDED_OUT_OF_MEMORY);

    if (by_rank || found->problem)
        event->last_lines =
            keep(event, last_lines(self->run->records, attempts_last(&self->attempts)->number,
                                   by_rank ? failure->exit.rank
                                           : found->problem_node * found->shape.ranks_per_node));
    if (!by_rank)
        return;
    json_t *object = event->failure = keep(event, json_object());
    json_set_long(object, "rank", failure->exit.rank);
    json_set_text(object, "host", self->allocation->place.hosts.items[failure->node]);
    json_set_long(object, "exit_code", failure->exit.exit_code);
    json_object_set_new(object, "signal",
                        failure->exit.signal ? json_integer(failure->exit.signal) : json_null());
}

struct attempt_facts ending_event(const struct supervisor *self, const struct findings *found,
                                  enum verdict verdict, bool idle)
{
    struct attempt_facts event = {
        .event = EVENT_END,
        .ended_by = ended_by_of(&found->end),
        .verdict = verdict,
        .ended = clock_now(),
        .exit_code = {found->exit_count || found->problem, found->end.exit_code},
        .warned = found->end.warned,
        .idle = idle,
        .lease_wait = found->lease_wait,
        .training_at =
            found->training_at > 0 || found->began_at == 0 ? found->training_at : clock_now(),
        .saved_at = verdict == VERDICT_COMPLETED
                        ? 0
                        : checkpoint_saved_at(self->run, attempts_last(&self->attempts)->number),
        .lingers = found->lingers,
        .host_faults = found->bad_hosts.count ? found->host_faults : NULL,
        .nodes = json_array_size(found->nodes) ? found->nodes : NULL,
        .blocked = json_array_size(found->blocked) ? found->blocked : NULL};
    struct metric_run measured = metric_run_of(self->run, &self->attempts);
    struct metric_summary metrics = metrics_latest(&measured);
    AUTO_STRBUF reason = {0};

    describe_cause(&reason, self, found);
    if (found->own_successor && (verdict == VERDICT_CONTINUE || !found->end.linked))
        strbuf_format(&reason, ", and has resubmitted itself as job %s%s", found->own_successor,
                      found->end.linked ? "" : ", which runs without stint");
    else if (verdict == VERDICT_FAILED && (found->end.preempted || found->end.node_failed))
        strbuf_add_text(&reason, ", and the script has --no-requeue");
    if (verdict == VERDICT_OUT_OF_ATTEMPTS)
        strbuf_format(&reason, ", and that was the last of %ld attempts (max_attempts)",
                      found->end.attempts);
    if (verdict == VERDICT_NO_PROGRESS && found->end.starts_over)
        start_over_explain(self, &reason);
    else if (verdict == VERDICT_NO_PROGRESS)
        strbuf_format(&reason, ", and %d attempts in a row have left %s unchanged",
                      IDLE_ATTEMPT_LIMIT, spec_checkpoint(self->run->settings) ?: "the checkpoint");
    if (self->folder_deleted)
        strbuf_add_text(&reason, ", and " FOLDER_DELETED);
    event.reason = json_string_value(keep(&event, json_text(reason.data)));
    event.caveat = verdict == VERDICT_COMPLETED &&
                   (found->own_successor || found->remark || self->folder_deleted);
    event.metrics = json_object_size(keep(&event, metrics.values)) ? metrics.values : NULL;
    event.metric_notes = json_array_size(keep(&event, metrics.notes)) ? metrics.notes : NULL;
    event.config = metrics.config ? keep(&event, metrics.config) : NULL;
    event.metric_ranges = metrics.ranges ? keep(&event, metrics.ranges) : NULL;
    strvec_add_all(&event.bad_hosts, strvec_words(&found->bad_hosts));
    strvec_add_all(&event.notices, strvec_words(&found->notices));
    add_failure(&event, self, found);
    return event;
}

struct attempt_facts ending_correction(enum verdict verdict, const char *reason)
{
    struct attempt_facts event = {.event = EVENT_CORRECTION,
                                  .verdict = verdict,
                                  .ended_by = verdict == VERDICT_CANCELLED ? ENDED_CANCELLED
                                                                           : ENDED_NOT_YET};

    event.reason = json_string_value(keep(&event, json_text(reason)));
    return event;
}

struct attempt_facts ending_cancelled(void)
{
    return ending_correction(VERDICT_CANCELLED, "cancelled as it was about to continue");
}
