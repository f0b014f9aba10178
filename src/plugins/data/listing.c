#include "plugins/data/listing.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/source.h"
#include "os/file.h"
#include "os/path.h"
#include "os/pattern.h"
#include "os/pool.h"

enum {
    MISSING_SHOWN = 5,
    LIST_MAX_BYTES = 1 << 30,
    LONGEST_STRETCH = 1024,
    HASH_CHUNK = 65536
};

static bool is_archive_name(const char *name)
{
    for (const char *const *suffix = WORDS(".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2",
                                           ".tar.xz", ".txz", ".tar.zst", ".zip");
         *suffix; suffix++)
        if (text_ends_with(name, *suffix))
            return true;
    return false;
}

struct file_version version_of_source(const struct stat *info)
{
    uint64_t mix = (uint64_t)info->st_mtim.tv_nsec;

    mix = mix * 0x9e3779b97f4a7c15 + (uint64_t)info->st_ctim.tv_sec;
    mix = mix * 0x9e3779b97f4a7c15 + (uint64_t)info->st_ctim.tv_nsec;
    return (struct file_version){info->st_size, info->st_mtim.tv_sec, (int64_t)(mix % 999999937)};
}

bool version_is_in_copy(const struct file_version *version, const struct stat *copy)
{
    /* Some old file systems keep no nanoseconds. */
    return S_ISREG(copy->st_mode) && copy->st_size == version->size &&
           copy->st_mtim.tv_sec == version->seconds &&
           (copy->st_mtim.tv_nsec == version->mix || !copy->st_mtim.tv_nsec);
}

struct lister {
    const struct dataset *set;
    struct data_listing *listing;
    uint32_t rank;
    size_t level; /* Where the files that are being examined begin. */
    size_t stretch;
    pthread_mutex_t lock;
    struct data_listing found; /* Inside this level's folders. */
    struct error problem;
};

static void add_file(struct data_listing *listing, char *name, uint32_t rank, bool is_required)
{
    *APPEND(listing->files, listing->count) =
        (struct data_file){.name = name, .rank = rank, .is_required = is_required};
}

static void add_match(const char *name, void *context)
{
    struct lister *lister = context;

    add_file(lister->listing, xstrdup(name), lister->rank, false);
}

static bool exists(const struct data_listing *listing, const char *name)
{
    struct stat info;

    return fstatat(listing->folder_fd, name, &info, 0) == 0;
}

/* Relative and tidy, with "." for the folder itself. NULL for one that leads outside. */
static char *name_below(const char *from, const char *written)
{
    AUTO_FREE char *joined = path_join(from, written);
    AUTO_FREE char *tidy = path_normalize(joined);
    const char *name = path_below(from, tidy);

    return !name ? NULL : xstrdup(*name ? name : ".");
}

static void add_pattern(const char *written, void *context)
{
    struct lister *lister = context;
    struct data_listing *listing = lister->listing;
    AUTO_FREE char *pattern = name_below(lister->set->from, written);
    size_t first = listing->count;
    bool matched = false;

    if (!pattern) {
        if (!lister->problem.message)
            error_usage(&lister->problem, "'%s' is outside %s; give names below 'from'", written,
                        lister->set->from);
        return;
    }
    AUTO_FREE char *literal = pattern_unescape(pattern);
    lister->rank++;
    /* A list may well hold "clip [1].wav". */
    if (pattern_has_wildcards(pattern) && !exists(listing, literal))
        pattern_match(listing->folder, pattern, add_match, lister);
    for (size_t i = first; i < listing->count && !matched; i++)
        matched = exists(listing, listing->files[i].name);
    if (!matched)
        add_file(listing, TAKE(literal), lister->rank, true);
}

static void add_patterns(struct lister *lister, const char *pattern)
{
    if (!pattern_expand_braces(pattern, add_pattern, lister) && !lister->problem.message)
        error_usage(&lister->problem, "'%s' stands for more than %d names; narrow its ranges",
                    pattern, PATTERN_MOST_NAMES);
}

static void add_list(struct lister *lister)
{
    AUTO_STRBUF text = {0};

    if (source_read(lister->set->list, LIST_MAX_BYTES, &text, &lister->problem) < 0) {
        error_wrap(&lister->problem, "cannot read the list");
        return;
    }
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (*text_trim(line) && *line != '#')
            add_patterns(lister, line);
}

/* A link to one of the folders above it would make the tree endless. */
static bool is_loop(int folder_fd, const char *name, const struct stat *target)
{
    AUTO_FREE char *above = xformat("./%s", name);
    struct stat info;

    if (fstatat(folder_fd, name, &info, AT_SYMLINK_NOFOLLOW) < 0 || !S_ISLNK(info.st_mode))
        return false;
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (fstatat(folder_fd, above, &info, 0) == 0 && info.st_dev == target->st_dev &&
            info.st_ino == target->st_ino)
            return true;
    }
    return false;
}

