#include "client/remote/call.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"
#include "client/remote/code.h"
#include "client/remote/hosts.h"
#include "client/remote/listener.h"
#include "client/remote/repeats.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/loop.h"
#include "os/publish.h"
#include "os/signals.h"

enum {
    BRIEF_TRIES = 3,
    LONGEST_PAUSE = 30,
    INTERRUPTS_PASSED_ON = 2
};

static const char leave_screen[] = "\033[?1049l";

enum outcome {
    GOING,
    EXITED,
    FAILED,
    LACKS_STINT,
    CUT_OFF
};

/* One call, over all its connections. */
struct exchange {
    struct remote_call *call;
    struct error *err;
    enum outcome outcome;
    int status;
    struct outbox outbox;
    struct repeats repeats[2];
    struct listener listener;
    struct termios modes;
    bool is_raw;
    int input;
    int signals;
    int interrupts;
    double show_complaints_at;
    double give_up_at;
    bool greeted;
    bool started;
    bool ever_greeted;
    long id; /* Of the submission, once it is known. */
};

struct remote_call remote_call_new(const struct store *store, const char *host,
                                   const char *const *argv)
{
    struct remote_call call = {store, .link.host = host,
                               .request = {.version = WIRE_VERSION, .host = host}};

    strvec_add_all(&call.request.argv, argv);
    return call;
}

void remote_call_free(struct remote_call *call)
{
    link_free(&call->link);
    request_free(&call->request);
}

static void fail(struct exchange *exchange)
{
    exchange->outcome = FAILED;
}

static void finish_with(struct exchange *exchange, int status)
{
    exchange->outcome = EXITED;
    exchange->status = status;
}

static void send_frame(struct exchange *exchange, enum frame_kind kind, const void *data,
                       size_t length)
{
    frame_add(&exchange->outbox.bytes, kind, data, length);
    outbox_flush(&exchange->outbox);
}

/* Sends the frames whose making gave `result`. */
static void send_code(struct exchange *exchange, int result)
{
    if (result < 0)
        fail(exchange);
    else
        outbox_flush(&exchange->outbox);
}

static void send_request(struct exchange *exchange)
{
    struct remote_call *call = exchange->call;

    if (call->submits_from &&
        hosts_begin(call->store, &call->request, call->submits_from, exchange->err) < 0) {
        fail(exchange);
        return;
    }
    frame_add_record(&exchange->outbox.bytes, FRAME_REQUEST, request_fields, &call->request);
    send_code(exchange,
              code_offer(call->store, &call->request, &exchange->outbox.bytes, exchange->err));
}

static void print(struct exchange *exchange, int fd, const struct strbuf *bytes)
{
    if (fd_write_all(fd, bytes->data, bytes->length) == 0 || fd != STDOUT_FILENO)
        return;
    if (errno != EPIPE && errno != ECONNRESET) {
        error_errno(exchange->err, "cannot write the output");
        fail(exchange);
    } else if (exchange->call->ends_with_reader) {
        finish_with(exchange, exchange->call->submits_from != NULL);
    }
}

/* `bytes` is NULL when the output has paused. */
static void take_output(struct exchange *exchange, int fd, const struct strbuf *bytes)
{
    const struct remote_call *call = exchange->call;
    AUTO_STRBUF fresh = {0};

    if (bytes && call->take && fd == STDOUT_FILENO) {
        if (!call->take(bytes, call->context))
            fail(exchange);
    } else if (bytes && (call->persistence == PERSIST_NOT || call->redraws)) {
        print(exchange, fd, bytes);
    } else {
        if (bytes)
            repeats_filter(&exchange->repeats[fd - 1], bytes, &fresh);
        else
            repeats_flush(&exchange->repeats[fd - 1], &fresh);
        print(exchange, fd, &fresh);
    }
}

static void take_receipt(struct exchange *exchange, const struct strbuf *body)
{
    const struct remote_call *call = exchange->call;
    AUTO_JSON *object = json_read(body->data, body->length);
    struct receipt receipt = {.token = ""};

    record_read(receipt_fields, &receipt, object);
    hosts_take_receipt(call->store, &call->request, &receipt);
    if (!text_equal(receipt.token, call->request.token))
        return;
    exchange->id = receipt.id;
    /* Whoever watches a run has its id, and later means a new one by the same words. */
    if (call->persistence == PERSIST_FOR_EVER)
        hosts_end(call->store, call->link.host, receipt.token);
}

