#include "os/loop.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/process.h"
#include "os/signals.h"

struct loop_source {
    int *fd;
    short events;
    double *due;
    loop_handler *handler;
    signal_handler *caught;
    exit_handler *reaped;
    void *context;
};

void loop_free(struct loop *loop)
{
    free(loop->sources);
    *loop = (struct loop){0};
}

static void add(struct loop *loop, struct loop_source source)
{
    *APPEND(loop->sources, loop->count) = source;
}

void loop_read(struct loop *loop, int *fd, loop_handler *ready, void *context)
{
    add(loop, (struct loop_source){fd, POLLIN, .handler = ready, .context = context});
}

void loop_write(struct loop *loop, int *fd, loop_handler *ready, void *context)
{
    add(loop, (struct loop_source){fd, POLLOUT, .handler = ready, .context = context});
}

void loop_timer(struct loop *loop, double *due, loop_handler *fire, void *context)
{
    add(loop, (struct loop_source){.due = due, .handler = fire, .context = context});
}

void loop_signals(struct loop *loop, int *fd, signal_handler *caught, exit_handler *reaped,
                  void *context)
{
    add(loop,
        (struct loop_source){fd, POLLIN, .caught = caught, .reaped = reaped, .context = context});
}

static void dispatch(struct loop_source source)
{
    int status;

    if (source.handler || source.due) {
        if (source.due)
            *source.due = INFINITY;
        if (source.handler)
            source.handler(source.context);
        return;
    }
    for (int number; (number = signals_next(*source.fd));)
        if (source.caught && number != SIGCHLD)
            source.caught(source.context, number);
    for (pid_t pid; source.reaped && (pid = process_reap(&status)) > 0;)
        source.reaped(source.context, pid, status);
}

void loop_turn(struct loop *loop)
{
    size_t count = loop->count;
    AUTO_FREE struct pollfd *entries = xcalloc(count, sizeof *entries);
    double now = clock_steady();
    double next = now + 86400;

    for (size_t i = 0; i < count; i++) {
        const struct loop_source *source = &loop->sources[i];
        entries[i] = (struct pollfd){.fd = source->fd ? *source->fd : -1, .events = source->events};
        next = source->due ? MAX(MIN(next, *source->due), now) : next;
    }

    struct timespec wait = clock_span(next - now);
    ppoll(entries, (nfds_t)count, &wait, NULL);

    for (size_t i = 0; i < count; i++) {
        struct loop_source source = loop->sources[i];
        if (source.due ? clock_steady() >= *source.due
                       : entries[i].revents && source.fd && entries[i].fd == *source.fd)
            dispatch(source);
    }
}

static void read_answer(void *context)
{
    struct background_call *background = context;

    if (fd_read_some(background->fd, &background->answer, 4000) > 0)
        return;
    fd_close(&background->fd);
    background->done(background->context);
}

void loop_background_call(struct loop *loop, struct background_call *background)
{
    background->fd = -1;
    loop_read(loop, &background->fd, read_answer, background);
}

void background_call_start(struct background_call *background)
{
    int ends[2];

    strbuf_free(&background->answer);
    if (pipe2(ends, O_CLOEXEC) < 0) {
        background->done(background->context);
        return;
    }
    background->fd = ends[0];
    background->pid = fork();
    if (background->pid == 0) {
        process_end_with_parent();
        dup2(ends[1], STDOUT_FILENO);
        close_other_descriptors();
        background->work(background->context, &background->answer);
        _exit(fd_write_all(STDOUT_FILENO, background->answer.data, background->answer.length) < 0);
    }
    close(ends[1]);
}

void background_call_stop(struct background_call *background)
{
    /* A child that has been reaped has given up its id. */
    if (background->fd >= 0 && background->pid > 0 && waitpid(background->pid, NULL, WNOHANG) == 0)
        kill(background->pid, SIGKILL);
    fd_close(&background->fd);
    strbuf_free(&background->answer);
}
