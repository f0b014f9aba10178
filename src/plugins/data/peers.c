#include "plugins/data/peers.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/spawn.h"
#include "plugins/data/cache.h"
#include "plugins/data/disk.h"
#include "plugins/data/transfer.h"
#include "store/records.h"

enum {
    MOST_AUTO_PEERS = 8,
    RECENT_SUBMISSIONS = 50,
    RECENT_RUNS = 50,
    SILENCE_SECONDS = 20,
    LONGEST_BANNER = 65536,
};

static const char greeting[] = "stint serves its cache\n";

/* Both ends run the same program, so this goes over the wire as it is. The name follows. */
struct request {
    struct file_version version;
    int64_t name_length;
};

static void add_peer(struct strvec *hosts, const char *host)
{
    if (*host && !text_equal(host, host_name()))
        strvec_add_unique(hosts, host);
}

static void add_hosts_of_run(const struct plan *plan, long index, struct strvec *hosts)
{
    CLEANUP(attempts_free) struct attempts attempts = {0};
    AUTO_FREE char *records = records_folder(plan, index);

    attempts_read(records, 1, &attempts, NULL);
    for (size_t i = attempts.count; i-- > 0;) {
        AUTO_FACTS facts = attempt_facts(&attempts.items[i]);
        for (size_t j = 0; j < facts.hosts.count && hosts->count < MOST_AUTO_PEERS; j++)
            add_peer(hosts, facts.hosts.items[j]);
    }
}

static bool stage_reads(const json_t *layers, const char *from)
{
    const char *name;
    json_t *set;

    json_object_foreach (spec_data(json_object_get(layers, "resolved")), name, set)
        if (text_equal(json_get_text(set, "from"), from))
            return true;
    return false;
}

static void add_hosts_of_submission(const struct assignment *run, long id, const char *from,
                                    struct strvec *hosts)
{
    AUTO_PLAN plan = {0};
    AUTO_RANGES started = {0};
    AUTO_JSON *head = store_load_head(run->store, id);
    const json_t *stages = json_object_get(head, "stages");
    bool reads = false;

    for (size_t i = 0; i < json_array_size(stages); i++)
        reads = reads || stage_reads(json_array_get(stages, i), from);
    if (!reads || store_load_plan(run->store, id, &plan, NULL) < 0 ||
        records_list(&plan, &started, NULL) < 0)
        return;
    long count = ranges_size(&started);
    for (long i = count - 1; i >= MAX(count - RECENT_RUNS, 0); i--) {
        long index = ranges_at(&started, i);
        const struct stage *stage = plan_stage_of(&plan, index);
        if (hosts->count < MOST_AUTO_PEERS && stage_reads(stage->layers, from) &&
            text_equal(spec_profile(stage->settings), spec_profile(run->settings)))
            add_hosts_of_run(&plan, index, hosts);
    }
}

/* The run's own earlier nodes first, since it holds the data there. */
static void add_from_history(const struct assignment *run, const char *from, struct strvec *hosts)
{
    long last = store_last_id(run->store);

    add_hosts_of_run(run->plan, run->index, hosts);
    for (long id = last; id > 0 && id > last - RECENT_SUBMISSIONS; id--)
        if (hosts->count < MOST_AUTO_PEERS)
            add_hosts_of_submission(run, id, from, hosts);
}

void peers_choose(const struct assignment *run, const struct dataset *set, struct strvec *hosts)
{
    const json_t *peers = json_object_get(set->written, "peers");

    for (size_t i = 0; i < json_array_size(peers); i++) {
        AUTO_STRVEC named = {0};
        if (text_equal(json_text_at(peers, i), "auto"))
            add_from_history(run, json_get_text(set->written, "from"), &named);
        else
            hostlist_expand(&named, json_text_at(peers, i));
        for (size_t j = 0; j < named.count; j++)
            add_peer(hosts, named.items[j]);
    }
}

void peer_command(const char *host, const char *const *words, struct strvec *argv)
{
    AUTO_STRVEC remote = {0};

    strvec_add(&remote, own_program());
    strvec_add_all(&remote, words);
    strvec_add_all(argv, WORDS("ssh", "-T", "-x", "-o", "BatchMode=yes", "-o", "ConnectTimeout=5",
                               "-o", "LogLevel=ERROR", "--", host));
    strvec_add_owned(argv, shell_join(strvec_words(&remote)));
}

