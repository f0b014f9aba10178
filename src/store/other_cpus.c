#include "store/other_cpus.h"

#include <errno.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"

#define NAME "stint-" STINT_VERSION "-"
#define MISSING                                                                                    \
    "%s has another kind of CPU, %s; build stint " STINT_VERSION " on such a machine, with "       \
    "'make', and copy its build/stint to %s here"

static const char *own_cpu(void)
{
    static struct utsname system;

    if (!*system.machine)
        uname(&system);
    return system.machine;
}

static void list_places(const struct store *store, struct strvec *folders)
{
    AUTO_FREE char *bin = path_parent(own_program());
    AUTO_FREE char *prefix = path_parent(bin);

    strvec_add_owned(folders, store_path(store, STORE_BINARIES));
    strvec_add_owned(folders, path_join(prefix, "lib/stint"));
}

char *other_cpu_binary(const struct store *store, const char *cpu, const char *host,
                       struct error *err)
{
    AUTO_STRVEC folders = {0};

    list_places(store, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_FREE char *path = xformat("%s/" NAME "%s", folders.items[i], cpu);
        if (file_exists(path))
            return TAKE(path);
    }
    AUTO_FREE char *wanted = xformat("%s/" NAME "%s", folders.items[0], cpu);
    return error_usage(err, MISSING, host, cpu, wanted), NULL;
}

static int keep(const char *folder, const char *name, const char *program, struct error *err)
{
    const char *cpu = text_after(name, NAME);

    if (!cpu || text_equal(cpu, own_cpu()))
        return 0;
    AUTO_FREE char *copy = xformat("%s-%s", program, cpu);
    AUTO_FREE char *original = path_join(folder, name);
    AUTO_FREE char *way_back = xformat("%s-%s", program, own_cpu());
    AUTO_STRBUF content = {0};

    if (file_size(copy) == file_size(original) && file_exists(copy))
        return 0;
    /* A job there may submit its successor, and that may land on a node of our kind. */
    if (symlink(path_name(program), way_back) < 0 && errno != EEXIST)
        return error_errno(err, "cannot create %s", way_back);
    return file_read(original, &content, err) < 0
               ? -1
               : file_publish(copy, &content, 0555, DURABLE, err);
}

int other_cpus_keep(const struct store *store, const char *program, struct error *err)
{
    AUTO_STRVEC folders = {0};
    AUTO_STRVEC seen = {0};

    list_places(store, &folders);
    for (size_t i = 0; i < folders.count; i++) {
        AUTO_STRVEC names = {0};
        folder_list(folders.items[i], &names, NULL);
        for (size_t j = 0; j < names.count; j++) {
            if (!strvec_has(&seen, names.items[j]) &&
                keep(folders.items[i], names.items[j], program, err) < 0)
                return -1;
            strvec_add(&seen, names.items[j]);
        }
    }
    return 0;
}

char *other_cpus_choice(const char *node)
{
    return xformat("cpu=$(command -p uname -m); folder=${1%%/*}; "
                   "if [ \"${cpu:-%s}\" = %s ]; then printf %%s \"$1\"; "
                   "elif [ -x \"$folder/stint-$cpu\" ]; then printf %%s \"$folder/stint-$cpu\"; "
                   "else printf '%%s\\n' \"stint: " MISSING ", then resume\" >&2; echo false; fi",
                   own_cpu(), own_cpu(), node, "$cpu",
                   "${folder%/" STORE_PROGRAMS "/*}/" STORE_BINARIES "/" NAME "$cpu");
}