static DIR *open_folder(int folder_fd, const char *name)
{
    int fd = openat(folder_fd, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);

    if (!folder)
        fd_close(&fd);
    return folder;
}

/* NULL at the end, with errno 0 unless the reading failed. */
static const char *next_name(DIR *folder)
{
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry || (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..")))
            return entry ? entry->d_name : NULL;
    }
}

static void note_unreadable(struct lister *lister, const char *name)
{
    int cause = errno;

    pthread_mutex_lock(&lister->lock);
    if (!lister->problem.message)
        error_usage(&lister->problem, "cannot read %s/%s: %s", lister->set->from, name,
                    strerror(cause));
    pthread_mutex_unlock(&lister->lock);
}

static void read_folder(struct lister *lister, struct data_file *file)
{
    DIR *folder = open_folder(lister->listing->folder_fd, file->name);
    bool is_top = text_equal(file->name, ".");
    AUTO_STRVEC names = {0};

    /* Such as lost+found: through a link, the program is refused just as it would be there. */
    if (!folder && errno == EACCES && !file->is_required) {
        file->kind = DATA_OTHER;
        return;
    }
    for (const char *name; folder && (name = next_name(folder));)
        strvec_add_owned(&names, is_top ? xstrdup(name) : path_join(file->name, name));
    if (errno)
        note_unreadable(lister, file->name);
    if (folder)
        closedir(folder);
    pthread_mutex_lock(&lister->lock);
    for (size_t i = 0; i < names.count; i++)
        add_file(&lister->found, TAKE(names.items[i]), file->rank, false);
    pthread_mutex_unlock(&lister->lock);
}

static void examine(struct lister *lister, struct data_file *file)
{
    int folder_fd = lister->listing->folder_fd;
    struct stat info;

    if (fstatat(folder_fd, file->name, &info, 0) < 0) {
        bool is_absent = errno == ENOENT || errno == ENOTDIR || errno == ELOOP;
        if (!is_absent && (errno != EACCES || file->is_required))
            note_unreadable(lister, file->name);
        bool is_broken_link =
            !file->is_required && fstatat(folder_fd, file->name, &info, AT_SYMLINK_NOFOLLOW) == 0;
        file->kind = is_broken_link ? DATA_OTHER : DATA_MISSING;
    } else if (S_ISREG(info.st_mode)) {
        file->kind = lister->set->extract && is_archive_name(file->name) ? DATA_ARCHIVE : DATA_FILE;
        file->version = version_of_source(&info);
        file->is_executable = info.st_mode & S_IXUSR;
    } else if (S_ISDIR(info.st_mode) && !is_loop(folder_fd, file->name, &info)) {
        file->kind = DATA_FOLDER;
        read_folder(lister, file);
    } else {
        file->kind = DATA_OTHER;
    }
}

/*
 * Each task takes a stretch of neighbours, so that the workers are in different folders. Old
 * kernels and FUSE look up only one name at a time in a folder.
 */
static void examine_stretch(size_t item, size_t worker, void *context)
{
    struct lister *lister = context;
    struct data_listing *listing = lister->listing;
    size_t first = lister->level + item * lister->stretch;

    (void)worker;
    for (size_t i = first; i < MIN(first + lister->stretch, listing->count); i++)
        examine(lister, &listing->files[i]);
}

/* A level of the tree at a time, so that a file server's delays overlap. */
static void examine_all(struct lister *lister)
{
    struct data_listing *listing = lister->listing;

    while (lister->level < listing->count && !lister->problem.message) {
        size_t count = listing->count - lister->level;
        lister->stretch = MIN((count + POOL_MOST_WORKERS - 1) / POOL_MOST_WORKERS, LONGEST_STRETCH);
        pool_run((count + lister->stretch - 1) / lister->stretch, POOL_MOST_WORKERS,
                 examine_stretch, lister);
        lister->level = listing->count;
        for (size_t i = 0; i < lister->found.count; i++)
            *APPEND(listing->files, listing->count) = lister->found.files[i];
        free(lister->found.files);
        lister->found = (struct data_listing){0};
    }
}

