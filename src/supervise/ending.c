#include "supervise/ending.h"

#include <string.h>

#include "base/text.h"
#include "metrics/metrics.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "store/log_writer.h"

enum {
    LAST_LINES = 12,
    LAST_BYTES = 2500
};

static bool has_culprit(const struct findings *found)
{
    return found->failure.rank >= 0 && !found->failure.stopped;
}

static void describe_exit(struct strbuf *out, const struct supervisor *self,
                          const struct findings *found)
{
    const struct rank_failure *failure = &found->failure;
    const char *limit = json_get_text(self->run.settings, "mem");

    if (found->problem || found->summary) {
        strbuf_add_text(out, found->problem ? found->problem : found->summary);
        return;
    }
    if (failure->rank >= 0 && found->shape.nodes * found->shape.ranks_per_node > 1)
        strbuf_format(out, "rank %ld ", failure->rank);
    if (found->end.out_of_memory && limit && self->on_slurm)
        strbuf_format(out, "was killed for using more than %s", limit);
    else if (found->end.out_of_memory)
        strbuf_add_text(out, "was killed for using too much memory");
    else if (failure->signal)
        strbuf_format(out, "was killed by SIG%s", signal_name(failure->signal));
    else
        strbuf_format(out, "exited %d", found->end.exit_code);
    if (found->end.warned)
        strbuf_add_text(out, " after the warning");
    else if (found->stop_file_appeared && !found->end.exit_code)
        strbuf_add_text(out,
                        " after the stop file appeared; a program that leaves early must exit 75");
}

static void describe_cause(struct strbuf *out, const struct supervisor *self,
                           const struct findings *found)
{
    const struct attempt_end *end = &found->end;
    AUTO_FREE char *hosts = strvec_join(&found->bad_hosts, ",");

    switch (ended_by_of(end)) {
    case ENDED_CANCELLED:
        if (journal_cancels(self->journal, self->run.round, self->run.index))
            strbuf_add_text(out, "cancelled with stint cancel");
        else
            strbuf_add_text(out, self->on_slurm ? "cancelled with scancel"
                                                : "cancelled by a signal from outside");
        break;
    case ENDED_ASKED:
        strbuf_format(out, "asked to continue%s",
                      end->preempted ? " when it was preempted"
                      : end->warned  ? " after the warning"
                                     : "");
        break;
    case ENDED_PREEMPTED:
        strbuf_add_text(out, "was preempted");
        break;
    case ENDED_NODE_FAILURE:
        strbuf_format(out, "lost %s%s", *hosts ? "node " : "a node", hosts);
        break;
    case ENDED_REQUEUED:
        strbuf_add_text(out, "was requeued, by the program or by hand");
        break;
    case ENDED_STALLED:
        strbuf_format(out, "showed no sign of progress for %s",
                      json_get_text(self->run.settings, "stall"));
        break;
    case ENDED_TIME_LIMIT:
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

static void add_failure(json_t *event, const struct supervisor *self, const struct findings *found)
{
    const struct rank_failure *failure = &found->failure;
    enum ended_by cause = ended_by_of(&found->end);
    bool by_rank = has_culprit(found) && !found->problem &&
                   (cause == ENDED_EXIT || cause == ENDED_OUT_OF_MEMORY);

    if (by_rank || found->problem)
        json_object_set_new(event, "last_lines",
                            last_lines(self->run.records, attempts_last(&self->attempts)->number,
                                       by_rank
                                           ? failure->rank
                                           : found->problem_node * found->shape.ranks_per_node));
    if (!by_rank)
        return;
    json_t *object = json_ensure_object(event, "failure");
    json_set_long(object, "rank", failure->rank);
    json_set_text(object, "host", self->hosts.items[failure->node]);
    json_set_long(object, "exit_code", failure->exit_code);
    json_object_set_new(object, "signal",
                        failure->signal ? json_integer(failure->signal) : json_null());
}

json_t *ending_event(const struct supervisor *self, const struct findings *found,
                     enum verdict verdict, bool idle)
{
    json_t *event =
        json_pack("{ssssss}", "event", "end", "ended_by", ended_by_name(ended_by_of(&found->end)),
                  "verdict", verdict_name(verdict));
    AUTO_JSON *metrics = metrics_latest(self->run.records, self->run.settings, &self->attempts);
    AUTO_STRBUF reason = {0};

    describe_cause(&reason, self, found);
    if (found->own_successor)
        strbuf_format(&reason, ", and has resubmitted itself as job %s", found->own_successor);
    else if (verdict == VERDICT_FAILED && (found->end.preempted || found->end.node_failed))
        strbuf_add_text(&reason, ", and the script has --no-requeue");
    if (verdict == VERDICT_OUT_OF_ATTEMPTS)
        strbuf_format(&reason, ", and that was the last of %ld attempts (max_attempts)",
                      found->end.attempts);
    if (verdict == VERDICT_NO_PROGRESS)
        strbuf_format(&reason, ", and %d attempts in a row have left %s unchanged",
                      IDLE_ATTEMPT_LIMIT, json_get_text(self->run.settings, "checkpoint"));
    json_set_text(event, "reason", reason.data);
    json_set_double(event, "ended", clock_now());
    if (found->exit_count || found->problem)
        json_set_long(event, "exit_code", found->end.exit_code);
    if (json_array_size(found->nodes))
        json_object_set(event, "nodes", found->nodes);
    add_failure(event, self, found);
    if (found->end.warned)
        json_set_bool(event, "warned", true);
    if (idle)
        json_set_bool(event, "idle", true);
    if (json_array_size(found->blocked))
        json_object_set(event, "blocked", found->blocked);
    if (found->bad_hosts.count)
        json_object_set_new(event, "bad_hosts", json_words(strvec_words(&found->bad_hosts)));
    if (json_object_size(metrics))
        json_object_set(event, "metrics", metrics);
    return event;
}

json_t *ending_correction(enum verdict verdict, const char *reason)
{
    json_t *event = json_pack("{ssss}", "event", "correction", "verdict", verdict_name(verdict));

    json_set_text(event, "reason", reason);
    if (verdict == VERDICT_CANCELLED)
        json_set_text(event, "ended_by", ended_by_name(ENDED_CANCELLED));
    return event;
}
