#include "client/remote/download.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"

static void drop_file(struct download *download)
{
    if (download->head) {
        fd_close(&download->folder);
        fd_close(&download->part);
    }
    json_decref(TAKE(download->head));
}

void download_free(struct download *download)
{
    drop_file(download);
    strbuf_free(&download->unread);
    strvec_free(&download->changed);
    json_decref(download->names);
}

/* The folder that is to hold the file, reached without following any link. */
static int open_folder_of(const struct download *download, const struct result *file)
{
    const char *name = file->name;
    AUTO_STRVEC parts = {0};
    AUTO_FREE char *printable = text_printable(name);

    strvec_split(&parts, name, '/');
    if (!parts.count || strvec_has(&parts, "") || strvec_has(&parts, ".") ||
        strvec_has(&parts, ".."))
        return error_set(download->err, "refusing '%s', which would not be inside %s", printable,
                         download->to);
    if (folder_make(download->to, download->err) < 0)
        return -1;
    int folder = file_open(download->to, O_RDONLY | O_DIRECTORY, 0);
    for (size_t i = 0; folder >= 0 && i + 1 < parts.count; i++) {
        AUTO_CLOSE parent = folder;
        mkdirat(parent, parts.items[i], 0777 & ~(mode_t)file->withheld);
        folder = openat(parent, parts.items[i], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return folder < 0
               ? error_errno(download->err,
                             "cannot write %s in %s, where a link or a file may be in its way",
                             printable, download->to)
               : folder;
}

/* Named for the version too, so that the halves of two are never joined. */
static char *part_name(const struct result *file)
{
    AUTO_FREE char *version = xformat("%s %ld %ld", file->name, file->size, file->modified);

    return xformat(".stint-%s.part", hash_text(version).hex);
}

static struct timespec time_of(const struct result *file)
{
    return (struct timespec){file->modified / 1000000000, labs(file->modified % 1000000000)};
}

/* A Mac's disk takes Best.pt and best.pt for one file, and the second would replace the first. */
static int check_place(struct download *download, int folder, const char *name, bool is_kept)
{
    struct stat info;

    if (fstatat(folder, path_name(name), &info, AT_SYMLINK_NOFOLLOW) < 0 || info.st_nlink != 1)
        return 0;
    AUTO_FREE char *inode = xformat("%ju:%ju", (uintmax_t)info.st_dev, (uintmax_t)info.st_ino);
    AUTO_FREE char *printable = text_printable(name);
    const char *first = json_get_text(download->names, inode);
    if (first && !text_equal(first, printable))
        return error_usage(download->err,
                           "the disk of %s takes '%s' and '%s' for one name; fetch one of them at "
                           "a time, each to a folder of its own",
                           download->to, first, printable);
    if (is_kept)
        json_set_text(download->names, inode, printable);
    return 0;
}

json_t *download_plan(struct download *download, const json_t *list)
{
    AUTO_JSON *wanted = json_object();

    drop_file(download);
    strbuf_set_length(&download->unread, 0);
    json_decref(download->names);
    download->names = json_object();
    for (size_t i = 0; i < json_array_size(list); i++) {
        struct result file = {.name = ""};
        struct stat info;
        record_read(result_fields, &file, json_array_get(list, i));
        AUTO_CLOSE folder = open_folder_of(download, &file);
        AUTO_FREE char *part = part_name(&file);
        if (folder < 0)
            return NULL;
        if (fstatat(folder, path_name(file.name), &info, AT_SYMLINK_NOFOLLOW) == 0 &&
            S_ISREG(info.st_mode) && info.st_size == file.size &&
            info.st_mtime == time_of(&file).tv_sec &&
            (!info.st_mtim.tv_nsec || info.st_mtim.tv_nsec == time_of(&file).tv_nsec)) {
            if (check_place(download, folder, file.name, true) < 0)
                return NULL;
            continue;
        }
        long have = fstatat(folder, part, &info, AT_SYMLINK_NOFOLLOW) == 0 ? info.st_size : 0;
        struct result ask = {
            .size = file.size, .modified = file.modified, .offset = MIN(have, file.size)};
        json_object_set_new(wanted, hash_text(file.name).hex,
                            record_write(result_fields, &ask, json_object()));
    }
    return TAKE(wanted);
}

static int begin_file(struct download *download, const char *line)
{
    struct result *file = &download->file;

    *file = (struct result){.name = ""};
    download->head = json_read(line, strlen(line)) ?: json_object();
    record_read(result_fields, file, download->head);
    download->part = -1;
    download->folder = open_folder_of(download, file);
    if (download->folder < 0)
        return -1;
    AUTO_FREE char *part = part_name(file);
    download->part =
        openat(download->folder, part, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_CLOEXEC,
               (file->is_program ? 0777 : 0666) & ~(mode_t)file->withheld);
    if (download->part < 0 || ftruncate(download->part, file->offset) < 0)
        return error_errno(download->err, "cannot write in %s", download->to);
    return 0;
}

static int end_file(struct download *download, bool is_whole)
{
    const struct result *file = &download->file;
    AUTO_FREE char *part = part_name(file);

    if (!is_whole) {
        strvec_add_owned(&download->changed, text_printable(file->name));
        unlinkat(download->folder, part, 0);
    } else if (check_place(download, download->folder, file->name, false) < 0) {
        unlinkat(download->folder, part, 0);
        return -1;
    } else if (futimens(download->part, (struct timespec[]){{0, UTIME_OMIT}, time_of(file)}) < 0 ||
               fsync(download->part) < 0 ||
               renameat(download->folder, part, download->folder, path_name(file->name)) < 0) {
        AUTO_FREE char *printable = text_printable(file->name);
        return error_errno(download->err, "cannot write %s in %s", printable, download->to);
    }
    if (is_whole)
        check_place(download, download->folder, file->name, true);
    download->files += is_whole;
    drop_file(download);
    return 0;
}

/* 1 if it has used some of what is unread. */
static int advance(struct download *download)
{
    struct strbuf *unread = &download->unread;
    struct result *file = &download->file;

    if (!download->head) {
        AUTO_FREE char *line = strbuf_shift_line(unread);
        return !line ? 0 : begin_file(download, line) < 0 ? -1 : 1;
    }
    if (file->offset >= file->size) {
        bool is_whole = *unread->data == '.';
        strbuf_drop_front(unread, 1);
        return end_file(download, is_whole) < 0 ? -1 : 1;
    }
    size_t length = MIN(unread->length, (size_t)(file->size - file->offset));
    if (fd_write_all(download->part, unread->data, length) < 0)
        return error_errno(download->err, "cannot write in %s", download->to);
    file->offset += (long)length;
    download->bytes += (long)length;
    strbuf_drop_front(unread, length);
    return 1;
}

bool download_take(const struct strbuf *bytes, void *context)
{
    struct download *download = context;
    int step = 1;

    strbuf_add(&download->unread, bytes->data, bytes->length);
    while (step > 0 && download->unread.length)
        step = advance(download);
    return step >= 0;
}
