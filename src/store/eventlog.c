#include "store/eventlog.h"

#include <errno.h>
#include <stdlib.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"

struct eventlog eventlog_at(const char *folder, const char *prefix, const char *suffix)
{
    return (struct eventlog){xformat("%s/%s", folder, prefix), suffix};
}

void eventlog_free(struct eventlog *log)
{
    string_replace(&log->stem, NULL);
}

char *eventlog_path(const struct eventlog *log, long number)
{
    return xformat("%s%ld%s", log->stem, number, log->suffix);
}

static char *folder_of(const struct eventlog *log)
{
    AUTO_FREE char *first = eventlog_path(log, 1);

    return path_parent(first);
}

bool eventlog_has(const struct eventlog *log, long number)
{
    AUTO_FREE char *path = eventlog_path(log, number);

    return file_exists(path);
}

long eventlog_last(const struct eventlog *log)
{
    AUTO_FREE char *folder = folder_of(log);
    AUTO_STRVEC names = {0};
    long last = 0;

    folder_list(folder, &names, NULL);
    for (size_t i = 0; i < names.count; i++) {
        char *rest;
        long number = strtol(text_after(names.items[i], path_name(log->stem)) ?: "", &rest, 10);
        if (text_equal(rest, log->suffix))
            last = MAX(last, number);
    }
    return last;
}

int eventlog_read(const struct eventlog *log, long number, struct strbuf *text, struct error *err)
{
    AUTO_FREE char *path = eventlog_path(log, number);

    if (file_read(path, text, NULL) == 0)
        return 1;
    return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
}

int eventlog_append(const struct eventlog *log, long expected, const struct strbuf *lines,
                    enum durability durability, struct error *err)
{
    AUTO_FREE char *folder = expected ? NULL : folder_of(log);
    AUTO_FREE char *path = eventlog_path(log, expected + 1);

    if (folder && (durability == DURABLE ? folder_make_durable : folder_make)(folder, err) < 0)
        return -1;
    int claimed = file_claim_as(path, lines, durability, err);
    if (claimed == 0)
        file_await(path);
    return claimed;
}

int eventlog_extend(const struct eventlog *log, long number, const struct strbuf *lines,
                    enum durability durability, struct error *err)
{
    AUTO_FREE char *path = eventlog_path(log, number);

    return file_append(path, lines, durability, err);
}
