#include "client/remote/serve.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/remote/code.h"
#include "client/remote/forward.h"
#include "client/remote/login.h"
#include "client/remote/mirror.h"
#include "client/view/describe.h"
#include "core/state.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/loop.h"
#include "os/path.h"
#include "os/signals.h"

enum {
    MOST_RUNS_IN_RECEIPT = 200
};

static const double QUIET_SECONDS = 0.3;

struct output {
    struct server *server;
    enum frame_kind kind;
    int fd;
};

struct server {
    struct store store;
    struct request request;
    json_t *source; /* What the request borrows from. */
    struct strbuf received;
    struct strbuf manifests[PART_COUNT];
    int link;
    int terminal; /* Its master, or -1. */
    struct outbox input;
    bool input_has_ended;
    struct output outputs[2];
    int theirs[3];
    int lifeline[2];
    int signals;
    pid_t child;
    int status; /* -1 until the child has ended. */
    double quiet_at;
    double receipt_at;
};

static void server_free(struct server *server)
{
    store_close(&server->store);
    request_free(&server->request);
    json_decref(server->source);
    strbuf_free(&server->received);
    for (size_t i = 0; i < PART_COUNT; i++)
        strbuf_free(&server->manifests[i]);
    strbuf_free(&server->input.bytes);
}

/* With the rows that `ls` can show if the link is never seen again. */
static void send_receipt(const struct store *store, const char *token, long id)
{
    AUTO_SUBMISSION sub = {0};
    AUTO_STRBUF frame = {0};
    AUTO_JSON *runs = json_array();
    AUTO_JSON *row = NULL;

    if (id && store_has(store, id) && submission_load(&sub, store, id, NULL) == 0) {
        struct tally tally = submission_tally(&sub, NULL);
        row = describe_submission(id, sub.plan.head, &tally, &sub.labels);
        for (long i = 0; sub.plan.run_count <= MOST_RUNS_IN_RECEIPT && i < sub.plan.run_count; i++)
            json_array_append_new(runs, describe_run(&sub, &sub.runs[i]));
    }
    frame_add_record(&frame, FRAME_RECEIPT, receipt_fields,
                     &(struct receipt){token, id && store_has(store, id) ? id : 0, row, runs});
    fd_write_all(STDOUT_FILENO, frame.data, frame.length);
}

static void tell_own_receipt(void *context)
{
    struct server *server = context;
    long id = server->request.submits ? receipt_read(&server->store, server->request.token)
                                      : RECEIPT_NONE;

    server->receipt_at = id == RECEIPT_OPEN ? clock_steady() + QUIET_SECONDS : INFINITY;
    if (id > 0)
        send_receipt(&server->store, server->request.token, id);
}

static int receive_request(struct server *server, struct error *err)
{
    struct request *request = &server->request;
    AUTO_STRBUF body = {0};

    if (frame_await(STDIN_FILENO, &server->received, &body) == FRAME_REQUEST)
        server->source = json_read(body.data, body.length);
    record_read(request_fields, request, server->source);
    if (!text_equal(request->version, WIRE_VERSION) || !request->host || !request->token)
        return error_set(err,
                         "the host has stint %s, which does not understand this one; remove "
                         "~/.cache/stint there, and give it a build of the same source",
                         WIRE_VERSION);
    ids_set_host(request->host);
    if (store_open(&server->store, NULL, err) < 0)
        return -1;
    for (const char *const *token = strvec_words(&request->unsettled); *token; token++) {
        long id = receipt_claim(&server->store, *token, RECEIPT_NONE, NULL);
        if (id != RECEIPT_OPEN)
            send_receipt(&server->store, *token, id);
    }
    if (request->code &&
        (code_receive(&server->store, request, &server->received, server->manifests, err) < 0 ||
         (!request->only_to_compare &&
          mirror_update(&server->store, request, server->manifests, err) < 0)))
        return error_wrap(err, "on %s", request->host);
    return 0;
}

