/*
 * bad_disk FOLDER MOUNT_POINT CONTROL
 *
 * One client's view of FOLDER, as NFS on a bad day. It has no locks, and a name that it has found
 * absent stays absent for a second. Every so often a handle is stale, or a rename, link or mkdir
 * succeeds and reports failure. Each such fault is named in CONTROL/faults.
 *
 * CONTROL/full holds "OPERATION ERRNO N": after N more calls of write, fsync or close, that
 * operation fails, and what it was to save is lost. With CONTROL/no-links there are no hard
 * links, and with CONTROL/no-flags a rename takes no flags. It ends when its input closes.
 */
#define FUSE_USE_VERSION 312

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct handle {
    int fd;
    off_t saved; /* The size that has reached the server. */
    bool is_dirty;
};

static int control;
static int faults;
static pthread_mutex_t counting = PTHREAD_MUTEX_INITIALIZER;

static const char *real(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static int result_of(long status)
{
    return status < 0 ? -errno : (int)status;
}

static struct handle *handle_of(const struct fuse_file_info *file)
{
    return (struct handle *)file->fh; /* NOLINT(performance-no-int-to-ptr) */
}

static bool strikes(atomic_int *calls, int every, const char *name)
{
    return ++*calls % every == 0 && dprintf(faults, "%s\n", name) > 0;
}

/* The error that CONTROL/full prescribes for this call, or 0. */
static int shortage(const char *operation)
{
    char text[64] = {0};
    int cause = 0;

    pthread_mutex_lock(&counting);
    int fd = openat(control, "full", O_RDWR);
    if (fd >= 0 && read(fd, text, sizeof text - 1) > 0 &&
        strncmp(text, operation, strlen(operation)) == 0) {
        char *rest;
        long number = strtol(text + strlen(operation), &rest, 10);
        long left = strtol(rest, NULL, 10);
        lseek(fd, 0, SEEK_SET);
        dprintf(fd, "%s %ld %ld ", operation, number, left - 1);
        cause = left > 0 ? 0 : (int)number;
    }
    if (fd >= 0)
        close(fd);
    pthread_mutex_unlock(&counting);
    return cause;
}

static int on_getattr(const char *path, struct stat *info, struct fuse_file_info *file)
{
    return result_of(file ? fstat(handle_of(file)->fd, info) : lstat(real(path), info));
}

static int on_readlink(const char *path, char *buffer, size_t size)
{
    memset(buffer, 0, size);
    return readlink(real(path), buffer, size - 1) < 0 ? -errno : 0;
}

static int on_readdir(const char *path, void *buffer, fuse_fill_dir_t add, off_t offset,
                      struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
    /* A folder that has just been deleted has no path. */
    DIR *listing = opendir(path ? real(path) : "");

    (void)offset, (void)file, (void)flags;
    if (!listing)
        return -errno;
    for (const struct dirent *entry; (entry = readdir(listing));)
        add(buffer, entry->d_name, NULL, 0, 0);
    return closedir(listing);
}

static int on_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
    int fd = open(real(path), file->flags, mode);
    struct handle *handle = fd < 0 ? NULL : malloc(sizeof *handle);

    if (!handle)
        return -errno;
    *handle = (struct handle){fd, lseek(fd, 0, SEEK_END), false};
    file->fh = (uint64_t)handle;
    return 0;
}

/* Twice in a row, since the kernel itself tries once more. */
static int on_open(const char *path, struct fuse_file_info *file)
{
    static atomic_int calls;
    static atomic_int last_victim;
    pid_t caller = fuse_get_context()->pid;

    if (!strstr(path, ".json"))
        return on_create(path, 0, file);
    if (atomic_compare_exchange_strong(&last_victim, &caller, 0))
        return -ESTALE;
    if (!strikes(&calls, 23, "stale"))
        return on_create(path, 0, file);
    last_victim = fuse_get_context()->pid;
    return -ESTALE;
}

static int on_read(const char *path, char *buffer, size_t size, off_t offset,
                   struct fuse_file_info *file)
{
    (void)path;
    return result_of(pread(handle_of(file)->fd, buffer, size, offset));
}

static int on_write(const char *path, const char *buffer, size_t size, off_t offset,
                    struct fuse_file_info *file)
{
    int cause = shortage("write");
    ssize_t written = pwrite(handle_of(file)->fd, buffer, cause ? size / 2 : size, offset);