static int compare_ranks(const struct data_file *a, const struct data_file *b)
{
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static int by_name(const void *a, const void *b)
{
    int order = strcmp(((const struct data_file *)a)->name, ((const struct data_file *)b)->name);

    return order ? order : compare_ranks(a, b);
}

static int by_priority(const void *a, const void *b)
{
    int order = compare_ranks(a, b);

    return order ? order : by_name(a, b);
}

/* Drops repeats, and what a wildcard only might have matched. The files are sorted by name. */
static void drop_surplus(struct data_listing *listing)
{
    size_t kept = 0;

    for (size_t i = 0; i < listing->count; i++) {
        struct data_file *file = &listing->files[i];
        if ((file->kind == DATA_MISSING && !file->is_required) || text_equal(file->name, ".") ||
            (kept && text_equal(listing->files[kept - 1].name, file->name)))
            free(file->name);
        else
            listing->files[kept++] = *file;
    }
    listing->count = kept;
}

static void summarize(struct data_listing *listing)
{
    AUTO_STRBUF text = {0};

    for (size_t i = 0; i < listing->count; i++) {
        const struct data_file *file = &listing->files[i];
        listing->bytes += file->version.size;
        listing->file_count += file->kind != DATA_FOLDER;
        strbuf_add(&text, file->name, strlen(file->name) + 1);
        strbuf_add(&text, &file->version, sizeof file->version);
        strbuf_add(&text, &file->kind, sizeof file->kind);
        if (text.length < HASH_CHUNK && i + 1 < listing->count)
            continue;
        strbuf_add_text(&text, listing->version.hex);
        listing->version = hash_bytes(text.data, text.length);
        strbuf_set_length(&text, 0);
    }
}

static int refuse_empty(const struct dataset *set, struct error *err)
{
    return error_usage(err, "found no files in %s; make the data first, or correct '%s'", set->from,
                       set->list ? "list" : "from");
}

static int check_complete(const struct data_listing *listing, const struct dataset *set,
                          struct error *err)
{
    AUTO_STRVEC missing = {0};

    for (size_t i = 0; i < listing->count; i++)
        if (listing->files[i].kind == DATA_MISSING)
            strvec_add(&missing, listing->files[i].name);
    AUTO_FREE char *names = strvec_name_some(&missing, MISSING_SHOWN);
    if (missing.count)
        return error_usage(err, "found %ld of %ld file%s in %s; missing: %s",
                           listing->file_count - (long)missing.count, listing->file_count,
                           plural(listing->file_count), set->from, names);
    return listing->count ? 0 : refuse_empty(set, err);
}

static int open_source(struct data_listing *listing, const struct dataset *set, struct error *err)
{
    struct stat info;

    if (stat(set->from, &info) < 0)
        return error_usage(err, "cannot read %s: %s; make the data first, or correct 'from'",
                           set->from, strerror(errno));
    if (!S_ISDIR(info.st_mode) && dataset_names_files(set))
        return error_usage(err, "%s is not a folder, so 'files' and 'list' do not apply",
                           set->from);
    AUTO_FREE char *folder = S_ISDIR(info.st_mode) ? xstrdup(set->from) : path_parent(set->from);
    AUTO_FREE char *real = realpath(folder, NULL);
    listing->folder_fd = real ? file_open(real, O_PATH | O_DIRECTORY, 0) : -1;
    if (listing->folder_fd < 0)
        return error_errno(err, "cannot open %s", folder);
    listing->folder = TAKE(real);
    listing->only_name = S_ISDIR(info.st_mode) ? NULL : xstrdup(path_name(set->from));
    return 0;
}

int data_listing_read(struct data_listing *listing, const struct dataset *set, struct error *err)
{
    struct lister lister = {.set = set, .listing = listing, .lock = PTHREAD_MUTEX_INITIALIZER};

    if (open_source(listing, set, err) < 0)
        return -1;
    if (!dataset_names_files(set))
        add_file(listing, xstrdup(listing->only_name ? listing->only_name : "."), 0, true);
    for (size_t i = 0; i < set->files.count; i++)
        add_patterns(&lister, set->files.items[i]);
    if (set->list)
        add_list(&lister);
    examine_all(&lister);
    AUTO_ERROR problem = lister.problem;
    if (problem.message)
        return error_usage(err, "%s", problem.message);
    if (!listing->count)
        return refuse_empty(set, err);
    qsort(listing->files, listing->count, sizeof *listing->files, by_name);
    drop_surplus(listing);
    summarize(listing);
    if (lister.rank > 1)
        qsort(listing->files, listing->count, sizeof *listing->files, by_priority);
    return check_complete(listing, set, err);
}

void data_listing_free(struct data_listing *listing)
{
    if (listing->folder)
        fd_close(&listing->folder_fd);
    for (size_t i = 0; i < listing->count; i++)
        free(listing->files[i].name);
    free(listing->files);
    free(listing->folder);
    free(listing->only_name);
    *listing = (struct data_listing){0};
}

int dataset_check(const struct dataset *set, struct error *err)
{
    DIR *whole = dataset_names_files(set) ? NULL : open_folder(AT_FDCWD, set->from);
    bool has_files = whole && next_name(whole);
    AUTO_LISTING listing = {0};

    if (whole)
        closedir(whole);
    return has_files ? 0 : data_listing_read(&listing, set, err);
}