static int open_terminal(struct server *server)
{
    const struct request *request = &server->request;
    struct winsize size = {(unsigned short)request->rows, (unsigned short)request->columns, 0, 0};
    struct termios modes;

    server->terminal = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC);
    const char *name =
        server->terminal >= 0 && unlockpt(server->terminal) == 0 ? ptsname(server->terminal) : NULL;
    int theirs = name ? file_open(name, O_RDWR | O_NOCTTY, 0) : -1;
    ioctl(theirs, TIOCSWINSZ, &size);
    /* Unless the user's terminal is raw, it adds the carriage returns itself. */
    if (!(request->terminals & 1) && tcgetattr(theirs, &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(theirs, TCSANOW, &modes);
    }
    return theirs;
}

/* Each stream that is a terminal for the user is one for the command. */
static int open_streams(struct server *server, struct error *err)
{
    AUTO_CLOSE terminal = server->request.terminals ? open_terminal(server) : -1;
    int *ours[] = {&server->input.fd, &server->outputs[0].fd, &server->outputs[1].fd};

    for (int i = 0; i < 3; i++) {
        int ends[2];
        if (terminal >= 0 && (server->request.terminals & 1 << i)) {
            ends[i == 0] = fcntl(server->terminal, F_DUPFD_CLOEXEC, 0);
            ends[i != 0] = fcntl(terminal, F_DUPFD_CLOEXEC, 0);
        } else if (pipe2(ends, O_CLOEXEC) < 0) {
            return error_errno(err, "cannot make a pipe");
        }
        *ours[i] = ends[i == 0];
        server->theirs[i] = ends[i != 0];
        fd_set_nonblocking(*ours[i]);
    }
    if (terminal >= 0 && (server->request.terminals & 6) == 6)
        fd_close(ours[2]);
    return pipe2(server->lifeline, O_CLOEXEC) < 0 ? error_errno(err, "cannot make a pipe") : 0;
}

static void close_ours(struct server *server)
{
    fd_close(&server->terminal);
    fd_close(&server->input.fd);
    fd_close(&server->outputs[0].fd);
    fd_close(&server->outputs[1].fd);
    fd_close(&server->lifeline[1]);
}

static int enter_project(struct server *server, struct error *err)
{
    const struct request *request = &server->request;

    unsetenv("STINT_PROFILE");
    for (const char *const *variable = strvec_words(&request->env); *variable; variable++)
        putenv(xstrdup(*variable));
    if (!request->code)
        return 0;
    AUTO_FREE char *root = mirror_path(&server->store, request);
    AUTO_FREE char *cwd = path_join(root, request->only_to_compare ? "" : request->subfolder ?: "");
    if (request->only_to_compare && !file_exists(root))
        return error_set(err, "%s has nothing from %s to compare with", request->host,
                         request->project);
    if (chdir(cwd) < 0)
        return error_errno(err, "cannot enter %s", cwd);
    setenv("PWD", cwd, 1);
    return request->only_to_compare
               ? 0
               : mirror_check_inputs(&server->store, request, &server->manifests[PART_FILES], err);
}

static int become_command(struct server *server, command_runner *run)
{
    const struct request *request = &server->request;
    struct delivery delivery = {request->host, request->token, request->code, server->lifeline[0]};
    AUTO_ERROR err = {0};
    sigset_t none;

    setsid();
    close_ours(server);
    for (int i = 0; i < 3; i++) {
        dup2(server->theirs[i], i);
        close(server->theirs[i]);
    }
    if (request->terminals & 1)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    close(server->signals);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGINT, SIG_DFL);
    int status = request->port ? forward_enter(&server->store, request->token, request->port, &err)
                 : enter_project(server, &err) < 0 ? -1
                                                   : run(request, &delivery);
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}

static bool pass_output(struct output *output)
{
    struct server *server = output->server;
    AUTO_STRBUF bytes = {0};

    if (output->fd < 0 || !fd_await(output->fd, 0))
        return false;
    if (fd_read_some(output->fd, &bytes, 1 << 16) <= 0) {
        fd_close(&output->fd);
        return false;
    }
    if (frame_send(STDOUT_FILENO, output->kind, bytes.data, bytes.length) < 0)
        server->link = -1;
    server->quiet_at = clock_steady() + QUIET_SECONDS;
    return server->link >= 0;
}

static void on_output(void *context)
{
    pass_output(context);
}

static void on_quiet(void *context)
{
    (void)context;
    frame_send(STDOUT_FILENO, FRAME_QUIET, NULL, 0);
}

static void feed_input(void *context)
{
    struct server *server = context;

    outbox_flush(&server->input);
    if (server->input_has_ended && server->input.waiting < 0)
        fd_close(&server->input.fd);
}

