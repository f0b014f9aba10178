#include "protocol/message.h"

#define FIELDS(...) ((const struct field[]){__VA_ARGS__, {0}})
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it names a member. */
#define IN(part, member) FIELD_AS(#member, message, part.member)

static const char *const kinds[] = {
    "",        "begin", "meet",    "start",  "abort",  "warn",       "signal",  "stop",
    "unbound", "ready", "unready", "active", "warned", "terminated", "blocked", "exit",
    "fact",    "done",  "present", "assign", "idle",   NULL};
static const char *const libraries[] = {"", "mpich", "open_mpi", "any", NULL};
static const char *const steps[] = {"", "preflight", "evict", "trial", "program", NULL};

/* The first key tells our lines from others on the same stream. */
static const struct field envelope[] = {
    {"stint", offsetof(struct message, kind), FIELD_NAME, kinds}, FIELD(message, node), {0}};

static const struct field *const bodies[COUNT_OF(kinds)] = {
    [MESSAGE_BEGIN] = FIELDS(
        IN(begin, attempt), IN(begin, deadline), IN(begin, hosts), IN(begin, first_host),
        IN(begin, job_id), IN(begin, partition), IN(begin, checkpoint), IN(begin, hook_resumes),
        IN(begin, nodes_on_machine), IN(begin, has_survivors), IN(begin, records_exit),
        IN(begin, announce_every), IN(begin, gpus), IN(begin, passes_signals), IN(begin, beside)),
    [MESSAGE_MEET] = FIELDS(IN(start, master), IN(start, port)),
    [MESSAGE_START] = FIELDS({"step", offsetof(struct message, start.step), FIELD_NAME, steps},
                             IN(start, trial), IN(start, note), IN(start, master), IN(start, port),
                             IN(start, bindings), IN(start, binding_steps)),
    [MESSAGE_SIGNAL] = FIELDS(IN(signal, number), IN(signal, warns)),
    [MESSAGE_WARNED] = FIELDS(IN(signal, number)),
    [MESSAGE_STOP] = FIELDS(IN(stop, grace), IN(stop, patience), IN(stop, diagnose)),
    [MESSAGE_READY] = FIELDS(IN(ready, host), IN(ready, port), IN(ready, program),
                             {"mpi", offsetof(struct message, ready.mpi), FIELD_NAME, libraries}),
    [MESSAGE_UNBOUND] = FIELDS(IN(unready, reason)),
    [MESSAGE_UNREADY] =
        FIELDS(IN(unready, exit_code), IN(unready, reason), IN(unready, node_is_faulty)),
    [MESSAGE_BLOCKED] = FIELDS(IN(blocked, rank), IN(blocked, on)),
    [MESSAGE_EXIT] =
        FIELDS(IN(exit, rank), IN(exit, exit_code), IN(exit, signal), IN(exit, stopped),
               IN(exit, out_of_memory), IN(exit, trouble_age), IN(exit, remark)),
    [MESSAGE_FACT] = FIELDS(IN(fact, key), IN(fact, value)),
    [MESSAGE_ASSIGN] = FIELDS(IN(assign, round), IN(assign, index)),
    [MESSAGE_DONE] = FIELDS(IN(done, asked), IN(done, finished_at)),
};

json_t *message_encode(const struct message *message)
{
    json_t *object = record_write(envelope, message, json_object());

    return bodies[message->kind] ? record_write(bodies[message->kind], message, object) : object;
}

struct message message_decode(json_t *object)
{
    struct message message = {.source = json_incref(object)};

    record_read(envelope, &message, object);
    if (bodies[message.kind])
        record_read(bodies[message.kind], &message, object);
    return message;
}

void message_free(struct message *message)
{
    if (bodies[message->kind])
        record_release(bodies[message->kind], message);
    json_decref(message->source);
    *message = (struct message){0};
}
