/*
 * slow_source FOLDER MOUNT_POINT MICROSECONDS CONTROL
 *
 * Shows FOLDER read-only, with a delay on every operation, as a file server would. Each file that
 * is opened is named in CONTROL/opened. While CONTROL/gate exists, reads beyond a file's first
 * megabyte wait, and CONTROL/waiting appears. It ends when its input closes.
 */
#define FUSE_USE_VERSION 312

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    GATE_OFFSET = 1 << 20
};

static int folder;
static int control;
static int opened;
static useconds_t delay;

static const char *after_delay(const char *path)
{
    if (delay)
        usleep(delay);
    return path[1] ? path + 1 : ".";
}

static int on_getattr(const char *path, struct stat *info, struct fuse_file_info *file)
{
    (void)file;
    return fstatat(folder, after_delay(path), info, 0) < 0 ? -errno : 0;
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    DIR *listing = fdopendir(openat(folder, after_delay(path), O_RDONLY | O_DIRECTORY));

    (void)offset, (void)file, (void)flags;
    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing));)
        add(buffer, entry->d_name, NULL, 0, 0);
    return closedir(listing);
}

static int on_open(const char *path, struct fuse_file_info *file)
{
    int fd = openat(folder, after_delay(path), O_RDONLY);

    if (fd < 0)
        return -errno;
    dprintf(opened, "%s\n", path + 1);
    file->fh = (uint64_t)fd;
    return 0;
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    after_delay(path);
    while (offset >= GATE_OFFSET && faccessat(control, "gate", F_OK, 0) == 0) {
        close(openat(control, "waiting", O_WRONLY | O_CREAT, 0644));
        usleep(50000);
    }
    ssize_t got = pread((int)file->fh, buffer, size, offset);
    return got < 0 ? -errno : (int)got;
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    after_delay(path);
    return close((int)file->fh);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)config;
    connection->max_background = 256;
    connection->congestion_threshold = 256;
    return NULL;
}

static void *end_with_input(void *unused)
{
    (void)unused;
    while (getchar() != EOF) {
    }
    _exit(0);
}

int main(int argc, char **argv)
{
    static const struct fuse_operations operations = {.init = on_init,
                                                      .getattr = on_getattr,
                                                      .readdir = on_readdir,
                                                      .open = on_open,
                                                      .read = on_read,
                                                      .release = on_release};
    pthread_t watcher;

    if (argc != 5)
        return 2;
    folder = open(argv[1], O_RDONLY | O_DIRECTORY);
    delay = (useconds_t)strtoul(argv[3], NULL, 10);
    control = open(argv[4], O_RDONLY | O_DIRECTORY);
    opened = openat(control, "opened", O_WRONLY | O_CREAT | O_APPEND, 0644);
    pthread_create(&watcher, NULL, end_with_input, NULL);
    char *words[] = {argv[0], argv[2], "-f",
                     "-oro,allow_other,auto_unmount,max_threads=256,max_idle_threads=256", NULL};
    return fuse_main(4, words, &operations, NULL);
}
