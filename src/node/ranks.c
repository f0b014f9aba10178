#include "node/ranks.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"

enum {
    USUAL_PIPE = 1 << 16,
    WIDE_PIPE = 1 << 18
};
static const double burst_gap = 0.5;

int ranks_open(struct ranks *ranks, long count, struct log_writer *log, struct error *err)
{
    *ranks = (struct ranks){.items = xcalloc((size_t)count, sizeof *ranks->items),
                            .log = log,
                            .buffer = xrealloc(NULL, WIDE_PIPE)};
    while (ranks->count < count) {
        struct rank *rank = &ranks->items[ranks->count++];
        *rank = (struct rank){.readers = {-1, -1}, .writers = {-1, -1}};
        for (int stream = 0; stream < 2; stream++) {
            int ends[2];
            if (pipe2(ends, O_CLOEXEC) < 0)
                return error_errno(err, "cannot make pipes for %ld ranks", count);
            fd_set_nonblocking(ends[0]);
            rank->readers[stream] = ends[0];
            rank->writers[stream] = ends[1];
        }
    }
    return 0;
}

void ranks_close(struct ranks *ranks)
{
    for (long i = 0; i < ranks->count; i++) {
        for (int stream = 0; stream < 2; stream++) {
            fd_close(&ranks->items[i].readers[stream]);
            fd_close(&ranks->items[i].writers[stream]);
        }
    }
    for (int stream = 0; ranks->has_copies && stream < 2; stream++)
        fd_close(&ranks->copies[stream]);
    if (ranks->log)
        log_writer_close(ranks->log);
    free(ranks->items);
    free(ranks->buffer);
    *ranks = (struct ranks){0};
}

pid_t ranks_spawn(struct ranks *ranks, long local_rank, struct spawn how, struct error *err)
{
    how.out = ranks->items[local_rank].writers[LOG_OUT];
    how.err = ranks->items[local_rank].writers[ranks->shares_pipe ? LOG_OUT : LOG_ERR];
    /* A `kill 0` in the program must not reach the agent, or other runs. */
    how.new_session = true;
    how.dies_with_us = true;
    return spawn(&how, err);
}

long ranks_find(const struct ranks *ranks, pid_t pid)
{
    for (long i = 0; i < ranks->count; i++)
        if (ranks->items[i].pid == pid)
            return i;
    return -1;
}

bool ranks_any_alive(const struct ranks *ranks)
{
    for (long i = 0; i < ranks->count; i++)
        if (ranks->items[i].pid)
            return true;
    return false;
}

void ranks_watch(const struct ranks *ranks, struct pollfd *entries)
{
    for (long i = 0; i < 2 * ranks->count; i++)
        entries[i] = (struct pollfd){.fd = ranks->items[i / 2].readers[i % 2], .events = POLLIN};
}

static ssize_t copy_once(struct ranks *ranks, long local_rank, enum log_stream stream)
{
    struct rank *rank = &ranks->items[local_rank];
    ssize_t got = read(rank->readers[stream], ranks->buffer, WIDE_PIPE);

    if (got <= 0)
        return 0;
    log_write(ranks->log, local_rank, stream, ranks->buffer, (size_t)got);
    if (ranks->has_copies && ranks->copies[stream] >= 0)
        fd_write_all(ranks->copies[stream], ranks->buffer, (size_t)got);
    /* Wide pipes count against a limit for each user, so only a full pipe is widened. */
    if (got == USUAL_PIPE && fcntl(rank->readers[stream], F_GETPIPE_SZ) < WIDE_PIPE)
        fcntl(rank->readers[stream], F_SETPIPE_SZ, WIDE_PIPE);
    if (stream == LOG_ERR) {
        double now = clock_steady();
        rank->complained_at = now > rank->heard_at + burst_gap ? now : rank->complained_at;
        rank->heard_at = now;
    }
    return got;
}

bool ranks_pump(struct ranks *ranks, const struct pollfd *entries)
{
    bool any = false;

    for (long i = 0; i < 2 * ranks->count; i++)
        if (entries[i].revents && copy_once(ranks, i / 2, (enum log_stream)(i % 2)))
            any = true;
    return any;
}

void ranks_drain(struct ranks *ranks, long local_rank)
{
    /* Bounded, since something that the rank left behind may never stop printing. */
    enum {
        MOST_READS = 16
    };

    for (int stream = 0; stream < 2; stream++)
        for (int reads = 0;
             reads < MOST_READS && copy_once(ranks, local_rank, (enum log_stream)stream); reads++) {
        }
}