/* A shell's start-up files may print something first. */
static bool await_greeting(int socket)
{
    AUTO_STRBUF heard = {0};

    while (heard.length < LONGEST_BANNER && fd_read_some(socket, &heard, 4096) > 0)
        if (text_ends_with(heard.data, greeting))
            return true;
    return false;
}

static int explain_refusal(int complaints, struct error *err)
{
    AUTO_STRBUF said = {0};

    fd_set_nonblocking(complaints);
    if (fd_read_some(complaints, &said, 4096) <= 0)
        return error_set(err, "it did not answer");
    const char *text = text_trim(said.data);
    const char *last_line = strrchr(text, '\n');
    return error_set(err, "%s", last_line ? last_line + 1 : text);
}

int peer_connect(struct peer *peer, const char *host, const char *scratch, const char *source,
                 struct error *err)
{
    struct timeval patience = {.tv_sec = SILENCE_SECONDS};
    AUTO_STRVEC argv = {0};
    AUTO_CLOSE complaints = -1;
    int data[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, data) < 0)
        return error_errno(err, "cannot start ssh");

    peer_command(host, WORDS("internal-data-serve", scratch, source), &argv);
    struct spawn how = {.argv = strvec_words(&argv),
                        .in = data[1],
                        .out = data[1],
                        .pipes[STDERR_FILENO] = &complaints,
                        .new_session = true,
                        .dies_with_us = true};
    pid_t ssh = spawn(&how, err);
    fd_close(&data[1]);
    if (ssh < 0) {
        fd_close(&data[0]);
        return -1;
    }
    *peer = (struct peer){ssh, data[0]};
    setsockopt(peer->socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    if (await_greeting(peer->socket))
        return 0;
    /* The socket can close a moment before ssh has said why. */
    fd_await(complaints, 1);
    peer_close(peer);
    return explain_refusal(complaints, err);
}

bool peer_request(struct peer *peer, const struct data_file *file)
{
    struct request request = {file->version, (int64_t)strlen(file->name)};
    AUTO_STRBUF bytes = {0};
    char has_it = 0;

    strbuf_add(&bytes, &request, sizeof request);
    strbuf_add_text(&bytes, file->name);
    if (peer->ssh && (fd_write_all(peer->socket, bytes.data, bytes.length) < 0 ||
                      read(peer->socket, &has_it, 1) != 1 || (has_it != 'y' && has_it != 'n')))
        peer_close(peer);
    return has_it == 'y';
}

void peer_close(struct peer *peer)
{
    if (!peer->ssh)
        return;
    fd_close(&peer->socket);
    kill(-peer->ssh, SIGKILL);
    wait_for_child(peer->ssh);
    peer->ssh = 0;
}

static int open_copy(const struct strvec *views, const char *name,
                     const struct file_version *version)
{
    struct stat info;

    for (size_t i = 0; i < views->count && path_stays_inside(name); i++) {
        AUTO_FREE char *path = xformat("%s/files/%s", views->items[i], name);
        int fd = file_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
        if (fd >= 0 && fstat(fd, &info) == 0 && version_is_in_copy(version, &info))
            return fd;
        fd_close(&fd);
    }
    return -1;
}

int peer_serve(const char *scratch, const char *source)
{
    AUTO_FREE char *root = disk_find(scratch);
    AUTO_STRVEC views = {0};
    struct request request;

    if (root)
        cache_list_views(root, source, &views);
    if (!views.count) {
        dprintf(STDERR_FILENO, "it has no copy\n");
        return 1;
    }
    fd_write_all(STDOUT_FILENO, greeting, strlen(greeting));
    while (fread(&request, sizeof request, 1, stdin) == 1) {
        if (request.name_length < 1 || request.name_length > PATH_MAX)
            return 1;
        AUTO_FREE char *name = xcalloc((size_t)request.name_length + 1, 1);
        if (fread(name, (size_t)request.name_length, 1, stdin) != 1)
            return 1;
        AUTO_CLOSE copy = open_copy(&views, name, &request.version);
        if (fd_write_all(STDOUT_FILENO, copy < 0 ? "n" : "y", 1) < 0 ||
            (copy >= 0 && transfer(copy, STDOUT_FILENO, request.version.size, NULL) < 0))
            return 1;
    }
    return 0;
}