static void begin(struct exchange *exchange)
{
    const struct remote_call *call = exchange->call;

    if (call->request.code && !call->request.only_to_compare)
        hosts_note_sent(call->store, &call->request);
    exchange->started = true;
    exchange->input = call->request.interactive ? STDIN_FILENO : -1;
    if ((call->request.terminals & 1) && tcgetattr(STDIN_FILENO, &exchange->modes) == 0) {
        struct termios raw = exchange->modes;
        cfmakeraw(&raw);
        exchange->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
    }
}

static void obey(struct exchange *exchange, int kind, const struct strbuf *body)
{
    const struct remote_call *call = exchange->call;

    if (kind == FRAME_OUT || kind == FRAME_ERR)
        take_output(exchange, kind == FRAME_OUT ? STDOUT_FILENO : STDERR_FILENO, body);
    if (kind == FRAME_QUIET || kind == FRAME_EXIT)
        for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
            take_output(exchange, fd, NULL);
    if (kind == FRAME_STARTED)
        begin(exchange);
    if (kind == FRAME_RECEIPT)
        take_receipt(exchange, body);
    if (kind == FRAME_WANT_MANIFEST)
        send_code(exchange, code_offer_again(call->store, &call->request, body,
                                             &exchange->outbox.bytes, exchange->err));
    if (kind == FRAME_WANT_OBJECTS)
        send_code(exchange, code_supply(call->store, body, &exchange->outbox.bytes, exchange->err));
    if (kind == FRAME_EXIT && exchange->outcome == GOING) {
        finish_with(exchange, (unsigned char)*body->data);
        if (call->submits_from && exchange->started)
            hosts_end(call->store, call->link.host, call->request.token);
    }
}

static void find_greeting(struct exchange *exchange)
{
    struct strbuf *received = &exchange->call->link.received;
    const char *greeting =
        memmem(strbuf_text(received), received->length, WIRE_GREETING, strlen(WIRE_GREETING));

    if (!greeting)
        return;
    strbuf_drop_front(received, (size_t)(greeting - received->data) + strlen(WIRE_GREETING));
    strbuf_set_length(&exchange->call->link.complained, 0);
    exchange->greeted = exchange->ever_greeted = true;
    exchange->give_up_at = INFINITY;
    if (exchange->call->submits_from)
        send_request(exchange);
}

static void on_bytes(void *context)
{
    struct exchange *exchange = context;
    struct link *link = &exchange->call->link;
    AUTO_STRBUF body = {0};

    if (fd_read_some(link->from, &link->received, 1 << 16) <= 0)
        exchange->outcome = !exchange->greeted && strstr(strbuf_text(&link->received), WIRE_ABSENT)
                                ? LACKS_STINT
                                : CUT_OFF;
    if (!exchange->greeted)
        find_greeting(exchange);
    for (int kind; exchange->greeted && exchange->outcome == GOING &&
                   (kind = frame_take(&link->received, &body));)
        obey(exchange, kind, &body);
}

static void on_complaint(void *context)
{
    struct exchange *exchange = context;
    struct link *link = &exchange->call->link;

    if (fd_read_some(link->complaints, &link->complained, 4096) <= 0)
        fd_close(&link->complaints);
    exchange->show_complaints_at = clock_steady() + 1;
}

/* A login that has said something and then waits may be asking for a second factor. */
static void show_complaints(void *context)
{
    struct exchange *exchange = context;
    struct link *link = &exchange->call->link;

    if (exchange->greeted || link->unattended || !isatty(STDERR_FILENO))
        return;
    fputs(strbuf_text(&link->complained), stderr);
    strbuf_set_length(&link->complained, 0);
}

static void give_up(void *context)
{
    struct exchange *exchange = context;

    exchange->call->was_silent = true;
    exchange->outcome = CUT_OFF;
    fd_close(&exchange->call->link.complaints);
    strbuf_add_text(&exchange->call->link.complained, "\nit gave no answer");
}