static void obey_frames(struct server *server)
{
    AUTO_STRBUF body = {0};

    for (int kind; (kind = frame_take(&server->received, &body));) {
        if (kind == FRAME_INPUT) {
            strbuf_add(&server->input.bytes, body.data, body.length);
            server->input_has_ended = !body.length;
        } else if (kind == FRAME_INTERRUPT) {
            kill(-server->child, SIGINT);
        } else if (kind == FRAME_RESIZE && body.length == sizeof(struct winsize)) {
            ioctl(server->terminal, TIOCSWINSZ, body.data);
            kill(server->child, SIGWINCH);
        }
    }
    feed_input(server);
}

static void on_frames(void *context)
{
    struct server *server = context;

    if (fd_read_some(server->link, &server->received, 1 << 16) <= 0)
        server->link = -1;
    obey_frames(server);
}

static void on_exit_of(void *context, pid_t pid, int status)
{
    struct server *server = context;

    if (pid == server->child)
        server->status = status_to_exit_code(status);
}

static void relay(struct server *server)
{
    AUTO_LOOP loop = {0};

    for (int i = 0; i < 3; i++)
        close(server->theirs[i]);
    strbuf_add_text(&server->input.bytes, server->request.input ?: "");
    server->input_has_ended = !server->request.interactive;
    frame_send(STDOUT_FILENO, FRAME_STARTED, NULL, 0);
    obey_frames(server);
    loop_read(&loop, &server->link, on_frames, server);
    loop_write(&loop, &server->input.waiting, feed_input, server);
    for (int i = 0; i < 2; i++)
        loop_read(&loop, &server->outputs[i].fd, on_output, &server->outputs[i]);
    loop_timer(&loop, &server->quiet_at, on_quiet, server);
    loop_timer(&loop, &server->receipt_at, tell_own_receipt, server);
    loop_signals(&loop, &server->signals, NULL, on_exit_of, server);
    while (server->link >= 0 && server->status < 0)
        loop_turn(&loop);
    if (server->status < 0 && server->request.interactive)
        kill(-server->child, SIGHUP);
    while (server->link >= 0 &&
           (pass_output(&server->outputs[0]) || pass_output(&server->outputs[1])))
        continue;
}

/* On standard input and output. It returns in the child too. */
static int serve(command_runner *run)
{
    CLEANUP(server_free)
    struct server server = {.link = STDIN_FILENO,
                            .terminal = -1,
                            .input.waiting = -1,
                            .outputs = {{&server, FRAME_OUT, -1}, {&server, FRAME_ERR, -1}},
                            .status = -1,
                            .quiet_at = INFINITY};
    AUTO_ERROR err = {0};

    fd_write_all(STDOUT_FILENO, WIRE_GREETING, strlen(WIRE_GREETING));
    login_adopt_environment();
    server.signals = signals_open((const int[]){SIGCHLD, 0});
    if (receive_request(&server, &err) < 0 || open_streams(&server, &err) < 0 ||
        ((server.child = fork()) < 0 && error_errno(&err, "cannot start the command") < 0)) {
        AUTO_FREE char *line = xformat("stint: %s\n", err.message);
        frame_send(STDOUT_FILENO, FRAME_ERR, line, strlen(line));
        server.status = EXIT_OWN_FAILURE;
    } else if (!server.child) {
        return become_command(&server, run);
    } else {
        relay(&server);
        tell_own_receipt(&server);
        AUTO_FREE char *door = delivery_door(&server.store, server.request.token);
        if (server.request.interactive && !server.request.port)
            unlink(door);
    }
    if (server.status >= 0)
        frame_send(STDOUT_FILENO, FRAME_EXIT, &(unsigned char){(unsigned char)server.status}, 1);
    return 0;
}

int serve_role(const char *const *argv, command_runner *run)
{
    AUTO_ERROR err = {0};
    long port;

    if (text_equal(argv[0], "internal-serve"))
        return serve(run);
    if (text_equal(argv[0], LOGIN_ROLE))
        return login_print_environment();
    if (!text_equal(argv[0], PORT_ROLE) || !argv[1] || !number_parse(argv[1], &port))
        return -1;
    if (forward_connect(port, &err) < 0)
        note("%s", err.message);
    return 0;
}
