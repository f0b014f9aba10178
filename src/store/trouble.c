#include "store/trouble.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "os/file.h"
#include "os/path.h"

static char *home;
static char *_Atomic first;

void trouble_add(const char *message)
{
    char *copy = xstrdup(message);

    if (!atomic_compare_exchange_strong(&first, &(char *){NULL}, copy))
        free(copy);
}

static void take_failure(const char *path, int cause)
{
    AUTO_FREE char *message = xformat("cannot read %s: %s", path, strerror(cause));

    /* Records are in any runs_dir, always in a folder of that name. */
    if (path_below(home, path) || strstr(path, "/records/") || !strcmp(path_name(path), "records"))
        trouble_add(message);
}

void trouble_watch(const struct store *store)
{
    string_replace(&home, xstrdup(store->home));
    file_watch_failures(take_failure);
}

int trouble_check(struct error *err)
{
    return first ? error_set(err, "%s", first) : 0;
}
