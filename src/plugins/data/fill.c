#include "plugins/data/fill.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "plugins/data/extract.h"
#include "plugins/data/peers.h"
#include "plugins/data/transfer.h"

enum {
    BLOCK_BYTES = 4096,
    LARGE_FILE = 1 << 20,
    SMALL_FILES_PER_LOOK = 256, /* Between looks at the free space. */
    PEER_CONNECTIONS = 4,
};

/* The bits of a file's `state`. */
enum {
    PRESENT = 1, /* As a link, or as a copy. */
    COPY = 2,
    WANTED = 4,
};

PRINTF(2, 3) static void report(const struct fill *fill, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    AUTO_FREE char *text = xvformat(format, args);
    va_end(args);
    fill->report(text, fill->context);
}

static void for_each_file(struct fill *fill, pool_task *task)
{
    pool_run(fill->listing->count, POOL_MOST_WORKERS, task, fill);
}

/* Every part of the path ends up a real folder, so nothing is ever written through a link. */
static int make_folder(int files_fd, const char *name, size_t length)
{
    AUTO_FREE char *path = xstrndup(name, length);
    const char *slash = strrchr(path, '/');
    struct stat info;

    if (slash && make_folder(files_fd, name, (size_t)(slash - path)) < 0)
        return -1;
    if (fstatat(files_fd, path, &info, AT_SYMLINK_NOFOLLOW) == 0) {
        if (S_ISDIR(info.st_mode))
            return 0;
        unlinkat(files_fd, path, 0);
    }
    return mkdirat(files_fd, path, 0755) < 0 && errno != EEXIST ? -1 : 0;
}

static int make_folders(const struct fill *fill, struct error *err)
{
    const char *last = "";
    size_t last_length = 0;

    for (size_t i = 0; i < fill->listing->count; i++) {
        const struct data_file *file = &fill->listing->files[i];
        const char *end =
            file->kind == DATA_FOLDER ? strchr(file->name, '\0') : strrchr(file->name, '/');
        size_t length = end ? (size_t)(end - file->name) : 0;
        if (!length || (length == last_length && memcmp(last, file->name, length) == 0))
            continue;
        if (make_folder(fill->files_fd, file->name, length) < 0)
            return error_errno(err, "cannot create a folder in %s", fill->view->files);
        last = file->name;
        last_length = length;
    }
    return 0;
}

static void survey_file(size_t item, size_t worker, void *context)
{
    struct fill *fill = context;
    struct data_file *file = &fill->listing->files[item];
    struct stat info;

    (void)worker;
    if (file->kind == DATA_FOLDER || file->kind == DATA_ARCHIVE || (file->state & COPY) ||
        fstatat(fill->files_fd, file->name, &info, AT_SYMLINK_NOFOLLOW) < 0)
        return;
    if (file->kind == DATA_FILE && version_is_in_copy(&file->version, &info)) {
        file->state = PRESENT | COPY;
        fill->counts->reused += file->version.size;
    } else if (S_ISLNK(info.st_mode) || unlinkat(fill->files_fd, file->name, 0) < 0) {
        /* Anything else is a copy that some program has written to. */
        file->state = PRESENT;
    }
}

static long blocks_for(const struct data_file *file)
{
    return (file->version.size + BLOCK_BYTES - 1) / BLOCK_BYTES * BLOCK_BYTES;
}

struct choice {
    long files;
    long disk_bytes;
};

/* Marks the files to copy, by priority, within `max` and `room`. */
static struct choice choose(struct fill *fill, long room)
{
    long allowance = fill->set->max - fill->counts->reused - fill->counts->copied;
    struct choice choice = {0};
    long wanted = 0;

    for (size_t i = 0; i < fill->listing->count; i++) {
        struct data_file *file = &fill->listing->files[i];
        file->state &= (uint8_t)~WANTED;
        if (file->kind != DATA_FILE || (file->state & COPY) ||
            file->version.size > allowance - wanted || blocks_for(file) > room - choice.disk_bytes)
            continue;
        file->state |= WANTED;
        wanted += file->version.size;
        choice.files++;
        choice.disk_bytes += blocks_for(file);
    }
    fill->counts->wanted = fill->counts->copied + wanted;
    return choice;
}

