#include "os/publish.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"

static const char temporary_prefix[] = ".stint-tmp-";

char *unique_token(size_t length)
{
    static _Atomic unsigned long calls;
    AUTO_FREE char *seed = xformat("%s %d %.9f %lu", hash_bytes(random_seed(), 16).hex, getpid(),
                                   clock_steady(), calls++);

    return xstrndup(hash_text(seed).hex, length);
}

char *temporary_name(const char *path)
{
    AUTO_FREE char *token = unique_token(16);

    return xformat("%.*s%s%s", (int)(path_name(path) - path), path, temporary_prefix, token);
}

bool is_temporary_name(const char *name)
{
    return text_after(name, temporary_prefix);
}

static int write_text(int fd, const void *content)
{
    const struct strbuf *text = content;

    return fd_write_all(fd, text->data, text->length);
}

/* Closes `fd`. A full disk or quota may show only at fsync or close. */
static int write_and_close(int fd, file_writer *writer, const void *content,
                           enum durability durability)
{
    if (fd < 0)
        return -1;
    if (writer(fd, content) < 0 || (durability != DISPOSABLE && fdatasync(fd) < 0)) {
        fd_close(&fd);
        return -1;
    }
    return close(fd);
}

static bool is_forbidden;

void publishing_forbid(void)
{
    is_forbidden = true;
}

static char *write_temporary(const char *path, file_writer *writer, const void *content,
                             mode_t mode, enum durability durability, struct error *err)
{
    AUTO_FREE char *temporary = temporary_name(path);

    if (is_forbidden)
        return errno = EROFS, error_errno(err, "cannot write %s", path), NULL;
    if (write_and_close(file_open(temporary, O_WRONLY | O_CREAT, mode), writer, content,
                        durability) == 0)
        return TAKE(temporary);
    error_errno(err, "cannot write %s", path);
    unlink(temporary);
    return NULL;
}

static int sync_parent(const char *path, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);

    return folder_sync(parent, err);
}

/* For a rename that reported failure. Its reply may have been lost, and the request sent again. */
static bool was_moved(const char *from, const char *to)
{
    AUTO_FREE char *folder = path_parent(from);
    struct stat info;

    return file_status(from, &info) < 0 && !file_exists(from) && file_is_folder(folder) &&
           file_await(to);
}

int file_move(const char *from, const char *to, struct error *err)
{
    if (rename(from, to) == 0)
        return 0;
    int cause = errno;
    if (was_moved(from, to))
        return 0;
    errno = cause;
    return error_errno(err, "cannot write %s", to);
}

int file_publish(const char *path, const struct strbuf *content, mode_t mode,
                 enum durability durability, struct error *err)
{
    return file_publish_by(path, write_text, content, mode, durability, err);
}

int file_publish_by(const char *path, file_writer *writer, const void *context, mode_t mode,
                    enum durability durability, struct error *err)
{
    AUTO_FREE char *temporary = write_temporary(path, writer, context, mode, durability, err);

    if (!temporary)
        return -1;
    if (file_move(temporary, path, err) < 0) {
        unlink(temporary);
        return -1;
    }
    return durability == DURABLE ? sync_parent(path, err) : 0;
}

/* For a file system with no hard links. Gives 0 or an errno. */
static int rename_exclusively(const char *from, const char *to)
{
    if (rename_no_replace(from, to) == 0)
        return 0;
    int cause = errno == EINVAL || errno == ENOSYS ? ENOTSUP : errno;
    return was_moved(from, to) ? 0 : cause;
}

int file_claim(const char *path, const struct strbuf *content, struct error *err)
{
    return file_claim_as(path, content, DURABLE, err);
}

int file_claim_as(const char *path, const struct strbuf *content, enum durability durability,
                  struct error *err)
{
    AUTO_FREE char *temporary = write_temporary(path, write_text, content, 0644, durability, err);
    struct stat info;

    if (!temporary)
        return -1;
    int cause = link(temporary, path) == 0 ? 0 : errno;
    if (cause == EPERM || cause == ENOTSUP || cause == ENOSYS)
        cause = rename_exclusively(temporary, path);
    /* When NFS loses its reply and asks again, only the link count tells who won. */
    bool won = !cause || (file_status(temporary, &info) == 0 && info.st_nlink == 2);
    unlink(temporary);
    if (won && cause)
        file_await(path);
    if (won)
        return durability == DURABLE && sync_parent(path, err) < 0 ? -1 : 1;
    errno = cause;
    if (cause == ENOTSUP)
        return error_set(err,
                         "cannot create %s: its file system has neither hard links nor an "
                         "exclusive rename, so a run could start twice; put STINT_HOME and "
                         "runs_dir on another",
                         path);
    return cause == EEXIST ? 0 : error_errno(err, "cannot create %s", path);
}

int file_append(const char *path, const struct strbuf *lines, enum durability durability,
                struct error *err)
{
    int fd = file_open(path, O_RDWR | O_APPEND, 0);
    off_t size = fd < 0 ? 0 : lseek(fd, 0, SEEK_END);
    char last = '\n';
    AUTO_STRBUF text = {0};

    /* A write that failed part-way must not spoil the next line. */
    if (size > 0 && pread(fd, &last, 1, size - 1) == 1 && last != '\n')
        strbuf_add_char(&text, '\n');
    strbuf_add(&text, lines->data, lines->length);
    return write_and_close(fd, write_text, &text, durability) < 0
               ? error_errno(err, "cannot write %s", path)
               : 0;
}
