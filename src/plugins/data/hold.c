#include "plugins/data/hold.h"

#include <sys/stat.h>

#include "os/clock.h"
#include "os/file.h"
#include "store/journal_file.h"
#include "store/records.h"

/* A run that was lost leaves no verdict, so only time can end its hold. */
static const double longest_absence = 14 * 24 * 3600;

struct hash hold_owner(const struct assignment *run)
{
    return hash_text(run->records);
}

int hold_write(const char *path, const struct assignment *run, long attempt, struct error *err)
{
    AUTO_JSON *hold = json_object();
    AUTO_STRBUF line = {0};

    json_set_text(hold, "home", run->store->home);
    json_set_text(hold, "records", run->records);
    json_set_long(hold, "submission", run->plan->id);
    json_set_long(hold, "index", run->index);
    json_set_long(hold, "round", run->round);
    json_set_long(hold, "attempt", attempt);
    json_write_line(&line, hold);
    return file_write(path, line.data, line.length, 0600, err);
}

/* Also true if its records have been deleted. */
static bool has_ended(const json_t *hold)
{
    CLEANUP(attempts_free) struct attempts attempts = {0};

    if (attempts_read(json_get_text_or(hold, "records", ""), json_get_long(hold, "attempt"),
                      &attempts, NULL) < 0)
        return false;
    return !attempts.count || verdict_is_final(attempts_last(&attempts)->verdict);
}

static bool is_cancelled(const json_t *hold)
{
    CLEANUP(journal_free) struct journal journal = {0};
    AUTO_STORE store = {0};

    return store_open(&store, json_get_text_or(hold, "home", "/"), NULL) == 0 &&
           journal_load(&store, json_get_long(hold, "submission"), &journal, NULL) == 0 &&
           journal_cancels(&journal, json_get_long(hold, "round"), json_get_long(hold, "index"));
}

bool hold_is_live(const char *path)
{
    AUTO_JSON *hold = json_file_first_line(path);
    struct stat info;

    return hold && stat(path, &info) == 0 &&
           clock_now() < (double)info.st_mtime + longest_absence && !has_ended(hold) &&
           !is_cancelled(hold);
}