int fill_open(struct fill *fill, struct error *err)
{
    fill->files_fd = file_open(fill->view->files, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    if (fill->files_fd < 0)
        return error_errno(err, "cannot open %s", fill->view->files);
    if (make_folders(fill, err) < 0)
        return -1;
    if (!fill->view->is_new)
        for_each_file(fill, survey_file);
    choose(fill, INT64_MAX);
    return 0;
}

void fill_close(struct fill *fill)
{
    for (size_t i = 0; i < COUNT_OF(fill->landing); i++)
        if (fill->landing[i] > 0)
            fd_close(&fill->landing[i]);
    if (fill->files_fd > 0)
        fd_close(&fill->files_fd);
    work_folder_remove(&fill->work);
}

static void link_file(size_t item, size_t worker, void *context)
{
    struct fill *fill = context;
    struct data_file *file = &fill->listing->files[item];

    (void)worker;
    if (file->kind == DATA_FOLDER || file->kind == DATA_ARCHIVE || (file->state & PRESENT))
        return;
    AUTO_FREE char *target = path_join(fill->listing->folder, file->name);
    if (symlinkat(target, fill->files_fd, file->name) == 0 || errno == EEXIST)
        file->state |= PRESENT;
    else
        fill->link_errno = errno;
}

int fill_link_rest(struct fill *fill, struct error *err)
{
    for_each_file(fill, link_file);
    errno = fill->link_errno;
    return errno ? error_errno(err, "cannot create links in %s", fill->view->files) : 0;
}

/* With a folder each, workers do not queue for one folder's lock while they create files. */
static int landing_folder(struct fill *fill, size_t worker)
{
    if (fill->landing[worker] <= 0) {
        AUTO_FREE char *path = xformat("%s/%zu", fill->work.path, worker);
        fill->landing[worker] =
            mkdir(path, 0700) < 0 ? -1 : file_open(path, O_RDONLY | O_DIRECTORY, 0);
    }
    return fill->landing[worker];
}

/* Gives the worker's file its name in the view if `is_whole`, and otherwise removes it. */
static int land(struct fill *fill, int folder, struct data_file *file, bool is_whole)
{
    if (is_whole && renameat(folder, "part", fill->files_fd, file->name) == 0) {
        file->state = PRESENT | COPY;
        return 0;
    }
    int cause = errno;
    unlinkat(folder, "part", 0);
    errno = cause;
    return -1;
}

static bool source_is_unchanged(int source, const struct data_file *file)
{
    struct stat info;

    if (fstat(source, &info) < 0)
        return false;
    struct file_version now = version_of_source(&info);
    errno = ENODATA;
    return memcmp(&now, &file->version, sizeof now) == 0;
}

static int receive(struct fill *fill, size_t worker, struct data_file *file, int from,
                   bool is_source)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {file->version.seconds, file->version.mix}};
    int folder = landing_folder(fill, worker);
    /* Read-only, since other jobs share it. */
    int copy = folder < 0 ? -1
                          : openat(folder, "part", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                   file->is_executable ? 0555 : 0444);

    if (copy < 0)
        return -1;
    bool is_whole = transfer(from, copy, file->version.size, &fill->counts->moved) == 0 &&
                    (!is_source || source_is_unchanged(from, file)) && futimens(copy, times) == 0;
    if (land(fill, folder, file, close(copy) == 0 && is_whole) < 0)
        return -1;
    fill->counts->copied += file->version.size;
    return 0;
}

static void note_full(struct fill *fill)
{
    if (!atomic_exchange(&fill->is_full, true))
        report(fill, "the scratch disk has filled up; the rest is read from the source");
}

/* Others write to the disk too, so the room that the choice was based on may be gone. */
static bool should_copy(struct fill *fill, size_t item)
{
    const struct data_file *file = &fill->listing->files[item];

    if (!(file->state & WANTED) || fill->is_full)
        return false;
    if ((file->version.size >= LARGE_FILE || item % SMALL_FILES_PER_LOOK == 0) &&
        disk_room(fill->view->root) < 0)
        note_full(fill);
    return !fill->is_full;
}

static void copy_from_source(size_t item, size_t worker, void *context)
{
    struct fill *fill = context;
    struct data_file *file = &fill->listing->files[item];

    if (!should_copy(fill, item))
        return;
    AUTO_CLOSE source = openat(fill->listing->folder_fd, file->name, O_RDONLY | O_CLOEXEC);
    if (source >= 0 && receive(fill, worker, file, source, true) == 0)
        return;
    if (errno == ENOSPC || errno == EDQUOT)
        note_full(fill);
    else if (!atomic_exchange(&fill->has_complained, true))
        report(fill, "%s stays a link: %s", file->name,
               errno == ENODATA ? "it changed while it was copied" : strerror(errno));
}

struct reuse {
    struct fill *fill;
    struct strvec views;
};

static void reuse_file(size_t item, size_t worker, void *context)
{
    struct reuse *reuse = context;
    struct fill *fill = reuse->fill;
    struct data_file *file = &fill->listing->files[item];
    struct stat info;

    for (size_t i = 0; i < reuse->views.count && (file->state & WANTED); i++) {
        AUTO_FREE char *other = xformat("%s/files/%s", reuse->views.items[i], file->name);
        if (lstat(other, &info) < 0 || !version_is_in_copy(&file->version, &info))
            continue;
        int folder = landing_folder(fill, worker);
        if (land(fill, folder, file, linkat(AT_FDCWD, other, folder, "part", 0) == 0) == 0)
            fill->counts->reused += file->version.size;
    }
}

static void reuse_other_views(struct fill *fill)
{
    struct reuse reuse = {.fill = fill};

    cache_list_views(fill->view->root, fill->listing->folder, &reuse.views);
    int own = words_find(strvec_words(&reuse.views), fill->view->folder);
    if (own >= 0)
        strvec_remove(&reuse.views, (size_t)own);
    if (reuse.views.count)
        pool_run(fill->listing->count, POOL_MOST_WORKERS, reuse_file, &reuse);
    strvec_free(&reuse.views);
}

