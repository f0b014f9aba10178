#include "metrics/lines.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"

/* A line longer than a chunk is read as several. */
enum {
    CHUNK = 128 << 10
};

struct window {
    int fd;
    off_t first;
    off_t end;
    char *buffer;
};

static void window_close(struct window *window)
{
    fd_close(&window->fd);
    string_replace(&window->buffer, NULL);
}

/* By opening: stat() on NFS may answer from its cache. A program may have left a pipe here. */
static struct window window_open(const char *path, off_t most)
{
    struct window window = {.fd = file_open(path, O_RDONLY | O_NONBLOCK, 0)};
    off_t size = window.fd < 0 ? 0 : lseek(window.fd, 0, SEEK_END);

    window.end = MAX(size, 0);
    window.first = MAX(window.end - most, 0);
    window.buffer = window.end ? xrealloc(NULL, CHUNK + 1) : NULL;
    return window;
}

/* Every line end becomes a NUL. Gives the length. */
static size_t read_chunk(const struct window *window, off_t from, off_t to)
{
    ssize_t got = pread(window->fd, window->buffer, (size_t)(to - from), from);
    size_t length = got > 0 ? (size_t)got : 0;
    char *end = window->buffer + length;

    *end = '\0';
    for (const char *ending = "\n\r"; *ending; ending++)
        for (char *at = window->buffer; (at = memchr(at, *ending, (size_t)(end - at)));)
            *at = '\0';
    return length;
}

void lines_forwards(const char *path, off_t most, line_visitor *visit, void *context)
{
    CLEANUP(window_close) struct window window = window_open(path, most);

    for (off_t from = window.first; from < window.end;) {
        size_t length = read_chunk(&window, from, MIN(from + CHUNK, window.end));
        const char *last_end = memrchr(window.buffer, '\0', length);
        if (!length)
            return;
        if (last_end && from + (off_t)length < window.end)
            length = (size_t)(last_end + 1 - window.buffer);
        size_t at = from && from == window.first ? strlen(window.buffer) : 0;
        for (size_t size; at < length; at += size + 1) {
            size = strlen(window.buffer + at);
            if (size && !visit(window.buffer + at, from + (off_t)at, context))
                return;
        }
        from += (off_t)length;
    }
}

void lines_backwards(const char *path, off_t most, line_visitor *visit, void *context)
{
    CLEANUP(window_close) struct window window = window_open(path, most);

    for (off_t to = window.end; to > window.first;) {
        off_t from = MAX(to - CHUNK, window.first);
        size_t length = read_chunk(&window, from, to);
        /* The chunk's first line may have begun earlier, so it is left to the next chunk. */
        size_t left = from ? strlen(window.buffer) : 0;
        for (size_t end = length; end > left;) {
            const char *before = memrchr(window.buffer, '\0', end);
            size_t start = before ? (size_t)(before + 1 - window.buffer) : 0;
            if (start < end && !visit(window.buffer + start, from + (off_t)start, context))
                return;
            end = start - (start > 0);
        }
        to = from > window.first && left < length ? from + (off_t)left : from;
    }
}
