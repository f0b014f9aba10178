#include "client/ui/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <signal.h>
#include <string.h>

#include "base/text.h"
#include "client/ui/actions.h"
#include "client/ui/questions.h"
#include "client/view/page.h"

enum {
    LONGEST_HEADERS = 32 << 10,
    LONGEST_BODY = 1 << 20,
    PATIENCE = 120, /* For a connection that is silent. A cancel may take a minute. */
    HTTP_FORBIDDEN = 403
};

struct server {
    const struct access *access;
    struct event_base *events;
    struct questions *questions;
};

static void reply(struct evhttp_request *request, int code, const char *type, const char *text)
{
    struct evkeyvalq *headers = evhttp_request_get_output_headers(request);

    evhttp_add_header(headers, "Content-Type", type);
    evhttp_add_header(headers, "Cache-Control", "no-store");
    evhttp_add_header(headers, "Referrer-Policy", "same-origin");
    evhttp_add_header(headers, "X-Content-Type-Options", "nosniff");
    evhttp_add_header(headers, "Content-Security-Policy", "frame-ancestors 'none'");
    evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text));
    evhttp_send_reply(request, code, NULL, NULL);
}

static void refuse(struct evhttp_request *request, int code, const char *why)
{
    reply(request, code, "text/plain; charset=utf-8", why);
}

static void send_json(void *request, const char *text)
{
    reply(request, HTTP_OK, "application/json", text);
}

static void send_page(struct evhttp_request *request)
{
    AUTO_STRBUF page = {0};

    page_add_start(&page, true);
    reply(request, HTTP_OK, "text/html; charset=utf-8", page.data);
}

static bool comes_from_own_page(const struct server *self, struct evhttp_request *request)
{
    const struct evkeyvalq *headers = evhttp_request_get_input_headers(request);
    const char *host = evhttp_find_header(headers, "Host");
    const char *origin = evhttp_find_header(headers, "Origin");
    int fd = bufferevent_getfd(
        evhttp_connection_get_bufferevent(evhttp_request_get_connection(request)));

    return host_is_loopback(host) && (!origin || text_equal(text_after(origin, "http://"), host)) &&
           (!self->access->checks_peers || peer_is_trusted(fd));
}

static void take_post(struct server *self, struct evhttp_request *request, bool is_watch)
{
    struct evbuffer *input = evhttp_request_get_input_buffer(request);
    AUTO_JSON *body =
        json_read((const char *)evbuffer_pullup(input, -1) ?: "", evbuffer_get_length(input));
    struct caller caller = {send_json, request};
    AUTO_ERROR err = {0};

    if ((is_watch ? questions_watch(self->questions, body, caller, &err)
                  : action_start(self->events, self->questions, body, caller, &err)) < 0)
        refuse(request, HTTP_BADREQUEST, err.message);
}

static void take_request(struct evhttp_request *request, void *context)
{
    struct server *self = context;
    const char *path = access_path(
        self->access, evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)) ?: "");
    bool is_post = evhttp_request_get_command(request) == EVHTTP_REQ_POST;

    if (!path || !comes_from_own_page(self, request))
        refuse(request, HTTP_FORBIDDEN,
               "Open the address that 'stint ui' printed, as the user who started it.");
    else if (!is_post && !*path)
        send_page(request);
    else if (is_post && words_find(WORDS("watch", "do"), path) >= 0)
        take_post(self, request, text_equal(path, "watch"));
    else
        refuse(request, HTTP_NOTFOUND, "There is no such page.");
}

static void accept_again(evutil_socket_t fd, short what, void *listener)
{
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* Out of descriptors, it would spin. */
static void rest_from_accepting(struct evconnlistener *listener, void *context)
{
    (void)context;
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, accept_again, listener,
                    &(struct timeval){1, 0});
}

static void stop(evutil_socket_t number, short what, void *events)
{
    (void)number, (void)what;
    event_base_loopbreak(events);
}

int server_run(const struct access *access, const struct store *store, const struct strvec *hosts,
               struct error *err)
{
    static const int endings[] = {SIGINT, SIGTERM, SIGHUP};
    struct event *signals[COUNT_OF(endings)];
    struct server self = {access, .events = event_base_new()};
    struct evhttp *http = self.events ? evhttp_new(self.events) : NULL;
    struct evconnlistener *listener =
        http ? evconnlistener_new(self.events, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0,
                                  access->listener)
             : NULL;

    if (!listener || !evhttp_bind_listener(http, listener))
        return error_errno(err, "cannot serve on port %ld", access->port);
    self.questions = questions_new(self.events, store, hosts);
    evconnlistener_set_error_cb(listener, rest_from_accepting);
    evhttp_set_allowed_methods(http, EVHTTP_REQ_GET | EVHTTP_REQ_POST);
    evhttp_set_max_headers_size(http, LONGEST_HEADERS);
    evhttp_set_max_body_size(http, LONGEST_BODY);
    evhttp_set_timeout(http, PATIENCE);
    evhttp_set_gencb(http, take_request, &self);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        event_add(signals[i] = evsignal_new(self.events, endings[i], stop, self.events), NULL);
    event_base_dispatch(self.events);
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        event_free(signals[i]);
    questions_free(self.questions);
    evhttp_free(http);
    event_base_free(self.events);
    return 0;
}
