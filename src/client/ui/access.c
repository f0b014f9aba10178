#include "client/ui/access.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "os/system.h"
#include "store/layout.h"

enum {
    TOKEN_LENGTH = 32
};

bool peer_is_trusted(int fd)
{
    struct sockaddr_in own = {0};
    struct sockaddr_in peer = {0};

    if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0 ||
        getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) < 0)
        return false;
    long owner = socket_owner(&peer, &own);
    return owner == 0 || owner == geteuid();
}

static int listen_at(struct sockaddr_in *address, long port)
{
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    *address = (struct sockaddr_in){.sin_family = AF_INET,
                                    .sin_port = htons((uint16_t)port),
                                    .sin_addr = {htonl(INADDR_LOOPBACK)}};
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (bind(fd, (struct sockaddr *)address, sizeof *address) < 0 || listen(fd, SOMAXCONN) < 0 ||
        getsockname(fd, (struct sockaddr *)address, &(socklen_t){sizeof *address}) < 0)
        fd_close(&fd);
    return fd;
}

/* NULL if anyone else could have written it, or read it. */
static json_t *read_kept(const char *path)
{
    struct stat info;

    return file_status(path, &info) == 0 && info.st_uid == geteuid() && !(info.st_mode & 077)
               ? json_file_first_line(path)
               : NULL;
}

static int draw_token(char **token, struct error *err)
{
    AUTO_CLOSE fd = file_open("/dev/urandom", O_RDONLY, 0);
    unsigned long long halves[2];

    if (read(fd, halves, sizeof halves) != sizeof halves)
        return error_errno(err, "cannot read /dev/urandom");
    *token = xformat("%016llx%016llx", halves[0], halves[1]);
    return 0;
}

int access_open(struct access *access, const struct store *store, long port, struct error *err)
{
    AUTO_FREE char *path = store_path(store, CACHE_UI, (long)geteuid());
    AUTO_FREE char *folder = path_parent(path);
    AUTO_JSON *kept = read_kept(path);
    const char *token = json_get_text_or(kept, "token", "");
    struct sockaddr_in address;

    access->listener = listen_at(&address, port < 0 ? json_get_long(kept, "port") : port);
    bool is_usual = access->listener >= 0;
    if (!is_usual && port < 0)
        access->listener = listen_at(&address, 0);
    if (access->listener < 0)
        return error_errno(err, "cannot listen on port %ld", MAX(port, 0));
    access->port = ntohs(address.sin_port);
    access->checks_peers = socket_owner(&address, &(struct sockaddr_in){0}) == geteuid();
    if (!access->checks_peers)
        return draw_token(&access->token, err);
    bool is_known = strlen(token) == TOKEN_LENGTH;
    if (is_known)
        access->token = xstrdup(token);
    else if (draw_token(&access->token, err) < 0)
        return -1;
    AUTO_JSON *now = json_pack("{sssI}", "token", access->token, "port", (json_int_t)access->port);
    if ((is_usual || !is_known) && !json_equal(now, kept) && folder_make(folder, NULL) == 0)
        json_file_publish(path, now, 0600, DISPOSABLE, NULL);
    return 0;
}

void access_close(struct access *access)
{
    string_replace(&access->token, NULL);
    fd_close(&access->listener);
}

const char *access_path(const struct access *access, const char *path)
{
    int difference = 0;

    if (strlen(path) < TOKEN_LENGTH + 2 || *path != '/' || path[TOKEN_LENGTH + 1] != '/')
        return NULL;
    /* In the same time, however much of a guess is right. */
    for (size_t i = 0; i < TOKEN_LENGTH; i++)
        difference |= path[i + 1] ^ access->token[i];
    return difference ? NULL : path + TOKEN_LENGTH + 2;
}

bool host_is_loopback(const char *host)
{
    for (const char *const *name = WORDS("127.0.0.1", "localhost", "[::1]"); host && *name;
         name++) {
        const char *rest = text_after(host, *name);
        if (rest && (!*rest || (*rest == ':' && number_parse(rest + 1, &(long){0}))))
            return true;
    }
    return false;
}
