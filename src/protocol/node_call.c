#include "protocol/node_call.h"

#include <signal.h>
#include <string.h>

#include "os/file.h"

enum {
    LONGEST_MESSAGE = 800
};

const int node_held_signals[] = {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, 0};

static const struct field call_fields[] = {
    FIELD(node_call, env),         FIELD(node_call, depth),   FIELD(node_call, on_terminal),
    FIELD(node_call, has_command), FIELD(node_call, command), {0}};

int node_next_layer(struct node_call *call)
{
    return call->layers[call->depth++](call);
}

void node_call_free(struct node_call *call)
{
    channel_close(&call->channel);
    record_release(call_fields, call);
    strvec_free(&call->mounts);
}

static json_t *encode_run(const struct assignment *run)
{
    json_t *object = json_pack("{sOsOsO}", "head", run->plan->head, "settings", run->settings,
                               "params", run->params);

    json_set_text(object, "home", run->store->home);
    json_set_long(object, "submission", run->plan->id);
    json_set_long(object, "index", run->index);
    json_set_long(object, "round", run->round);
    json_set_text(object, "id", run->id);
    json_set_bool(object, "frozen", run->frozen);
    json_set_text(object, "folder", run->folder);
    json_set_text(object, "records", run->records);
    json_set_text(object, "cwd", run->cwd);
    return object;
}

static void decode_run(struct decoded_call *decoded, const json_t *object)
{
    decoded->store.home = xstrdup(json_get_text(object, "home"));
    decoded->plan.id = json_get_long(object, "submission");
    decoded->plan.head = json_incref(json_object_get(object, "head"));
    plan_index(&decoded->plan, NULL);
    decoded->run = (struct assignment){
        .store = &decoded->store,
        .plan = &decoded->plan,
        .index = json_get_long(object, "index"),
        .round = json_get_long(object, "round"),
        .id = xstrdup(json_get_text(object, "id")),
        .settings = json_incref(json_object_get(object, "settings")),
        .params = json_incref(json_object_get(object, "params")),
        .shape = settings_shape(json_object_get(object, "settings")),
        .frozen = json_get_bool(object, "frozen"),
        .folder = xstrdup(json_get_text(object, "folder")),
        .records = xstrdup(json_get_text(object, "records")),
        .cwd = xstrdup(json_get_text(object, "cwd")),
    };
}

json_t *node_call_encode(const struct node_call *call)
{
    json_t *object = message_encode(
        &(struct message){.kind = MESSAGE_BEGIN, .node = call->node, .begin = call->begin});

    json_object_set_new(object, "run", encode_run(call->run));
    json_set_text(object, "unheard", strbuf_text(&call->channel.received));
    return record_write(call_fields, call, object);
}

void node_call_decode(struct decoded_call *decoded, json_t *object)
{
    decode_run(decoded, json_object_get(object, "run"));
    decoded->begin = message_decode(object);
    decoded->call = (struct node_call){.run = &decoded->run,
                                       .node = decoded->begin.node,
                                       .channel = {.in = -1, .out = -1},
                                       .begin = decoded->begin.begin};
    record_read(call_fields, &decoded->call, object);
    strbuf_add_text(&decoded->call.channel.received, json_get_text_or(object, "unheard", ""));
}

void decoded_call_free(struct decoded_call *decoded)
{
    node_call_free(&decoded->call);
    message_free(&decoded->begin);
    assignment_free(&decoded->run);
    plan_free(&decoded->plan);
    store_close(&decoded->store);
}

struct log_writer *node_open_log(const struct node_call *call)
{
    const struct shape *shape = &call->run->shape;

    return log_writer_open(call->run->records, call->begin.attempt, call->node,
                           shape->ranks_per_node, shape->nodes * shape->ranks_per_node == 1);
}

void node_note(const struct node_call *call, const char *text)
{
    struct log_writer *log = node_open_log(call);

    log_note(log, 0, "%s", text);
    log_writer_close(log);
}

static size_t length_of(const struct message *message)
{
    AUTO_JSON *object = message_encode(message);
    AUTO_STRBUF line = {0};

    json_write(&line, object);
    return line.length;
}

void node_tell(struct node_call *call, struct message message)
{
    const char **text =
        message.kind == MESSAGE_UNREADY ? &message.unready.reason : &message.blocked.on;
    AUTO_FREE char *cut = xstrdup(*text);

    message.node = call->node;
    for (*text = cut; cut && length_of(&message) > LONGEST_MESSAGE;)
        cut[strlen(cut) * 3 / 4] = '\0';
    channel_tell(&call->channel, &message);
}

void node_tell_fact(struct node_call *call, const char *key, json_t *value)
{
    node_tell(call, (struct message){.kind = MESSAGE_FACT, .fact = {key, value}});
    json_decref(value);
}

static int give_up(struct node_call *call, int exit_code, const char *reason, bool is_faulty)
{
    if (reason) {
        node_note(call, reason);
        node_tell(call, (struct message){.kind = MESSAGE_UNREADY,
                                         .unready = {exit_code, reason, is_faulty}});
    }
    node_tell(call, (struct message){.kind = MESSAGE_DONE});
    if (reason && call->on_terminal)
        note("%s", reason);
    return call->on_terminal ? exit_code : 0;
}

int node_give_up(struct node_call *call, int exit_code, const char *reason)
{
    return give_up(call, exit_code, reason, false);
}

int node_give_up_as_faulty(struct node_call *call, const char *reason)
{
    return give_up(call, 1, reason, true);
}

bool node_must_stop(struct node_call *call)
{
    CLEANUP(channel_close) struct channel copy = {.in = -1, .out = -1};
    AUTO_MESSAGE message = {0};

    while (call->channel.in >= 0 && fd_await(call->channel.in, 0))
        channel_fill(&call->channel);
    strbuf_add_text(&copy.received, strbuf_text(&call->channel.received));
    while (channel_hear(&copy, &message) && message.kind != MESSAGE_STOP) {
    }
    return call->channel.in < 0 || message.kind == MESSAGE_STOP;
}
