#include "exec/supervise/findings.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct findings findings_new(struct shape shape)
{
    return (struct findings){.shape = shape,
                             .failure.exit.rank = -1,
                             .blocked = json_array(),
                             .nodes = json_array(),
                             .host_faults = json_object(),
                             .faults = xcalloc((size_t)shape.nodes, sizeof(char *)),
                             .ready = xcalloc((size_t)shape.nodes, sizeof(bool)),
                             .done = xcalloc((size_t)shape.nodes, sizeof(bool))};
}

void findings_free(struct findings *found)
{
    free(found->problem);
    free(found->master);
    free(found->mpi_program);
    free(found->own_successor);
    free(found->link_token);
    free(found->done);
    free(found->ready);
    free(found->summary);
    free(found->remark);
    json_decref(found->blocked);
    json_decref(found->nodes);
    strvec_free(&found->bad_hosts);
    json_decref(found->host_faults);
    for (long node = 0; node < found->shape.nodes; node++)
        free(found->faults[node]);
    free(found->faults);
    strvec_free(&found->notices);
}

void findings_add_problem(struct findings *found, int exit_code, const char *problem)
{
    if (found->problem || (found->failure.exit.rank >= 0 && !found->failure.exit.stopped))
        return;
    found->problem = xstrdup(problem);
    found->end.exit_code = exit_code;
}

static void take_exit(struct findings *found, struct rank_failure failure, double now)
{
    const struct rank_exit *blamed = &found->failure.exit;
    struct rank_exit exit = failure.exit;

    failure.exit.remark = NULL; /* It is the message's. */
    found->exit_count++;
    found->last_exit_at = now;
    found->end.asked = found->end.asked || exit.exit_code == EXIT_CONTINUE;
    if (exit.exit_code == 0 || exit.exit_code == EXIT_CONTINUE || found->problem) {
        found->end.exit_code = found->end.exit_code ? found->end.exit_code : exit.exit_code;
        return;
    }
    /* The kernel's word beats any guess from timing. */
    bool earlier = exit.out_of_memory != blamed->out_of_memory
                       ? exit.out_of_memory
                       : failure.began < found->failure.began;
    if (blamed->rank < 0 || (!exit.stopped && (blamed->stopped || earlier))) {
        found->failure = failure;
        string_replace(&found->remark, xstrdup(exit.remark));
        found->end.exit_code = exit.exit_code;
        found->end.out_of_memory = exit.out_of_memory && !exit.stopped;
    }
}

static void take_fact(struct findings *found, long node, const char *key, json_t *value)
{
    while (json_array_size(found->nodes) < (size_t)found->shape.nodes)
        json_array_append_new(found->nodes, json_object());
    json_object_set(json_array_get(found->nodes, (size_t)node), key ? key : "", value);
    if (text_equal(key, "leftover") && !found->remark)
        found->remark = xformat("%s was left running, and was ended", json_string_value(value));
    if (text_equal(key, "teardown") && !found->remark)
        found->remark = xstrdup(json_string_value(value));
    if (text_equal(key, "session"))
        found->session = (long)json_integer_value(value);
}

static void take_meeting_place(struct findings *found, long node, const char *host, long port)
{
    if (node == 0 && !found->master) {
        found->master = xstrdup(host);
        found->port = port;
    }
}

void findings_take(struct findings *found, const struct message *message, double now)
{
    long node = message->node;

    if (node < 0 || node >= found->shape.nodes)
        return;
    *(message->kind == MESSAGE_PRESENT ? &found->any_heartbeat : &found->any_word) = true;
    found->end.warned = found->end.warned || message->kind == MESSAGE_WARNED;
    found->outside_terms += message->kind == MESSAGE_TERMINATED;
    if (message->kind == MESSAGE_WARNED && message->signal.number) {
        found->outside_signal = message->signal.number;
    } else if (message->kind == MESSAGE_READY) {
        found->ready_count++;
        found->ready[node] = true;
        if (message->ready.mpi && !found->mpi) {
            found->mpi = message->ready.mpi;
            found->mpi_program = xstrdup(message->ready.program);
        }
        take_meeting_place(found, node, message->ready.host, message->ready.port);
    } else if (message->kind == MESSAGE_MEET) {
        found->meet_count++;
        take_meeting_place(found, node, message->start.master, message->start.port);
    } else if (message->kind == MESSAGE_UNREADY) {
        if (message->unready.node_is_faulty)
            string_replace(&found->faults[node], xstrdup(message->unready.reason));
        found->problem_node = found->problem ? found->problem_node : node;
        findings_add_problem(found, message->unready.exit_code,
                             message->unready.reason ? message->unready.reason : "?");
    } else if (message->kind == MESSAGE_EXIT) {
        take_exit(found,
                  (struct rank_failure){message->exit, node, now - message->exit.trouble_age}, now);
    } else if (message->kind == MESSAGE_BLOCKED) {
        json_array_append_new(found->blocked,
                              json_pack("{sIso}", "rank", (json_int_t)message->blocked.rank, "on",
                                        json_text(message->blocked.on)));
    } else if (message->kind == MESSAGE_FACT) {
        take_fact(found, node, message->fact.key, message->fact.value);
    } else if (message->kind == MESSAGE_DONE && !found->done[node]) {
        found->done[node] = true;
        found->done_count++;
        found->finished_at = message->done.finished_at > 0
                                 ? MAX(found->finished_at, message->done.finished_at)
                                 : INFINITY;
        found->end.asked = found->end.asked || message->done.asked;
    }
}

void findings_begin_step(struct findings *found)
{
    memset(found->ready, 0, (size_t)found->shape.nodes * sizeof(bool));
    found->ready_count = found->exit_count = 0;
    found->failure = (struct rank_failure){.exit.rank = -1};
    string_replace(&found->remark, NULL);
    found->end.exit_code = 0;
    found->end.out_of_memory = false;
}

bool findings_all_ranks_ended(const struct findings *found)
{
    return found->exit_count == found->shape.own_nodes * found->shape.ranks_per_node;
}

bool findings_ranks_are_leaving(const struct findings *found)
{
    return found->end.asked || found->end.warned || found->outside_terms;
}

long findings_culprit(const struct findings *found)
{
    return found->failure.exit.stopped ? -1 : found->failure.exit.rank;
}
