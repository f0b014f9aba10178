#include "client/cli/watch_hosts.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/cli/ls_hosts.h"
#include "client/remote/call.h"
#include "client/remote/hosts.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/spawn.h"
#include "os/system.h"

enum {
    PATIENCE = 10,
    PAUSE = 5, /* Between tries, and between looks at a host where nothing is live. */
    LONGEST_PAUSE = 60
};

/* The child writes a line for each piece of news: an array of runs, or false if the host is lost.
 */
struct host_watch {
    char *host;
    pid_t child;
    int fd;
    struct strbuf unread;
    json_t *runs; /* By id. */
    double heard_at;
    bool has_answered;
    bool is_lost;
};

static bool is_live(const json_t *run)
{
    int state = words_find(state_names, json_get_text_or(run, "state", ""));

    return state >= 0 && state_is_live((enum state)state);
}

struct follower {
    struct strbuf unread;
    json_t *live; /* The submissions that had a live run when they were last seen. */
};

static bool pass_on(const json_t *news)
{
    AUTO_STRBUF line = {0};

    json_write_line(&line, news);
    return fd_write_all(STDOUT_FILENO, line.data, line.length) == 0;
}

static bool take_arrays(const struct strbuf *bytes, void *context)
{
    struct follower *follower = context;
    struct strbuf *unread = &follower->unread;

    strbuf_add(unread, bytes->data, bytes->length);
    for (const char *end; (end = strchr(strbuf_text(unread), '\n'));) {
        AUTO_JSON *runs = json_read(unread->data, (size_t)(end - unread->data));
        strbuf_drop_front(unread, (size_t)(end + 1 - unread->data));
        for (size_t i = 0; i < json_array_size(runs); i++)
            json_object_del(follower->live,
                            json_get_text_or(json_array_get(runs, i), "submission", ""));
        for (size_t i = 0; i < json_array_size(runs); i++)
            if (is_live(json_array_get(runs, i)))
                json_set_bool(follower->live,
                              json_get_text_or(json_array_get(runs, i), "submission", ""), true);
        if (runs && !pass_on(runs))
            return false;
    }
    return true;
}

static int ask(struct remote_call *remote, const char *word)
{
    struct follower *follower = remote->context;
    AUTO_ERROR err = {0};

    strvec_free(&remote->request.argv);
    strvec_add_all(&remote->request.argv, WORDS("ls", "--json", word));
    strbuf_set_length(&follower->unread, 0);
    return remote_call_run(remote, &err);
}

static void follow(const struct invocation *call, const struct query *query, const char *host)
{
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, WORDS("ls"));
    struct follower follower = {.live = json_object()};
    AUTO_JSON *no_news = json_array();
    AUTO_JSON *options = json_object();
    AUTO_FREE char *costly = query_costly_names(query);

    for (const char *const *name = WORDS("all", "metrics", "at"); *name; name++)
        json_object_set(options, *name, json_object_get(call->args.options, *name));
    json_set_text(options, "columns", costly);
    remote.request.options = options;
    remote.request.interactive = remote.link.unattended = true;
    remote.patience = PATIENCE;
    remote.take = take_arrays;
    remote.context = &follower;
    for (double pause = PAUSE;; pause = MIN(1.2 * pause, LONGEST_PAUSE)) {
        AUTO_STRVEC unfinished = {0};
        int status = 0;
        /* They may have ended while the link was down, and a new watch would leave them out. */
        json_get_keys(follower.live, &unfinished);
        for (size_t i = 0; status >= 0 && i < unfinished.count; i++)
            status = ask(&remote, unfinished.items[i]);
        double began = clock_steady();
        status = status < 0 ? status : ask(&remote, "--watch");
        /* Another try at a refused login would only count against the account. */
        if (!pass_on(status ? json_false() : no_news) || status > 128 ||
            link_was_refused(&remote.link))
            break;
        pause = clock_steady() - began > LONGEST_PAUSE ? PAUSE : pause;
        clock_sleep(pause);
    }
    strbuf_free(&follower.unread);
    json_decref(follower.live);
}