static void on_input(void *context)
{
    struct exchange *exchange = context;
    AUTO_STRBUF bytes = {0};

    if (fd_read_some(exchange->input, &bytes, 1 << 16) <= 0)
        exchange->input = -1;
    send_frame(exchange, FRAME_INPUT, bytes.data, bytes.length);
}

static void on_signal(void *context, int number)
{
    struct exchange *exchange = context;
    const struct remote_call *call = exchange->call;
    struct winsize size;

    if (number == SIGWINCH) {
        if (exchange->started && ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
            send_frame(exchange, FRAME_RESIZE, &size, sizeof size);
    } else if (number == SIGINT && exchange->started && call->takes_interrupts &&
               exchange->interrupts++ < INTERRUPTS_PASSED_ON) {
        send_frame(exchange, FRAME_INTERRUPT, NULL, 0);
    } else {
        finish_with(exchange, 128 + number);
    }
}

/* In a child, with the connection as standard input and output. */
static void carry_connection(long port, void *context)
{
    const struct remote_call *session = context;
    AUTO_REMOTE_CALL call = remote_call_new(session->store, session->link.host, WORDS("attach"));
    AUTO_ERROR err = {0};

    strvec_add_all(&call.link.options, strvec_words(&session->link.options));
    call.request.token = session->request.token;
    call.request.interactive = true;
    call.request.port = port;
    call.ends_with_reader = call.takes_interrupts = true;
    if (remote_call_run(&call, &err) < 0)
        note("%s", err.message);
}

static void converse(struct exchange *exchange)
{
    struct link *link = &exchange->call->link;
    AUTO_LOOP loop = {0};

    exchange->outcome = link->pid || link_open(link, exchange->err) == 0 ? GOING : FAILED;
    exchange->greeted = exchange->started = false;
    exchange->give_up_at =
        exchange->call->patience > 0 ? clock_steady() + exchange->call->patience : INFINITY;
    exchange->outbox = (struct outbox){.fd = link->to, .waiting = -1};
    exchange->signals = signals_open((const int[]){SIGINT, SIGTERM, SIGWINCH, 0});
    /* A submission waits for the greeting, so that without one nothing has happened. */
    if (exchange->outcome == GOING && !exchange->call->submits_from)
        send_request(exchange);
    loop_read(&loop, &link->from, on_bytes, exchange);
    loop_read(&loop, &link->complaints, on_complaint, exchange);
    loop_read(&loop, &exchange->input, on_input, exchange);
    loop_read(&loop, &exchange->listener.fd, listener_accept, &exchange->listener);
    loop_write(&loop, &exchange->outbox.waiting, outbox_flush, &exchange->outbox);
    loop_timer(&loop, &exchange->show_complaints_at, show_complaints, exchange);
    loop_timer(&loop, &exchange->give_up_at, give_up, exchange);
    loop_signals(&loop, &exchange->signals, on_signal, NULL, exchange);
    while (exchange->outcome == GOING)
        loop_turn(&loop);
    if (exchange->is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &exchange->modes);
    if (exchange->outcome == CUT_OFF && exchange->started && exchange->call->redraws &&
        (exchange->call->request.terminals & 2))
        fd_write_all(STDOUT_FILENO, leave_screen, strlen(leave_screen));
    /* ssh closes its output before it says why. */
    for (double until = clock_steady() + 1; exchange->outcome == CUT_OFF && link->complaints >= 0 &&
                                            fd_await(link->complaints, until - clock_steady());)
        on_complaint(exchange);
    link_close(link);
    strbuf_free(&exchange->outbox.bytes);
    signals_close(&exchange->signals);
}

static int explain_cut(const struct exchange *exchange)
{
    const struct remote_call *call = exchange->call;
    const char *host = call->link.host;
    AUTO_FREE char *why = link_failure(&call->link);

    if (!exchange->ever_greeted)
        return error_set(exchange->err, "%scannot reach %s: %s",
                         call->submits_from ? "nothing was submitted: " : "", host, why);
    if (exchange->id)
        return error_set(exchange->err, "lost %s (%s); submission %s:%ld was made, and goes on",
                         host, why, host, exchange->id);
    return error_set(exchange->err, "lost %s (%s)%s", host, why,
                     call->submits_from ? "; 'stint ls' will say whether this was submitted, and "
                                          "giving the same command again does not submit it twice"
                                        : "");
}

static bool should_persist(const struct exchange *exchange, int failures)
{
    const struct remote_call *call = exchange->call;

    return exchange->ever_greeted && !exchange->interrupts && !link_was_refused(&call->link) &&
           (call->persistence == PERSIST_FOR_EVER ||
            (call->persistence == PERSIST_BRIEFLY && failures < BRIEF_TRIES));
}

static int converse_until_done(struct exchange *exchange)
{
    struct remote_call *call = exchange->call;
    bool installed = false;

    for (int failures = 0;;) {
        converse(exchange);
        if (exchange->outcome == EXITED || exchange->outcome == FAILED)
            return exchange->outcome == EXITED ? exchange->status : -1;
        if (exchange->outcome == LACKS_STINT && installed)
            return error_set(exchange->err, "%s does not keep or run stint in ~/.cache/stint",
                             call->link.host);
        installed = exchange->outcome == LACKS_STINT;
        if (installed && link_install(&call->link, call->store, exchange->err) < 0)
            return -1;
        if (installed)
            continue;
        failures = exchange->started && call->persistence == PERSIST_FOR_EVER ? 0 : failures;
        call->was_cut_off = !should_persist(exchange, failures);
        if (call->was_cut_off)
            return explain_cut(exchange);
        if (!failures)
            note("lost %s; trying again. Runs go on without the link, and Ctrl-C now only stops "
                 "the trying",
                 call->link.host);
        clock_sleep(MIN(0.25 * (1 << MIN(failures, 10)), LONGEST_PAUSE));
        failures++;
        for (size_t i = 0; i < COUNT_OF(exchange->repeats); i++)
            repeats_restart(&exchange->repeats[i]);
    }
}

/* As with ssh, the terminal's own variables go along. */
static void describe_terminal(struct remote_call *call)
{
    struct request *request = &call->request;
    struct winsize size = {0};

    request->terminals = 0;
    if (call->take)
        return;
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0)
        request->terminals = 2 | (isatty(STDERR_FILENO) ? 4 : 0) |
                             (request->interactive && isatty(STDIN_FILENO) ? 1 : 0);
    else if (!request->port && ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0)
        request->terminals = 4;
    request->rows = size.ws_row;
    request->columns = size.ws_col;
    for (const char *const *name = WORDS("TERM", "NO_COLOR"); request->terminals && *name; name++)
        if (env_own(*name))
            env_set(&request->env, *name, env_own(*name));
}

