#include "plugins/data/extract.h"

#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/pool.h"
#include "os/spawn.h"

enum {
    MOST_UNPACKERS = 8,
    LONGEST_UNPACKING = 7 * 24 * 3600,
};

struct unpacking {
    const struct data_listing *listing;
    const char *work;
    _Atomic long *done;
    struct strvec env;
    bool has_unzip;
};

static int run_unpacker(const struct unpacking *unpacking, const char *archive, const char *folder,
                        struct error *err)
{
    const char *const *tar =
        WORDS("tar", "-x", "--no-same-owner", "--no-same-permissions", "-f", archive, "-C", folder);
    const char *const *unzip = WORDS("unzip", "-qq", "-o", archive, "-d", folder);
    const char *const *python = WORDS("python3", "-I", "-m", "zipfile", "-e", archive, folder);
    const char *const *argv = !text_ends_with(archive, ".zip") ? tar
                              : unpacking->has_unzip           ? unzip
                                                               : python;
    AUTO_RESULT result = {0};
    struct command command = {.argv = argv, .env = &unpacking->env, .timeout = LONGEST_UNPACKING};

    if (folder_make(folder, err) == 0 && command_run(&command, &result, err) == 0)
        return 0;
    err->message[strcspn(err->message, "\n")] = '\0';
    return -1;
}

static char *folder_for(const char *work, size_t item)
{
    return xformat("%s/archive-%zu", work, item);
}

static int unpack_one(size_t item, void *context, struct error *err)
{
    struct unpacking *unpacking = context;
    const struct data_file *file = &unpacking->listing->files[item];

    if (file->kind != DATA_ARCHIVE)
        return 0;
    AUTO_FREE char *archive = path_join(unpacking->listing->folder, file->name);
    AUTO_FREE char *folder = folder_for(unpacking->work, item);
    if (run_unpacker(unpacking, archive, folder, err) < 0)
        return error_wrap(err, "cannot unpack %s", archive);
    *unpacking->done += file->version.size;
    return 0;
}

static bool is_real_folder(const char *path)
{
    struct stat info;

    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

/* rename() follows no link at the end of a path, and we descend only into real folders. */
static int merge(const char *from, const char *to, struct error *err)
{
    bool is_folder = is_real_folder(from);
    AUTO_STRVEC names = {0};

    if (is_folder)
        chmod(from, 0755);
    if (!is_folder || !is_real_folder(to))
        return rename(from, to) < 0 ? error_errno(err, "cannot create %s", to) : 0;
    if (folder_list(from, &names, err) < 0)
        return -1;
    chmod(to, 0755);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *from_below = path_join(from, names.items[i]);
        AUTO_FREE char *to_below = path_join(to, names.items[i]);
        if (merge(from_below, to_below, err) < 0)
            return -1;
    }
    return 0;
}

int archives_unpack(const struct data_listing *listing, const char *work, const char *target,
                    _Atomic long *done, struct error *err)
{
    AUTO_FREE char *unzip = path_find_program("unzip");
    struct unpacking unpacking = {
        .listing = listing, .work = work, .done = done, .has_unzip = unzip};

    /* These could switch the programs' own guards off. */
    env_inherit(&unpacking.env);
    env_remove(&unpacking.env, WORDS("TAR_OPTIONS", "UNZIP", "UNZIPOPT"), NULL);
    int result = pool_try(listing->count, MOST_UNPACKERS, unpack_one, &unpacking, err);
    strvec_free(&unpacking.env);
    for (size_t i = 0; i < listing->count && result == 0; i++) {
        if (listing->files[i].kind != DATA_ARCHIVE)
            continue;
        AUTO_FREE char *unpacked = folder_for(work, i);
        AUTO_FREE char *place = path_join(target, listing->files[i].name);
        AUTO_FREE char *parent = path_parent(place);
        if (merge(unpacked, parent, err) < 0)
            return error_wrap(err, "%s clashes with another file", listing->files[i].name);
    }
    return result;
}