struct fetch {
    struct fill *fill;
    struct peer peers[PEER_CONNECTIONS];
};

static void fetch_file(size_t item, size_t worker, void *context)
{
    struct fetch *fetch = context;
    struct peer *peer = &fetch->peers[worker];
    struct data_file *file = &fetch->fill->listing->files[item];

    if (!should_copy(fetch->fill, item) || !peer_request(peer, file))
        return;
    if (receive(fetch->fill, worker, file, peer->socket, false) == 0)
        fetch->fill->counts->from_peers += file->version.size;
    else
        peer_close(peer);
}

static long count_wanted(const struct fill *fill)
{
    long count = 0;

    for (size_t i = 0; i < fill->listing->count; i++)
        count += (fill->listing->files[i].state & WANTED) != 0;
    return count;
}

static void fetch_from(struct fill *fill, const char *host, const char *scratch)
{
    size_t wanted = (size_t)count_wanted(fill);
    struct fetch fetch = {.fill = fill};
    long before = fill->counts->from_peers;
    AUTO_ERROR err = {0};
    size_t open = 0;

    while (open < MIN(wanted, PEER_CONNECTIONS) &&
           peer_connect(&fetch.peers[open], host, scratch, fill->listing->folder, &err) == 0)
        open++;
    if (open)
        pool_run(fill->listing->count, open, fetch_file, &fetch);
    for (size_t i = 0; i < open; i++)
        peer_close(&fetch.peers[i]);
    AUTO_FREE char *size = size_format(fill->counts->from_peers - before);
    if (open)
        report(fill, "took %s from %s", size, host);
    else if (wanted)
        report(fill, "took nothing from %s: %s", host, err.message);
}

static void copy_files(struct fill *fill, const char *scratch, const struct assignment *run)
{
    const char *root = fill->view->root;
    AUTO_STRVEC peers = {0};

    choose(fill, INT64_MAX);
    reuse_other_views(fill);
    cache_view_supersede(fill->view);
    struct choice all = choose(fill, INT64_MAX);
    cache_make_room(root, all.disk_bytes);
    long room = disk_room(root);
    struct choice fitting = choose(fill, MAX(room, 0));
    if (fitting.files < all.files)
        report(fill, "the scratch disk has room for %ld of the %ld files still to copy",
               fitting.files, all.files);
    if (fitting.files)
        peers_choose(run, fill->set, &peers);
    for (size_t i = 0; i < peers.count && !fill->is_full; i++)
        fetch_from(fill, peers.items[i], scratch);
    for_each_file(fill, copy_from_source);
}

static long archive_bytes(const struct data_listing *listing)
{
    long bytes = 0;

    for (size_t i = 0; i < listing->count; i++)
        bytes +=
            listing->files[i].kind == DATA_ARCHIVE ? MAX(listing->files[i].version.size, 1) : 0;
    return bytes;
}

/* The mark holds the size of the result, which shows if a site's cleaner has been at it. */
static bool is_unpacked(const struct fill *fill, const char *mark)
{
    AUTO_FREE char *text = file_read_text(mark);
    long size;

    return text && number_parse(text, &size) && tree_size(fill->view->files) >= size;
}

static int unpack(struct fill *fill, long bytes, struct error *err)
{
    struct fill_counts *counts = fill->counts;

    counts->phase = FILL_UNPACKING;
    counts->wanted += bytes;
    cache_make_room(fill->view->root, 2 * bytes);
    if (archives_unpack(fill->listing, fill->work.path, fill->view->files, &counts->moved, err) < 0)
        return -1;
    counts->phase = FILL_COPYING;
    return 0;
}

static int lock_source(struct fill *fill)
{
    fill->counts->phase = FILL_QUEUED;
    int lock = disk_lock(fill->view->source_folder, LOCK_EX);
    fill->counts->phase = FILL_COPYING;
    return lock;
}

int fill_copy(struct fill *fill, const char *scratch, const struct assignment *run,
              struct error *err)
{
    AUTO_FREE char *begun = path_join(fill->view->folder, "begun");
    AUTO_FREE char *mark = path_join(fill->view->folder, "unpacked");
    long archives = archive_bytes(fill->listing);
    bool must_unpack = archives && !is_unpacked(fill, mark);
    bool has_work = must_unpack || count_wanted(fill);
    AUTO_CLOSE turn = has_work ? lock_source(fill) : -1;

    if (has_work && file_exists(begun)) {
        for_each_file(fill, survey_file);
        must_unpack = must_unpack && !is_unpacked(fill, mark);
    }
    if (has_work) {
        if (file_write(begun, "", 0, 0600, err) < 0 ||
            work_folder_make(&fill->work, fill->view->root, err) < 0 ||
            (must_unpack && unpack(fill, archives, err) < 0))
            return -1;
        copy_files(fill, scratch, run);
    }
    *(must_unpack ? &fill->counts->copied : &fill->counts->reused) += archives;
    AUTO_FREE char *size = must_unpack ? xformat("%ld", tree_size(fill->view->files)) : NULL;
    return size ? file_write(mark, size, strlen(size), 0600, err) : 0;
}
