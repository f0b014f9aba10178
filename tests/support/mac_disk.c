/*
 * mac_disk FOLDER MOUNT_POINT
 *
 * FOLDER as a Mac shows it: names that differ only in letter case or in how an accent is written
 * are one name. It ends when its input closes.
 */
#define FUSE_USE_VERSION 312

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <utf8proc.h>

#define REAL(path) resolve(path, (char[PATH_MAX]){"."})
#define RESULT(call) ((call) < 0 ? -errno : 0)

static bool are_one_name(const char *one, const char *other)
{
    uint8_t *folded[] = {utf8proc_NFKC_Casefold((const uint8_t *)one),
                         utf8proc_NFKC_Casefold((const uint8_t *)other)};
    bool same = folded[0] && folded[1] && strcmp((char *)folded[0], (char *)folded[1]) == 0;

    free(folded[0]);
    free(folded[1]);
    return same;
}

static const char *resolve(const char *path, char *found)
{
    char copy[PATH_MAX];

    snprintf(copy, sizeof copy, "%s", path + 1);
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        DIR *listing = opendir(found);
        const struct dirent *entry = NULL;
        while (listing && (entry = readdir(listing)) && !are_one_name(entry->d_name, part))
            continue;
        size_t length = strlen(found);
        snprintf(found + length, PATH_MAX - length, "/%s", entry ? entry->d_name : part);
        if (listing)
            closedir(listing);
    }
    return found;
}

static int on_getattr(const char *path, struct stat *info, struct fuse_file_info *file)
{
    (void)file;
    return RESULT(lstat(REAL(path), info));
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *listing = opendir(REAL(path));

    (void)offset, (void)file, (void)flags;
    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing));)
        add(buffer, entry->d_name, &(struct stat){.st_ino = entry->d_ino}, 0, 0);
    return closedir(listing);
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int fd = open(REAL(path), file->flags, mode);

    file->fh = (uint64_t)fd;
    return RESULT(fd);
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    return on_create(path, 0, file);
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    return (int)pread((int)file->fh, buffer, size, offset);
}

static int on_write(const char *path, const char *buffer, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    (void)path;
    return (int)pwrite((int)file->fh, buffer, size, offset);
}

static int on_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
    (void)file;
    return RESULT(truncate(REAL(path), size));
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return RESULT(close((int)file->fh));
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    return RESULT(renameat2(AT_FDCWD, REAL(from), AT_FDCWD, REAL(to), flags));
}

static int on_mkdir(const char *path, mode_t mode)
{
    return RESULT(mkdir(REAL(path), mode));
}

static int on_unlink(const char *path)
{
    return RESULT(unlink(REAL(path)));
}

static int on_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
    (void)file;
    return RESULT(utimensat(AT_FDCWD, REAL(path), times, 0));
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    config->use_ino = 1;
    config->entry_timeout = config->attr_timeout = 0;
    if (fchdir((int)(intptr_t)fuse_get_context()->private_data) < 0)
        abort();
    return NULL;
}

static void *end_with_input(void *unused)
{
    while (getchar() != EOF)
        continue;
    _exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    /* clang-format off */
    static const struct fuse_operations operations = {
        .init = on_init, .getattr = on_getattr, .readdir = on_readdir, .create = on_create,
        .open = on_open, .read = on_read, .write = on_write, .truncate = on_truncate,
        .release = on_release, .rename = on_rename, .mkdir = on_mkdir, .unlink = on_unlink,
        .utimens = on_utimens};
    /* clang-format on */
    pthread_t watcher;

    if (argc != 3)
        return 2;
    intptr_t folder = open(argv[1], O_RDONLY | O_DIRECTORY);
    pthread_create(&watcher, NULL, end_with_input, NULL);
    char *words[] = {argv[0], argv[2], "-f", "-oallow_other,auto_unmount", NULL};
    return fuse_main(4, words, &operations, (void *)folder); /* NOLINT(performance-no-int-to-ptr) */
}