int remote_call_run(struct remote_call *call, struct error *err)
{
    struct request *request = &call->request;
    struct exchange exchange = {.call = call,
                                .err = err,
                                .listener = {.fd = -1, .carry = carry_connection, .context = call},
                                .input = -1,
                                .show_complaints_at = INFINITY};

    if ((!call->link.pid && link_open(&call->link, err) < 0) ||
        (call->forward && listener_open(&exchange.listener, call->forward, err) < 0))
        return -1;
    AUTO_FREE char *token = request->token       ? xstrdup(request->token)
                            : call->submits_from ? hosts_token_for(call->store, request)
                                                 : unique_token(32);
    AUTO_JSON *base =
        request->code ? hosts_last_sent(call->store, request->host, request->project) : NULL;
    request->token = token;
    request->base = base;
    request->submits = call->submits_from;
    call->was_cut_off = call->was_silent = false;
    exchange.repeats[0].is_array = call->streams_array;
    strvec_free(&request->unsettled);
    hosts_unsettled(call->store, request, &request->unsettled);
    describe_terminal(call);
    fflush(stdout);
    int status = converse_until_done(&exchange);
    listener_close(&exchange.listener);
    for (size_t i = 0; i < COUNT_OF(exchange.repeats); i++)
        repeats_free(&exchange.repeats[i]);
    request->token = NULL;
    request->base = NULL;
    return status;
}

static bool collect(const struct strbuf *bytes, void *out)
{
    strbuf_add(out, bytes->data, bytes->length);
    return true;
}

int remote_call_capture(struct remote_call *call, struct strbuf *out, struct error *err)
{
    call->take = collect;
    call->context = out;
    int status = remote_call_run(call, err);
    call->take = NULL;
    return status;
}