    (void)path;
    handle_of(file)->is_dirty = true;
    return cause ? -cause : result_of(written);
}

static int save(struct handle *handle, const char *operation)
{
    int cause = handle->is_dirty ? shortage(operation) : 0;

    if (cause && ftruncate(handle->fd, handle->saved) < 0)
        return -errno;
    handle->saved = lseek(handle->fd, 0, SEEK_END);
    return -cause;
}

static int on_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
    (void)path, (void)data_only;
    return save(handle_of(file), "fsync");
}

static int on_flush(const char *path, struct fuse_file_info *file)
{
    (void)path;
    return save(handle_of(file), "close");
}

static int on_release(const char *path, struct fuse_file_info *file)
{
    (void)path;
    close(handle_of(file)->fd);
    free(handle_of(file));
    return 0;
}

static int on_rename(const char *from, const char *to, unsigned flags)
{
    static atomic_int calls;

    if (flags && faccessat(control, "no-flags", F_OK, 0) == 0)
        return -EINVAL;
    if (renameat2(AT_FDCWD, real(from), AT_FDCWD, real(to), flags) < 0)
        return -errno;
    return strikes(&calls, 3, "rename") ? -ENOENT : 0;
}

static int on_link(const char *from, const char *to)
{
    static atomic_int calls;

    if (faccessat(control, "no-links", F_OK, 0) == 0)
        return -EPERM;
    return link(real(from), real(to)) < 0 ? -errno : strikes(&calls, 3, "link") ? -EEXIST : 0;
}

static int on_mkdir(const char *path, mode_t mode)
{
    static atomic_int calls;

    return mkdir(real(path), mode) < 0 ? -errno : strikes(&calls, 5, "mkdir") ? -EEXIST : 0;
}

static int on_unlink(const char *path)
{
    return result_of(unlink(real(path)));
}

static int on_rmdir(const char *path)
{
    return result_of(rmdir(real(path)));
}

static int on_symlink(const char *target, const char *path)
{
    return result_of(symlink(target, real(path)));
}

static int on_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
    return result_of(file ? fchmod(handle_of(file)->fd, mode) : chmod(real(path), mode));
}

static int on_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
    return result_of(file ? futimens(handle_of(file)->fd, times)
                          : utimensat(AT_FDCWD, real(path), times, AT_SYMLINK_NOFOLLOW));
}

static int on_flock(const char *path, struct fuse_file_info *file, int operation)
{
    (void)path, (void)file, (void)operation;
    return -ENOLCK;
}

static int on_lock(const char *path, struct fuse_file_info *file, int command, struct flock *lock)
{
    (void)command;
    return lock->l_type == F_UNLCK ? 0 : on_flock(path, file, 0);
}

static void *on_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
    (void)connection;
    config->negative_timeout = 1;
    config->attr_timeout = config->entry_timeout = 0;
    config->use_ino = config->hard_remove = 1;
    umask(0);
    return fchdir((int)(intptr_t)fuse_get_context()->private_data) < 0 ? (abort(), NULL) : NULL;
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
    /* clang-format off */
    static const struct fuse_operations operations = {
        .init = on_init, .getattr = on_getattr, .readlink = on_readlink, .readdir = on_readdir,
        .create = on_create, .open = on_open, .read = on_read, .write = on_write,
        .fsync = on_fsync, .flush = on_flush, .release = on_release, .rename = on_rename,
        .link = on_link, .mkdir = on_mkdir, .unlink = on_unlink, .rmdir = on_rmdir,
        .symlink = on_symlink, .chmod = on_chmod, .utimens = on_utimens, .flock = on_flock,
        .lock = on_lock};
    /* clang-format on */
    pthread_t watcher;

    if (argc != 4)
        return 2;
    intptr_t folder = open(argv[1], O_RDONLY | O_DIRECTORY);
    control = open(argv[3], O_RDONLY | O_DIRECTORY);
    faults = openat(control, "faults", O_WRONLY | O_CREAT | O_APPEND, 0644);
    pthread_create(&watcher, NULL, end_with_input, NULL);
    char *words[] = {argv[0], argv[2], "-f", "-oallow_other,auto_unmount,exec,max_idle_threads=10",
                     NULL};
    return fuse_main(4, words, &operations, (void *)folder); /* NOLINT(performance-no-int-to-ptr) */
}
