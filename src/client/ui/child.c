#include "client/ui/child.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <signal.h>

#include "os/file.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "os/system.h"

enum {
    LONGEST_COMPLAINT = 16 << 10
};

static void close_streams(struct child *child)
{
    for (size_t i = 0; i < COUNT_OF(child->streams); i++)
        if (child->streams[i])
            bufferevent_free(TAKE(child->streams[i]));
}

static void take_bytes(struct bufferevent *stream, void *context)
{
    struct child *child = context;
    struct strbuf *into = stream == child->streams[1] ? &child->out : &child->err;
    size_t count = evbuffer_get_length(bufferevent_get_input(stream));

    count = bufferevent_read(stream, strbuf_reserve(into, count), count);
    strbuf_set_length(into, into->length + count);
    if (child->err.length > LONGEST_COMPLAINT)
        strbuf_drop_front(&child->err, child->err.length - LONGEST_COMPLAINT);
    if (into == &child->out && child->on_output)
        child->on_output(child->context);
}

static void take_end(struct bufferevent *stream, short what, void *context)
{
    struct child *child = context;

    (void)what;
    /* A shared SSH connection may keep standard error open for long after. */
    if (stream != child->streams[1])
        return;
    int status = wait_for_child(child->pid);
    take_bytes(child->streams[2], child);
    fd_read_some(bufferevent_getfd(child->streams[2]), &child->err, LONGEST_COMPLAINT);
    close_streams(child);
    child->pid = 0;
    child->on_exit(child->context, status_to_exit_code(status));
}

int child_start(struct child *child, struct event_base *events, const char *const *words,
                struct error *err)
{
    AUTO_STRVEC argv = {0};
    int fds[3];

    /* An upgrade may have removed the file. */
    strvec_add(&argv, file_exists(own_program()) ? own_program() : own_program_file());
    strvec_add_all(&argv, words);
    pid_t pid = spawn(&(struct spawn){strvec_words(&argv), .new_session = true,
                                      .pipes = {&fds[0], &fds[1], &fds[2]}},
                      err);
    if (pid < 0)
        return -1;
    child->pid = pid;
    strbuf_set_length(&child->out, 0);
    strbuf_set_length(&child->err, 0);
    for (size_t i = 0; i < COUNT_OF(fds); i++) {
        fd_set_nonblocking(fds[i]);
        child->streams[i] = bufferevent_socket_new(events, fds[i], BEV_OPT_CLOSE_ON_FREE);
        bufferevent_setcb(child->streams[i], take_bytes, NULL, take_end, child);
        bufferevent_enable(child->streams[i], i ? EV_READ : EV_WRITE);
    }
    return 0;
}

void child_send(struct child *child, const struct strbuf *bytes)
{
    bufferevent_write(child->streams[0], bytes->data, bytes->length);
}

void child_free(struct child *child)
{
    close_streams(child);
    if (child->pid > 0 && kill(child->pid, SIGTERM) == 0)
        child_ends_within(child->pid, 1, NULL);
    child->pid = 0;
    strbuf_free(&child->out);
    strbuf_free(&child->err);
}
