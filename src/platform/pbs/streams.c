#include "platform/pbs/streams.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "core/state.h"
#include "os/file.h"
#include "os/publish.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "os/system.h"
#include "platform/wrapper/relay.h"
#include "store/store.h"

#define LISTEN_ROLE "internal-pbs-listen"
#define CALL_ROLE "internal-pbs-call"

enum {
    WORD_LENGTH = 32,
    PATIENCE = 5
};

void streams_words(const char *const *launcher, const char *const *command, struct strvec *argv)
{
    const char *const *wrapper = command;

    while (wrapper[3])
        wrapper++;
    AUTO_FREE char *path = xformat("%s.call", wrapper[2]);
    strvec_add_all(argv, WORDS(own_program(), LISTEN_ROLE, path));
    strvec_add_all(argv, launcher);
    strvec_add_all(argv, WORDS(wrapper[0], CALL_ROLE, path));
    strvec_add_all(argv, command);
}

static void own_addresses(struct strvec *addresses)
{
    struct ifaddrs *all = NULL;

    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr && one->ifa_addr->sa_family == AF_INET && one->ifa_flags & IFF_UP)
            strvec_add(addresses, inet_ntoa(((struct sockaddr_in *)one->ifa_addr)->sin_addr));
    freeifaddrs(all);
    strvec_sort(addresses);
}

static void set_patience(int fd, time_t seconds)
{
    struct timeval limit = {.tv_sec = seconds};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

static bool hears(int fd, const char *word)
{
    char heard[WORD_LENGTH + 1] = {0};

    return recv(fd, heard, WORD_LENGTH, MSG_WAITALL) == WORD_LENGTH && text_equal(heard, word);
}

static bool says(int fd, const char *word)
{
    return fd_write_all(fd, word, strlen(word)) == 0;
}

static int open_listener(const char *path, const char *call, const char *answer, struct error *err)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    AUTO_STRVEC addresses = {0};

    if (listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) < 0)
        return error_errno(err, "cannot listen for a node");
    own_addresses(&addresses);
    AUTO_JSON *file =
        json_pack("{sssssiso}", "call", call, "answer", answer, "port", ntohs(address.sin_port),
                  "at", json_words(strvec_words(&addresses)));
    return json_file_publish(path, file, 0600, DISPOSABLE, err) < 0 ? -1 : fd;
}

static int listen_main(const char *path, const char *const *launcher, struct error *err)
{
    AUTO_FREE char *call = unique_token(WORD_LENGTH);
    AUTO_FREE char *answer = unique_token(WORD_LENGTH);
    AUTO_CLOSE listener = open_listener(path, call, answer, err);
    /* The launcher gets these too, and the command has yet to tell how it has ended. */
    AUTO_CLOSE signals = signals_open((const int[]){SIGTERM, SIGINT, 0});
    pid_t pid =
        listener < 0
            ? -1
            : spawn(&(struct spawn){launcher, .err = STDIO_INHERIT, .dies_with_us = true}, err);
    int streams[3];
    size_t count = 0;
    int status = 0;

    while (pid > 0 && count < COUNT_OF(streams) && !child_ends_within(pid, 0, &status)) {
        AUTO_CLOSE fd = fd_await(listener, 0.5) ? accept4(listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        set_patience(fd, PATIENCE);
        if (fd < 0 || !hears(fd, call) || !says(fd, answer))
            continue;
        set_patience(fd, 0);
        streams[count++] = fd;
        fd = -1;
    }
    fd_close(&listener);
    unlink(path);
    if (pid < 0)
        return -1;
    if (count < COUNT_OF(streams))
        return status_to_exit_code(status) ?: EXIT_OWN_FAILURE;
    relay_streams(streams);
    return status_to_exit_code(wait_for_child(pid));
}

static int call_at(const json_t *file, const char *at)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)json_get_long(file, "port"))};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    set_patience(fd, PATIENCE);
    if (!inet_aton(at, &address.sin_addr) ||
        connect(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        !says(fd, json_get_text_or(file, "call", "")) || !hears(fd, json_get_text(file, "answer")))
        fd_close(&fd);
    set_patience(fd, 0);
    return fd;
}

static int call_main(const char *path, const char *const *command, struct error *err)
{
    AUTO_JSON *file = json_file_first_line(path);
    AUTO_STRVEC own = {0};
    AUTO_STRVEC theirs = {0};
    int streams[3];
    size_t count = 0;

    own_addresses(&own);
    json_add_to_strvec(json_object_get(file, "at"), &theirs);
    AUTO_JSON *listed = json_words(strvec_words(&own));
    bool is_here = json_equal(listed, json_object_get(file, "at"));
    /* At an address that both machines have, a stranger here might answer. */
    for (size_t i = 0; i < theirs.count && !count; i++)
        while (count < COUNT_OF(streams) && (is_here || !strvec_has(&own, theirs.items[i])) &&
               (streams[count] = call_at(file, theirs.items[i])) >= 0)
            count++;
    if (count < COUNT_OF(streams))
        return error_set(err, "this node cannot call back the machine that started it");
    for (int i = 0; i < 3; i++)
        dup2(streams[i], i);
    execv(command[0], (char *const *)command);
    return error_errno(err, "cannot start %s", command[0]);
}

int streams_main(const char *const *argv)
{
    bool listens = text_equal(argv[1], LISTEN_ROLE);
    AUTO_ERROR err = {0};

    if ((!listens && !text_equal(argv[1], CALL_ROLE)) || !argv[2] || !argv[3])
        return -1;
    int status = (listens ? listen_main : call_main)(argv[2], argv + 3, &err);
    if (status < 0)
        note("%s", err.message);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
