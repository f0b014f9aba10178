#include "client/view/run_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"

enum {
    MOST_ENTRIES = 2000,
    LONGEST_TEXT = 256 << 10,
    LARGEST_IMAGE = 8 << 20
};

/* It looks first, so that a device or a pipe is never opened. */
static int open_plain(int folder, const char *name, struct stat *info, struct error *err)
{
    if (fstatat(folder, name, info, AT_SYMLINK_NOFOLLOW) < 0)
        return error_errno(err, "cannot read %s", name);
    if (!S_ISREG(info->st_mode) && !S_ISDIR(info->st_mode))
        return error_set(err, "%s is a link or a special file, and the page opens none", name);
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    return fd < 0 ? error_errno(err, "cannot read %s", name) : fd;
}

static int open_below(const char *root, const char *path, struct stat *info, struct error *err)
{
    AUTO_STRVEC parts = {0};
    int fd = open_plain(AT_FDCWD, root, info, err);

    strvec_split(&parts, path, '/');
    for (size_t i = 0; fd >= 0 && i < parts.count; i++) {
        AUTO_CLOSE folder = fd;
        fd = open_plain(folder, parts.items[i], info, err);
    }
    return fd;
}

static json_t *describe_entry(int folder, const char *name)
{
    struct stat info = {0};
    char target[PATH_MAX];

    fstatat(folder, name, &info, AT_SYMLINK_NOFOLLOW);
    ssize_t length = S_ISLNK(info.st_mode) ? readlinkat(folder, name, target, PATH_MAX - 1) : 0;
    target[MAX(length, 0)] = '\0';
    return json_pack("{sosssIso}", "name", json_text(name), "kind",
                     S_ISDIR(info.st_mode)   ? "folder"
                     : S_ISREG(info.st_mode) ? "file"
                                             : "link",
                     "size", (json_int_t)info.st_size, "target", json_text(target));
}

static json_t *describe_entries(int fd)
{
    DIR *folder = fdopendir(dup(fd));
    json_t *entries = json_array();
    AUTO_STRVEC names = {0};

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (words_find(WORDS(".", ".."), entry->d_name) < 0)
            strvec_add(&names, entry->d_name);
    if (folder)
        closedir(folder);
    strvec_sort(&names);
    for (size_t i = 0; i < MIN(names.count, MOST_ENTRIES); i++)
        json_array_append_new(entries, describe_entry(fd, names.items[i]));
    return json_pack("{sosI}", "entries", entries, "more",
                     (json_int_t)(names.count - json_array_size(entries)));
}

static const char *image_type(const char *path)
{
    static const char *const types[][2] = {{".png", "png"},    {".jpg", "jpeg"},  {".jpeg", "jpeg"},
                                           {".gif", "gif"},    {".webp", "webp"}, {".bmp", "bmp"},
                                           {".svg", "svg+xml"}};

    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcasecmp(strrchr(path, '.') ?: "", types[i][0]) == 0)
            return types[i][1];
    return NULL;
}

static void add_base64(struct strbuf *out, const struct strbuf *bytes)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

    for (size_t at = 0; at < bytes->length; at += 3) {
        unsigned char three[3] = {0};
        size_t count = MIN(bytes->length - at, 3);
        memcpy(three, bytes->data + at, count);
        int bits = three[0] << 16 | three[1] << 8 | three[2];
        for (size_t i = 0; i < 4; i++)
            strbuf_add(out, i <= count ? &digits[bits >> (18 - 6 * i) & 63] : "=", 1);
    }
}

static json_t *describe_content(int fd, const char *path, off_t size)
{
    const char *type = size <= LARGEST_IMAGE ? image_type(path) : NULL;
    size_t most = type ? LARGEST_IMAGE : LONGEST_TEXT;
    json_t *file = json_pack("{sI}", "size", (json_int_t)size);
    AUTO_STRBUF bytes = {0};
    AUTO_STRBUF address = {0};

    while (bytes.length < most && fd_read_some(fd, &bytes, most - bytes.length) > 0)
        continue;
    if (type) {
        strbuf_format(&address, "data:image/%s;base64,", type);
        add_base64(&address, &bytes);
        json_set_text(file, "image", address.data);
    } else if (strlen(strbuf_text(&bytes)) == bytes.length) {
        json_set_text(file, "text", strbuf_text(&bytes));
        json_set_bool(file, "is_cut", size > LONGEST_TEXT);
    }
    return file;
}

json_t *run_file_describe(const char *root, const char *path, struct error *err)
{
    struct stat info = {0};

    if (*path && !path_stays_inside(path))
        return error_usage(err, "%s is not in the run's folder", path), NULL;
    AUTO_CLOSE fd = open_below(root, path, &info, err);
    if (fd < 0)
        return NULL;
    return S_ISDIR(info.st_mode) ? describe_entries(fd) : describe_content(fd, path, info.st_size);
}
