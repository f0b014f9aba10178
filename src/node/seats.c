#include "node/seats.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "environment/gpus.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/signals.h"
#include "os/socket.h"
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

static void finish(struct seats *seats, const char *problem)
{
    fd_close(&seats->listener);
    seats->give_up_at = INFINITY;
    seats->done(seats->context, &seats->start.start, problem);
}

static void take_offer(struct seat *seat, const struct offer *offer)
{
    env_set_all(&seat->env, &offer->env);
    seat->may_be_confined = offer->may_be_confined;
    CPU_ZERO(&seat->cpus);
    RANGES_FOREACH (&offer->cpus, cpu)
        CPU_SET((size_t)cpu, &seat->cpus);
}

static void admit(void *context)
{
    struct seats *seats = context;
    CLEANUP(channel_close)
    struct channel holder = {.in = accept4(seats->listener, NULL, NULL, SOCK_CLOEXEC), .out = -1};
    AUTO_JSON *said = NULL;
    struct offer offer = {0};
    int fds[MOST_PASSED_FDS];

    if (holder.in < 0 || !socket_peer_is_own_user(holder.in))
        return;
    AUTO_CLOSE pmi = socket_receive_fds(holder.in, fds) ? fds[0] : -1;
    while (holder.in >= 0 && !(said = channel_next(&holder)))
        channel_fill(&holder);
    record_read(offer_fields, &offer, said);
    if (said && offer.local_rank >= 0 && offer.local_rank < seats->count) {
        struct seat *seat = &seats->items[offer.local_rank];
        take_offer(seat, &offer);
        if (pmi >= 0 && seat->pmi < 0)
            seat->pmi = fcntl(pmi, F_DUPFD_CLOEXEC, OUT_OF_THE_WAY);
        *APPEND(seats->holders, seats->holder_count) = holder.in;
        holder.in = -1;
    }
    record_release(offer_fields, &offer);
    if ((long)seats->holder_count == seats->count * seats->start.start.seat_steps)
        finish(seats, NULL);
}

static void on_timeout(void *seats)
{
    seats_give_up(seats, "the scheduler did not start a task for each rank in five minutes");
}

void seats_open(struct seats *seats, struct loop *loop)
{
    seats->listener = -1;
    seats->give_up_at = INFINITY;
    loop_read(loop, &seats->listener, admit, seats);
    loop_timer(loop, &seats->give_up_at, on_timeout, seats);
}

void seats_await(struct seats *seats, const struct message *start, long ranks,
                 const struct strvec *env)
{
    AUTO_FREE char *address =
        address_of(start->start.seats, env_get(env, seats->variables->node_name));

    seats_release(seats);
    seats->start = message_decode(start->source);
    seats->items = xcalloc((size_t)ranks, sizeof *seats->items);
    for (seats->count = 0; seats->count < ranks; seats->count++)
        seats->items[seats->count].pmi = -1;
    seats->give_up_at = clock_steady() + PATIENCE;
    seats->listener = socket_listen(address, SOMAXCONN);
    if (seats->listener < 0) {
        AUTO_FREE char *problem = xformat("cannot make a socket for the ranks' tasks: %m");
        finish(seats, problem);
    }
}

void seats_give_up(struct seats *seats, const char *problem)
{
    if (seats->listener >= 0)
        finish(seats, problem);
}

void seats_release(struct seats *seats)
{
    for (long i = 0; i < seats->count; i++) {
        strvec_free(&seats->items[i].env);
        fd_close(&seats->items[i].pmi);
    }
    while (seats->holder_count)
        close(seats->holders[--seats->holder_count]);
    free(TAKE(seats->holders));
    free(TAKE(seats->items));
    seats->count = 0;
    seats->give_up_at = INFINITY;
    fd_close(&seats->listener);
    message_free(&seats->start);
}

/* Confined seats all claim the node's first GPUs. The ranks then get theirs in order. */
static char *gpus_of_seat(const struct seats *seats, long local_rank, const char *of_node)
{
    const char *claimed = env_get(&seats->items[local_rank].env, seats->variables->gpu_ids);
    bool is_doubtful = seats->items[local_rank].may_be_confined && claimed;
    AUTO_STRVEC all = {0};
    AUTO_STRVEC own = {0};

    for (long i = 0; i < seats->count; i++)
        is_doubtful = is_doubtful &&
                      text_equal(env_get(&seats->items[i].env, seats->variables->gpu_ids), claimed);
    const char *others = is_doubtful ? text_after(of_node ?: "", claimed) : NULL;
    if (!others || *others != ',' || !*claimed)
        return xstrdup(claimed);
    strvec_split(&all, of_node, ',');
    strvec_split(&own, claimed, ',');
    long shares = (long)(all.count / own.count);
    long share = shares < seats->count ? local_rank * shares / seats->count : local_rank;
    return strvec_join(
        &(struct strvec){.items = all.items + (size_t)share * own.count, .count = own.count}, ",");
}

void seats_enter(struct seats *seats, long local_rank, struct strvec *env, cpu_set_t *earlier)
{
    struct seat *seat = seats->items ? &seats->items[local_rank] : NULL;

    if (!seat)
        return;
    AUTO_FREE char *gpus = gpus_of_seat(seats, local_rank, env_get(env, seats->variables->gpu_ids));
    gpus_narrow(env, env_get(env, seats->variables->gpu_ids), gpus);
    env_set_all(env, &seat->env);
    if (gpus)
        env_set(env, seats->variables->gpu_ids, gpus);
    if (seat->pmi >= 0) {
        fcntl(seat->pmi, F_SETFD, 0);
        env_set_number(env, "PMI_FD", seat->pmi);
    }
    CPU_ZERO(earlier);
    sched_getaffinity(0, sizeof *earlier, earlier);
    /* A worker's slot has only some of the job's. */
    CPU_AND(&seat->cpus, &seat->cpus, earlier);
    sched_setaffinity(0, sizeof seat->cpus, &seat->cpus);
}

void seats_leave(struct seats *seats, long local_rank, const cpu_set_t *earlier)
{
    if (!seats->items)
        return;
    fd_close(&seats->items[local_rank].pmi);
    sched_setaffinity(0, sizeof *earlier, earlier);
}

static void make_offer(struct channel *agent, const struct seat_task *task)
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

int seat_main(const char *name, const struct seat_task *task)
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
