#include "node/rank_bindings.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/signals.h"
#include "os/socket.h"
#include "plugins/environment/gpus.h"
#include "protocol/node_call.h"

enum {
    PATIENCE = 300,
    OUT_OF_THE_WAY = 100 /* Of the descriptors that shell scripts use. */
};

struct offer {
    long local_rank;
    struct strvec env;
    struct ranges cpus;
    bool may_be_confined;
};

static const struct field offer_fields[] = {FIELD(offer, local_rank),
                                            FIELD(offer, env),
                                            FIELD(offer, cpus),
                                            FIELD(offer, may_be_confined),
                                            {0}};

/* Several of a cluster's nodes may share one host. */
static char *address_of(const char *name, const char *node)
{
    return xformat("@stint-%s-%s", name, node ?: "");
}

static void finish(struct bindings *bindings, const char *problem)
{
    fd_close(&bindings->listener);
    bindings->give_up_at = INFINITY;
    bindings->done(bindings->context, &bindings->start.start, problem);
}

static void take_offer(struct binding *binding, const struct offer *offer)
{
    env_set_all(&binding->env, &offer->env);
    binding->may_be_confined = offer->may_be_confined;
    CPU_ZERO(&binding->cpus);
    RANGES_FOREACH (&offer->cpus, cpu)
        CPU_SET((size_t)cpu, &binding->cpus);
}