void host_watches_start(struct host_watches *watches, const struct invocation *call,
                        const struct query *query)
{
    AUTO_STRVEC hosts = {0};
    AUTO_CLOSE nothing = file_open("/dev/null", O_RDWR, 0);
    int ends[2];

    hosts_list(&call->store, &hosts);
    for (size_t i = 0; i < hosts.count && pipe2(ends, O_CLOEXEC) == 0; i++) {
        pid_t child = fork_with_streams(nothing, ends[1], NULL);
        if (child == 0) {
            process_end_with_parent();
            dup2(STDIN_FILENO, STDERR_FILENO);
            follow(call, query, hosts.items[i]);
            _exit(0);
        }
        close(ends[1]);
        *APPEND(watches->items, watches->count) =
            (struct host_watch){xstrdup(hosts.items[i]), child, ends[0], .runs = json_object()};
    }
}

void host_watches_stop(struct host_watches *watches)
{
    for (size_t i = 0; i < watches->count; i++) {
        struct host_watch *watch = &watches->items[i];
        if (watch->child > 0 && kill(watch->child, SIGKILL) == 0)
            wait_for_child(watch->child);
        fd_close(&watch->fd);
        free(watch->host);
        strbuf_free(&watch->unread);
        json_decref(watch->runs);
    }
    free(watches->items);
    *watches = (struct host_watches){0};
}

static void take_news(struct host_watch *watch, const json_t *news)
{
    watch->has_answered = true;
    watch->is_lost = !json_is_array(news);
    watch->heard_at = json_array_size(news) ? clock_steady() : watch->heard_at;
    for (size_t i = 0; i < json_array_size(news); i++)
        json_object_set(watch->runs, json_get_text_or(json_array_get(news, i), "id", ""),
                        json_array_get(news, i));
}

void host_watches_refresh(struct host_watches *watches)
{
    for (size_t i = 0; i < watches->count; i++) {
        struct host_watch *watch = &watches->items[i];
        struct strbuf *unread = &watch->unread;
        while (watch->fd >= 0 && fd_await(watch->fd, unread->length ? 0.05 : 0)) {
            size_t before = unread->length;
            if (fd_read_some(watch->fd, unread, 1 << 16) <= 0) {
                fd_close(&watch->fd);
                take_news(watch, NULL);
            }
            for (const char *end; (end = strchr(strbuf_text(unread) + before, '\n')); before = 0) {
                AUTO_JSON *news = json_read(unread->data, (size_t)(end - unread->data));
                take_news(watch, news);
                strbuf_drop_front(unread, (size_t)(end + 1 - unread->data));
            }
        }
    }
}

bool host_watches_go_on(const struct host_watches *watches)
{
    const char *id;
    json_t *run;

    for (size_t i = 0; i < watches->count; i++) {
        if (!watches->items[i].has_answered)
            return true;
        json_object_foreach (watches->items[i].runs, id, run)
            if (watches->items[i].fd >= 0 && is_live(run))
                return true;
    }
    return false;
}

void host_watches_add_rows(const struct host_watches *watches, const struct query *query,
                           json_t *rows)
{
    const char *id;
    json_t *run;

    for (size_t i = 0; i < watches->count; i++) {
        const struct host_watch *watch = &watches->items[i];
        json_object_foreach (watch->runs, id, run) {
            if (!kept_row_is_taken(query, run))
                continue;
            json_t *row = json_copy(run);
            if (watch->is_lost && is_live(run))
                json_set_bool(row, "stale", true);
            /* A host says nothing while only the time changes. */
            else if (text_equal(json_get_text(run, "state"), state_names[STATE_RUNNING]))
                json_set_double(row, "elapsed",
                                json_get_double(run, "elapsed") + clock_steady() - watch->heard_at);
            json_array_append_new(rows, row);
        }
    }
}

void host_watches_count(const struct host_watches *watches, struct tally *tally,
                        size_t *submissions, struct strvec *lost)
{
    AUTO_JSON *seen = json_object();
    const char *id;
    json_t *run;

    for (size_t i = 0; i < watches->count; i++) {
        const struct host_watch *watch = &watches->items[i];
        if (watch->is_lost)
            strvec_add(lost, watch->host);
        json_object_foreach (watch->runs, id, run) {
            int state = words_find(state_names, json_get_text_or(run, "state", ""));
            tally->counts[MAX(state, 0)]++;
            tally->stale += json_get_bool(run, "stale") || (watch->is_lost && is_live(run));
            json_set_bool(seen, json_get_text_or(run, "submission", ""), true);
        }
    }
    *submissions += json_object_size(seen);
}
