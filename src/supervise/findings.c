#include "supervise/findings.h"

#include <stdlib.h>
#include <string.h>

#include "protocol/channel.h"

struct findings findings_new(struct shape shape)
{
    return (struct findings){.shape = shape,
                             .failure.rank = -1,
                             .blocked = json_array(),
                             .nodes = json_array(),
                             .ready = xcalloc((size_t)shape.nodes, sizeof(bool)),
                             .done = xcalloc((size_t)shape.nodes, sizeof(bool))};
}

void findings_free(struct findings *found)
{
    free(found->problem);
    free(found->master);
    free(found->own_successor);
    free(found->done);
    free(found->ready);
    free(found->summary);
    json_decref(found->blocked);
    json_decref(found->nodes);
    strvec_free(&found->bad_hosts);
}

void findings_add_problem(struct findings *found, int exit_code, const char *problem)
{
    if (found->problem || (found->failure.rank >= 0 && !found->failure.stopped))
        return;
    found->problem = xstrdup(problem);
    found->end.exit_code = exit_code;
}

static void take_exit(struct findings *found, const json_t *message, double now)
{
    struct rank_failure *blamed = &found->failure;
    struct rank_failure exit = {
        .rank = json_get_long(message, "rank"),
        .node = json_get_long(message, "node"),
        .exit_code = (int)json_get_long(message, "exit_code"),
        .signal = (int)json_get_long(message, "signal"),
        .stopped = json_get_bool(message, "stopped"),
        .out_of_memory = json_get_bool(message, "out_of_memory"),
        .began = now - json_get_double(message, "trouble_age"),
    };

    found->exit_count++;
    found->last_exit_at = now;
    found->end.asked = found->end.asked || exit.exit_code == EXIT_CONTINUE;
    if (exit.exit_code == 0 || exit.exit_code == EXIT_CONTINUE || found->problem) {
        found->end.exit_code = found->end.exit_code ? found->end.exit_code : exit.exit_code;
        return;
    }
    /* The kernel's word beats any guess from timing. */
    bool earlier = exit.out_of_memory != blamed->out_of_memory ? exit.out_of_memory
                                                               : exit.began < blamed->began;
    if (blamed->rank < 0 || (!exit.stopped && (blamed->stopped || earlier))) {
        *blamed = exit;
        found->end.exit_code = exit.exit_code;
        found->end.out_of_memory = exit.out_of_memory && !exit.stopped;
    }
}

void findings_take(struct findings *found, const json_t *message, double now)
{
    long node = json_get_long(message, "node");

    if (node < 0 || node >= found->shape.nodes)
        return;
    found->any_word = true;
    if (message_is(message, "ready")) {
        found->ready_count++;
        found->ready[node] = true;
        if (node == 0 && !found->master) {
            string_replace(&found->master, xstrdup(json_get_text(message, "host")));
            found->port = json_get_long(message, "port");
        }
    } else if (message_is(message, "unready")) {
        found->problem_node = found->problem ? found->problem_node : node;
        findings_add_problem(found, (int)json_get_long(message, "exit_code"),
                             json_get_text_or(message, "reason", "?"));
    } else if (message_is(message, "exit")) {
        take_exit(found, message, now);
    } else if (message_is(message, "warned")) {
        found->end.warned = true;
    } else if (message_is(message, "terminated")) {
        found->outside_term = true;
    } else if (message_is(message, "blocked")) {
        json_t *entry = json_pack("{sI}", "rank", (json_int_t)json_get_long(message, "rank"));
        json_set_text(entry, "on", json_get_text(message, "on"));
        json_array_append_new(found->blocked, entry);
    } else if (message_is(message, "fact")) {
        while (json_array_size(found->nodes) < (size_t)found->shape.nodes)
            json_array_append_new(found->nodes, json_object());
        json_object_set(json_array_get(found->nodes, (size_t)node),
                        json_get_text_or(message, "key", ""), json_object_get(message, "value"));
    } else if (message_is(message, "done") && !found->done[node]) {
        found->done[node] = true;
        found->done_count++;
        found->end.asked = found->end.asked || json_get_bool(message, "asked");
    }
}

void findings_begin_step(struct findings *found)
{
    memset(found->ready, 0, (size_t)found->shape.nodes * sizeof(bool));
    found->ready_count = found->exit_count = 0;
    found->failure = (struct rank_failure){.rank = -1};
    found->end.exit_code = 0;
    found->end.out_of_memory = false;
}

bool findings_all_ranks_ended(const struct findings *found)
{
    return found->exit_count == found->shape.own_nodes * found->shape.ranks_per_node;
}

bool findings_ranks_are_leaving(const struct findings *found)
{
    return found->end.asked || found->end.warned || found->outside_term;
}
