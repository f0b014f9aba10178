#include "client/remote/forward.h"

#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <termios.h>
#include <unistd.h>

#include "client/remote/wire.h"
#include "client/submit/round.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/loop.h"
#include "os/signals.h"
#include "os/spawn.h"

int forward_add_door(const struct store *store, const struct delivery *delivery,
                     const struct platform *platform, const struct visit *visit,
                     struct strvec *argv, struct error *err)
{
    AUTO_FREE char *folder = store_path(store, STORE_CACHE);
    AUTO_FREE char *door = delivery_door(store, delivery->token);

    if (folder_make(folder, err) < 0)
        return -1;
    if (!platform->is_cluster)
        return file_write(door, platform->name, strlen(platform->name), 0600, err);
    AUTO_FREE char *script = xformat("echo \"%s ${1:-$%s} $2\" >\"$0\"; shift 2; exec \"$@\"",
                                     platform->name, platform->variables.job_id);
    strvec_add_all(argv,
                   WORDS("/bin/bash", "-c", script, door, visit->job ?: "", visit->host ?: ""));
    return 0;
}

int forward_enter(const struct store *store, const char *token, long port, struct error *err)
{
    AUTO_FREE char *path = delivery_door(store, token);
    AUTO_FREE char *text = file_read_text(path);
    AUTO_STRVEC door = {0};
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    strvec_split(&door, text ?: "", ' ');
    const struct platform *platform = platform_named(strvec_words(&door)[0]);
    if (!platform || (platform->is_cluster && door.count < 2))
        return error_set(err, "port %ld leads nowhere until the session has its node", port);
    if (!platform->is_cluster)
        return forward_connect(port, err);
    AUTO_FREE char *program = round_keep_program(store, err);
    AUTO_FREE char *number = xformat("%ld", port);
    struct visit visit = {door.items[1], door.items[2],
                          .command = WORDS(program, PORT_ROLE, number)};
    env_inherit(&env);
    if (!program || platform->in_job(&visit, &argv, &env, err) < 0)
        return -1;
    pid_t pid = spawn(&(struct spawn){.argv = strvec_words(&argv),
                                      .env = &env,
                                      .in = STDIO_INHERIT,
                                      .out = STDIO_INHERIT,
                                      .err = STDIO_INHERIT},
                      err);
    return pid < 0 ? -1 : status_to_exit_code(wait_for_child(pid));
}

struct splice {
    int input;
    int from_port;
    struct outbox to_port;
};

static void feed_port(void *context)
{
    struct splice *splice = context;

    outbox_flush(&splice->to_port);
    if (splice->input < 0 && splice->to_port.waiting < 0)
        shutdown(splice->to_port.fd, SHUT_WR);
}

static void on_input(void *context)
{
    struct splice *splice = context;

    if (fd_read_some(splice->input, &splice->to_port.bytes, 1 << 16) <= 0)
        splice->input = -1;
    feed_port(splice);
}

static void on_answer(void *context)
{
    struct splice *splice = context;
    AUTO_STRBUF bytes = {0};

    if (fd_read_some(splice->from_port, &bytes, 1 << 16) <= 0 ||
        fd_write_all(STDOUT_FILENO, bytes.data, bytes.length) < 0)
        splice->from_port = -1;
}

static int connect_to(int family, const void *address, socklen_t size)
{
    int fd = socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (fd >= 0 && connect(fd, (const struct sockaddr *)address, size) < 0)
        fd_close(&fd);
    return fd;
}

int forward_connect(long port, struct error *err)
{
    struct sockaddr_in four = {.sin_family = AF_INET,
                               .sin_port = htons((uint16_t)port),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 six = {
        .sin6_family = AF_INET6, .sin6_port = four.sin_port, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    AUTO_CLOSE fd = connect_to(AF_INET, &four, sizeof four);
    AUTO_LOOP loop = {0};
    struct termios modes;

    if (fd < 0 && (fd = connect_to(AF_INET6, &six, sizeof six)) < 0)
        return error_set(err, "nothing listens on port %ld of the node yet", port);
    /* A launcher may keep output unbuffered by a terminal, which must leave the bytes alone. */
    if (tcgetattr(STDOUT_FILENO, &modes) == 0) {
        cfmakeraw(&modes);
        tcsetattr(STDOUT_FILENO, TCSANOW, &modes);
    }
    struct splice splice = {STDIN_FILENO, fd, {.fd = fd, .waiting = -1}};
    fd_set_nonblocking(fd);
    loop_read(&loop, &splice.input, on_input, &splice);
    loop_read(&loop, &splice.from_port, on_answer, &splice);
    loop_write(&loop, &splice.to_port.waiting, feed_port, &splice);
    while (splice.from_port >= 0)
        loop_turn(&loop);
    strbuf_free(&splice.to_port.bytes);
    return 0;
}
