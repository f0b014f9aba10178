#include "os/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"

enum {
    KEPT_BYTES = 1 << 20,
    CHUNK = 1 << 16,
    COPY_TRIES = 5
};

struct spool {
    int fd;
    size_t serial;
    pid_t owner; /* A forked child shares the file, so it must leave it alone. */
    bool has_no_room;
    size_t in_file;
    struct strbuf tail; /* What follows those. */
};

static struct spool *spool_new(void)
{
    static atomic_size_t made;
    struct spool *spool = xcalloc(1, sizeof *spool);

    *spool = (struct spool){.fd = -1, .serial = ++made, .owner = getpid()};
    return spool;
}

void spool_free(struct spool **spool)
{
    if (!*spool)
        return;
    if ((*spool)->fd >= 0 && (*spool)->owner == getpid())
        close((*spool)->fd);
    strbuf_free(&(*spool)->tail);
    free(TAKE(*spool));
}

size_t spool_size(const struct spool *spool)
{
    return spool ? spool->in_file + spool->tail.length : 0;
}

/* /tmp comes last, since it is often memory. */
static int open_nameless(void)
{
    for (const char *const *folder = WORDS(env_own("TMPDIR") ?: "/var/tmp", "/var/tmp", "/tmp");
         *folder; folder++) {
        AUTO_FREE char *path = path_join(*folder, "stint-XXXXXX");
        int fd = mkostemp(path, O_CLOEXEC);
        if (fd >= 0) {
            unlink(path);
            return fd;
        }
    }
    return -1;
}

static void spill(struct spool *spool)
{
    if (spool->fd < 0)
        spool->fd = open_nameless();
    spool->has_no_room = fd_write_all(spool->fd, spool->tail.data, spool->tail.length) < 0;
    if (spool->has_no_room)
        return;
    spool->in_file += spool->tail.length;
    strbuf_set_length(&spool->tail, 0);
}

struct spooled spool_add(struct spool **spool, const void *data, size_t length)
{
    struct spool *self = *spool = *spool ? *spool : spool_new();
    struct spooled piece = {self, self->in_file + self->tail.length, length};

    if (self->tail.length >= KEPT_BYTES && !self->has_no_room && self->owner == getpid())
        spill(self);
    strbuf_add(&self->tail, data, length);
    return piece;
}

static struct spool *open_or_copy(const char *path)
{
    AUTO_CLOSE fd = file_open(path, O_RDONLY, 0);
    AUTO_STRBUF chunk = {0};
    struct stat info;
    ssize_t got;

    if (fd < 0 || fstat(fd, &info) < 0)
        return NULL;
    AUTO_SPOOL *spool = spool_new();
    if (info.st_size > KEPT_BYTES && fd_stays_while_open(fd)) {
        *spool = (struct spool){fd, spool->serial, spool->owner, .in_file = (size_t)info.st_size};
        fd = -1;
        return TAKE(spool);
    }
    for (; (got = fd_read_some(fd, &chunk, CHUNK)) > 0; chunk.length = 0)
        spool_add(&spool, chunk.data, chunk.length);
    return got < 0 ? NULL : TAKE(spool);
}

struct spool *spool_of_file(const char *path)
{
    struct spool *spool;

    for (int tries = 1; !(spool = open_or_copy(path)) && errno == ESTALE && tries < COPY_TRIES;)
        tries++;
    return spool;
}

static bool fill(struct spool_window *window, struct spooled piece)
{
    const struct spool *spool = piece.spool;
    size_t from_file = MIN(piece.length, spool->in_file - piece.offset);

    *window = (struct spool_window){spool->serial, piece.offset, window->bytes};
    strbuf_set_length(&window->bytes, 0);
    char *into = strbuf_reserve(&window->bytes, piece.length);
    for (size_t done = 0; done < from_file;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(spool->fd, into + done, from_file - done, (off_t)(piece.offset + done)));
        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    strbuf_set_length(&window->bytes, from_file);
    strbuf_add(&window->bytes, spool->tail.data, piece.length - from_file);
    return true;
}

const char *spool_read(struct spooled piece, struct spool_window *window)
{
    const struct spool *spool = piece.spool;
    size_t window_end = window->offset + window->bytes.length;
    bool is_ahead = window->spool == spool->serial && piece.offset >= window->offset;

    if (piece.offset >= spool->in_file)
        return strbuf_text(&spool->tail) + (piece.offset - spool->in_file);
    if (is_ahead && piece.offset + piece.length <= window_end)
        return window->bytes.data + (piece.offset - window->offset);
    if (is_ahead && piece.offset < window_end + CHUNK / 16)
        piece.length = MAX(piece.length, MIN(CHUNK, spool->in_file - piece.offset));
    return fill(window, piece) ? window->bytes.data : NULL;
}

const char *spool_next_line(struct spooled *line, struct spool_window *window)
{
    size_t size = spool_size(line->spool);

    line->offset += line->length;
    for (size_t reach = CHUNK / 64; line->offset < size; reach *= 2) {
        line->length = MIN(reach, size - line->offset);
        const char *text = spool_read(*line, window);
        const char *newline = text ? memchr(text, '\n', line->length) : NULL;
        if (newline)
            line->length = (size_t)(newline + 1 - text);
        if (!text || newline || line->offset + line->length == size)
            return text;
    }
    return NULL;
}

static pthread_key_t window_key;

static void free_at_thread_exit(void *window)
{
    spool_window_free(window);
}

static void make_window_key(void)
{
    pthread_key_create(&window_key, free_at_thread_exit);
}

struct spool_window *spool_window_at_hand(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Thread_local struct spool_window window;

    pthread_once(&once, make_window_key);
    pthread_setspecific(window_key, &window);
    return &window;
}

void spool_window_free(struct spool_window *window)
{
    strbuf_free(&window->bytes);
}
