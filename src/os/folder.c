#include "os/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#include <utf8proc.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

static int make_with_parents(const char *path, bool durable, struct error *err)
{
    AUTO_FREE char *parent = path_parent(path);
    int result = mkdir(path, 0755);

    if (result < 0 && errno == ENOENT && !text_equal(parent, path)) {
        if (make_with_parents(parent, durable, err) < 0)
            return -1;
        result = mkdir(path, 0755);
    }
    if (result == 0)
        return durable ? folder_sync(parent, err) : 0;
    int cause = errno;
    if ((cause != EEXIST || file_await(path)) && file_is_folder(path))
        return 0;
    errno = cause;
    return error_errno(err, "cannot create the folder %s", path);
}

int folder_make(const char *path, struct error *err)
{
    return make_with_parents(path, false, err);
}

int folder_make_durable(const char *path, struct error *err)
{
    return make_with_parents(path, true, err);
}

int folder_sync(const char *path, struct error *err)
{
    AUTO_CLOSE fd = file_open(path, O_RDONLY | O_DIRECTORY, 0);

    /* Some network file systems cannot sync a folder, and need not. */
    if (fd >= 0 && fsync(fd) < 0 && errno != EINVAL && errno != ENOTSUP)
        return error_errno(err, "cannot sync the folder %s", path);
    return 0;
}

int folder_make_private(const char *path, struct error *err)
{
    struct stat info;

    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &info) < 0)
        return error_errno(err, "cannot create the folder %s", path);
    if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & 022))
        return error_set(err, "%s is not a folder that only you can write to; have it removed",
                         path);
    return 0;
}

void folder_look_afresh(const char *path)
{
    AUTO_CLOSE fd = file_open(path, O_RDONLY | O_DIRECTORY, 0);
}

bool folder_has(const char *folder, const char *name)
{
    AUTO_FREE char *path = path_join(folder, name);

    return file_exists(path);
}

/*
 * A Mac takes "é" and "e" with an accent for one name, and may list the second. Linux does not, and
 * programs and git spell it the first way.
 */
static char *name_of_entry(int folder, const char *listed)
{
    AUTO_FREE char *composed = IS_CLIENT ? (char *)utf8proc_NFC((const uint8_t *)listed) : NULL;
    struct stat one;
    struct stat other;

    if (composed && !text_equal(composed, listed) &&
        fstatat(folder, composed, &one, AT_SYMLINK_NOFOLLOW) == 0 &&
        fstatat(folder, listed, &other, AT_SYMLINK_NOFOLLOW) == 0 && one.st_ino == other.st_ino)
        return TAKE(composed);
    return xstrdup(listed);
}

int folder_list(const char *path, struct strvec *names, struct error *err)
{
    int fd = file_open(path, O_RDONLY | O_DIRECTORY, 0);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (!folder) {
        fd_close(&fd);
        return errno == ENOENT ? 0 : error_errno(err, "cannot list %s", path);
    }
    errno = 0;
    for (const struct dirent *entry; (entry = readdir(folder)); errno = 0)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            strvec_add_owned(names, name_of_entry(fd, entry->d_name));
    int result = errno && file_read_failed(path) ? error_errno(err, "cannot list %s", path) : 0;
    closedir(folder);
    return result;
}

void close_other_descriptors(void)
{
    closefrom(STDERR_FILENO + 1);
}
