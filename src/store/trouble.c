#include "store/trouble.h"

#include <fnmatch.h>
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

/* What programs have made, and the copies of projects, may hold anything. */
static bool is_history(const char *path)
{
    const char *below = path_below(home, path);

    return fnmatch("*/[0-9]*-?????[!/]/" RECORDS "*", path, 0) == 0 ||
           (below && !path_below(STORE_RUNS, below) && !path_below(STORE_PROJECTS, below));
}

static void take_failure(const char *path, int cause)
{
    AUTO_FREE char *message = xformat("cannot read %s: %s", path, strerror(cause));

    if (is_history(path))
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
