#include "protocol/node_call.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "container/layer.h"
#include "data/layer.h"
#include "environment/variables.h"
#include "model/pipeline.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/signals.h"
#include "store/records.h"

struct log_writer *node_open_log(const struct node_call *call)
{
    const struct shape *shape = &call->run->shape;

    return log_writer_open(call->run->records, json_get_long(call->begin, "attempt"), call->node,
                           shape->ranks_per_node, shape->nodes * shape->ranks_per_node == 1);
}

void node_tell(struct node_call *call, json_t *message)
{
    json_set_long(message, "node", call->node);
    channel_send(&call->channel, message);
    json_decref(message);
}

void node_tell_fact(struct node_call *call, const char *key, json_t *value)
{
    json_t *message = message_new("fact");

    json_set_text(message, "key", key);
    json_object_set_new(message, "value", value);
    node_tell(call, message);
}

void node_give_up(struct node_call *call, int exit_code, const char *reason)
{
    if (reason) {
        struct log_writer *log = node_open_log(call);
        log_note(log, 0, "%s", reason);
        log_writer_close(log);
        node_tell(call, message_unready(exit_code, reason));
    }
    node_tell(call, message_new("done"));
}

bool node_must_stop(struct node_call *call)
{
    struct channel *channel = &call->channel;

    while (channel->in >= 0 &&
           poll(&(struct pollfd){.fd = channel->in, .events = POLLIN}, 1, 0) > 0)
        channel_fill(channel);
    return channel->in < 0 || strstr(strbuf_text(&channel->received), "{\"stint\":\"stop\"");
}

static void write_header(const struct node_call *call)
{
    const struct assignment *run = call->run;
    const char *visible = env_get(&call->env, "CUDA_VISIBLE_DEVICES");
    const char *gpus = visible && *visible ? visible : visible ? "none" : "not assigned";
    long attempt = json_get_long(call->begin, "attempt");
    AUTO_FREE char *now = clock_format(clock_now());
    AUTO_FREE char *code = plan_describe_code(run->plan);
    AUTO_FREE char *node = run->shape.nodes > 1 ? xformat(" | node %ld", call->node) : xstrdup("");
    AUTO_FREE char *header = xformat(
        "run %s attempt %ld | %s | hosts %s%s | GPUs %s | job %s | partition %s | code %s", run->id,
        attempt, now, json_get_text(call->begin, "hosts"), node, gpus,
        json_get_text(call->begin, "job_id"), json_get_text(call->begin, "partition"), code);

    log_write_header(run->records, attempt, call->node * run->shape.ranks_per_node, header);
}

void node_call_begin(struct node_call *call, json_t *begin)
{
    struct assignment *run = call->run;

    call->begin = json_incref(begin);
    plan_apply_host(run->plan, run->index, json_get_text_or(begin, "first_host", ""), run->settings,
                    run->params);
    env_inherit(&call->env);
    AUTO_RANGES needed = pipeline_ancestors(run->plan, run->index);
    RANGES_FOREACH (&needed, index) {
        AUTO_FREE char *folder =
            plan_reused(run->plan, index) ? run_folder(run->plan, index) : runs_root(run->plan);
        strvec_add_unique(&call->mounts, folder);
    }
    variables_for_node(&call->env, run, begin, call->node);
}

void node_call_free(struct node_call *call)
{
    channel_close(&call->channel);
    json_decref(call->begin);
    strvec_free(&call->env);
    strvec_free(&call->mounts);
}

int node_main(struct assignment *run, long node, int in, int out)
{
    CLEANUP(node_call_free)
    struct node_call call = {.run = run, .node = node, .channel = {.in = in, .out = out}};
    /* Slurm signals every process of a step. No layer may die of that before it has cleaned up. */
    AUTO_CLOSE held =
        signals_open((const int[]){SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0});
    AUTO_JSON *begin = NULL;

    while (call.channel.in >= 0 && !(begin = channel_next(&call.channel)))
        channel_fill(&call.channel);
    if (!message_is(begin, "begin"))
        return 1;
    node_call_begin(&call, begin);
    write_header(&call);
    return data_layer(&call, container_layer);
}
