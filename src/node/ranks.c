#include "node/ranks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"

enum {
    USUAL_PIPE = 1 << 16,
    WIDE_PIPE = 1 << 18,
    FLUSH_SECONDS = 2
};
static const double burst_gap = 0.5;

static void keep_last_words(struct rank *rank, const char *bytes, size_t count)
{
    size_t room = sizeof rank->last_words - 1;
    size_t fresh = MIN(count, room);
    size_t old = strlen(rank->last_words);
    size_t kept = MIN(old, room - fresh);

    memmove(rank->last_words, rank->last_words + old - kept, kept);
    memcpy(rank->last_words + kept, bytes + count - fresh, fresh);
    rank->last_words[kept + fresh] = '\0';
}

static ssize_t copy_once(const struct rank_pipe *pipe)
{
    struct ranks *ranks = pipe->ranks;
    struct rank *rank = &ranks->items[pipe->local_rank];
    ssize_t got = read(pipe->reader, ranks->buffer, WIDE_PIPE);

    if (got <= 0)
        return 0;
    log_write(ranks->log, pipe->local_rank, pipe->stream, ranks->buffer, (size_t)got);
    if (ranks->copies[pipe->stream] >= 0)
        fd_write_all(ranks->copies[pipe->stream], ranks->buffer, (size_t)got);
    /* Wide pipes count against a limit for each user, so only a full pipe is widened. */
    if (got == USUAL_PIPE && fcntl(pipe->reader, F_GETPIPE_SZ) < WIDE_PIPE)
        fcntl(pipe->reader, F_SETPIPE_SZ, WIDE_PIPE);
    if (pipe->stream == LOG_ERR) {
        double now = clock_steady();
        rank->complained_at = now > rank->heard_at + burst_gap ? now : rank->complained_at;
        rank->heard_at = now;
        keep_last_words(rank, ranks->buffer, (size_t)got);
    }
    return got;
}

static void on_output(void *context)
{
    const struct rank_pipe *pipe = context;
    struct ranks *ranks = pipe->ranks;
    double every = ranks->call->begin.announce_every;

    if (!copy_once(pipe))
        return;
    double now = clock_steady();
    ranks->flush_at = MIN(ranks->flush_at, now + FLUSH_SECONDS);
    if (every > 0 && now >= ranks->announce_at) {
        node_tell(ranks->call, (struct message){.kind = MESSAGE_ACTIVE});
        ranks->announce_at = now + every;
    }
}

static void flush_log(void *log)
{
    log_writer_flush(log);
}

int ranks_open(struct ranks *ranks, struct node_call *call, struct loop *loop, struct error *err)
{
    long count = call->run->shape.ranks_per_node;
    int status = 0;

    *ranks = (struct ranks){.call = call,
                            .items = xcalloc((size_t)count, sizeof *ranks->items),
                            .count = count,
                            .log = node_open_log(call),
                            .buffer = xrealloc(NULL, WIDE_PIPE),
                            .flush_at = INFINITY,
                            .copies = {-1, -1}};
    for (long i = 0; i < 2 * count; i++) {
        struct rank_pipe *pipe = &ranks->items[i / 2].pipes[i % 2];
        int ends[2] = {-1, -1};
        ranks->items[i / 2].lifeline = -1;
        if (status == 0 && pipe2(ends, O_CLOEXEC) < 0)
            status = error_errno(err, "cannot make pipes for %ld ranks", count);
        fd_set_nonblocking(ends[0]);
        *pipe = (struct rank_pipe){ranks, i / 2, (enum log_stream)(i % 2), ends[0], ends[1]};
        loop_read(loop, &pipe->reader, on_output, pipe);
    }
    loop_timer(loop, &ranks->flush_at, flush_log, ranks->log);
    return status;
}

void ranks_close(struct ranks *ranks)
{
    for (long i = 0; i < ranks->count; i++) {
        ranks_drain(ranks, i);
        fd_close(&ranks->items[i].lifeline);
        for (int stream = 0; stream < 2; stream++) {
            fd_close(&ranks->items[i].pipes[stream].reader);
            fd_close(&ranks->items[i].pipes[stream].writer);
        }
    }
    fd_close(&ranks->copies[LOG_OUT]);
    fd_close(&ranks->copies[LOG_ERR]);
    log_writer_close(ranks->log);
    free(ranks->items);
    free(ranks->buffer);
}

struct spawn ranks_process(const struct ranks *ranks, long local_rank)
{
    const struct rank_pipe *pipes = ranks->items[local_rank].pipes;

    /* A `kill 0` in the program must not reach the agent, or other runs. */
    return (struct spawn){.out = pipes[LOG_OUT].writer,
                          .err = pipes[ranks->shares_pipe ? LOG_OUT : LOG_ERR].writer,
                          .new_session = true,
                          .dies_with_us = true,
                          .lifeline = &ranks->items[local_rank].lifeline};
}

bool ranks_any_alive(const struct ranks *ranks)
{
    for (long i = 0; i < ranks->count; i++)
        if (ranks->items[i].pid)
            return true;
    return false;
}

void ranks_drain(struct ranks *ranks, long local_rank)
{
    /* Bounded, since something that the rank left behind may never stop printing. */
    enum {
        MOST_READS = 16
    };

    for (int stream = 0; stream < 2; stream++)
        for (int reads = 0;
             reads < MOST_READS && copy_once(&ranks->items[local_rank].pipes[stream]); reads++) {
        }
}