static void admit(void *context)
{
    struct bindings *bindings = context;
    CLEANUP(channel_close)
    struct channel holder = {.in = accept4(bindings->listener, NULL, NULL, SOCK_CLOEXEC),
                             .out = -1};
    AUTO_JSON *said = NULL;
    struct offer offer = {0};
    int fds[MOST_PASSED_FDS];

    if (holder.in < 0 || !socket_peer_is_own_user(holder.in))
        return;
    AUTO_CLOSE pmi = socket_receive_fds(holder.in, fds) ? fds[0] : -1;
    while (holder.in >= 0 && !(said = channel_next(&holder)))
        channel_fill(&holder);
    record_read(offer_fields, &offer, said);
    if (said && offer.local_rank >= 0 && offer.local_rank < bindings->count) {
        struct binding *binding = &bindings->items[offer.local_rank];
        take_offer(binding, &offer);
        if (pmi >= 0 && binding->pmi < 0)
            binding->pmi = fcntl(pmi, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
        *APPEND(bindings->holders, bindings->holder_count) = holder.in;
        holder.in = -1;
    }
    record_release(offer_fields, &offer);
    if ((long)bindings->holder_count == bindings->count * bindings->start.start.binding_steps)
        finish(bindings, NULL);
}

static void on_timeout(void *bindings)
{
    bindings_give_up(bindings, "the scheduler did not start a task for each rank in five minutes");
}

void bindings_open(struct bindings *bindings, struct loop *loop)
{
    bindings->listener = -1;
    bindings->give_up_at = INFINITY;
    loop_read(loop, &bindings->listener, admit, bindings);
    loop_timer(loop, &bindings->give_up_at, on_timeout, bindings);
}

void bindings_await(struct bindings *bindings, const struct message *start, long ranks,
                    const struct strvec *env)
{
    AUTO_FREE char *address =
        address_of(start->start.bindings, env_get(env, bindings->variables->node_name));

    bindings_release(bindings);
    bindings->start = message_decode(start->source);
    bindings->items = xcalloc((size_t)ranks, sizeof *bindings->items);
    for (bindings->count = 0; bindings->count < ranks; bindings->count++)
        bindings->items[bindings->count].pmi = -1;
    bindings->give_up_at = clock_steady() + PATIENCE;
    bindings->listener = socket_listen(address, SOMAXCONN);
    if (bindings->listener < 0) {
        AUTO_FREE char *problem = xformat("cannot make a socket for the ranks' tasks: %m");
        finish(bindings, problem);
    }
}

void bindings_give_up(struct bindings *bindings, const char *problem)
{
    if (bindings->listener >= 0)
        finish(bindings, problem);
}

void bindings_release(struct bindings *bindings)
{
    for (long i = 0; i < bindings->count; i++) {
        strvec_free(&bindings->items[i].env);
        fd_close(&bindings->items[i].pmi);
    }
    while (bindings->holder_count)
        close(bindings->holders[--bindings->holder_count]);
    free(TAKE(bindings->holders));
    free(TAKE(bindings->items));
    bindings->count = 0;
    bindings->give_up_at = INFINITY;
    fd_close(&bindings->listener);
    message_free(&bindings->start);
}

/* Confined rank bindings all claim the node's first GPUs. The ranks then get theirs in order. */
static char *gpus_of_binding(const struct bindings *bindings, long local_rank, const char *of_node)
{
    const char *claimed = env_get(&bindings->items[local_rank].env, bindings->variables->gpu_ids);
    bool is_doubtful = bindings->items[local_rank].may_be_confined && claimed;
    AUTO_STRVEC all = {0};
    AUTO_STRVEC own = {0};

    for (long i = 0; i < bindings->count; i++)
        is_doubtful =
            is_doubtful &&
            text_equal(env_get(&bindings->items[i].env, bindings->variables->gpu_ids), claimed);
    const char *others = is_doubtful ? text_after(of_node ?: "", claimed) : NULL;
    if (!others || *others != ',' || !*claimed)
        return xstrdup(claimed);
    strvec_split(&all, of_node, ',');
    strvec_split(&own, claimed, ',');
    long shares = (long)(all.count / own.count);
    long share = shares < bindings->count ? local_rank * shares / bindings->count : local_rank;
    return strvec_join(
        &(struct strvec){.items = all.items + (size_t)share * own.count, .count = own.count}, ",");
}

void bindings_enter(struct bindings *bindings, long local_rank, struct strvec *env,
                    cpu_set_t *earlier)
{
    struct binding *binding = bindings->items ? &bindings->items[local_rank] : NULL;

    if (!binding)
        return;
    AUTO_FREE char *gpus =
        gpus_of_binding(bindings, local_rank, env_get(env, bindings->variables->gpu_ids));
    gpus_narrow(env, env_get(env, bindings->variables->gpu_ids), gpus);
    env_set_all(env, &binding->env);
    if (gpus)
        env_set(env, bindings->variables->gpu_ids, gpus);
    if (binding->pmi >= 0) {
        fcntl(binding->pmi, F_SETFD, 0);
        env_set_number(env, "PMI_FD", binding->pmi);
    }
    CPU_ZERO(earlier);
    sched_getaffinity(0, sizeof *earlier, earlier);
    /* A worker's slot has only some of the job's. */
    CPU_AND(&binding->cpus, &binding->cpus, earlier);
    sched_setaffinity(0, sizeof binding->cpus, &binding->cpus);
}

void bindings_leave(struct bindings *bindings, long local_rank, const cpu_set_t *earlier)
{
    if (!bindings->items)
        return;
    fd_close(&bindings->items[local_rank].pmi);
    sched_setaffinity(0, sizeof *earlier, earlier);
}

static void make_offer(struct channel *agent, const struct binding_task *task)
{
    struct offer offer = {.local_rank = task->local_rank, .may_be_confined = task->may_be_confined};
    AUTO_CLOSE pmi = (int)env_own_number("PMI_FD", -1);
    cpu_set_t cpus = {0};

    env_inherit(&offer.env);
    env_keep(&offer.env, task->variables);
    /* These are the user's choices, which `env` and `setup` may have changed since. */
    env_remove(&offer.env, WORDS("PMIX_MCA_*"), NULL);
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            ranges_add(&offer.cpus, (long)cpu);
    socket_send_fds(agent->out, &pmi, pmi >= 0);
    channel_send_record(agent, offer_fields, &offer);
    record_release(offer_fields, &offer);
}

int binding_main(const char *name, const struct binding_task *task)
{
    AUTO_CLOSE held = signals_open(node_held_signals);
    double began = clock_steady();
    int fd;

    AUTO_FREE char *address = address_of(name, task->node);
    while ((fd = socket_connect(address)) < 0 && clock_steady() < began + PATIENCE)
        clock_sleep(MIN(0.005 + (clock_steady() - began) / 10, 1));
    if (fd < 0 || !socket_peer_is_own_user(fd))
        return note("a rank's task cannot reach the agent on its node"), 1;
    CLEANUP(channel_close) struct channel agent = {.in = fd, .out = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    make_offer(&agent, task);
    while (agent.in >= 0)
        channel_fill(&agent);
    return 0;
}
