#include "node/tree_meter.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/file.h"
#include "os/process_tree.h"

/* Loader workers share most of their parent's pages, so plain resident sizes would overstate. */
static long memory_of(pid_t pid)
{
    for (const char *const *name = WORDS("smaps_rollup", "smaps"); *name; name++) {
        AUTO_FREE char *path = xformat("/proc/%d/%s", pid, *name);
        AUTO_FREE char *text = file_read_text(path);
        long kibibytes = 0;
        for (char *at = text; at && (at = strstr(at, "\nPss:"));)
            kibibytes += strtol(at + strlen("\nPss:"), &at, 10);
        if (text)
            return kibibytes << 10;
    }
    /* Some processes keep their maps to themselves. */
    AUTO_FREE char *path = xformat("/proc/%d/statm", pid);
    AUTO_FREE char *sizes = file_read_text(path);
    const char *resident = sizes ? strchr(sizes, ' ') : NULL;
    return resident ? strtol(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

static long ticks_of(pid_t pid, bool with_own)
{
    enum {
        FIRST_NUMBER = 4,
        OWN_TIMES = 14,
        REAPED_TIMES = 16,
        LAST_TIME = 17
    };
    AUTO_FREE char *path = xformat("/proc/%d/stat", pid);
    AUTO_FREE char *text = file_read_text(path);
    char *cursor = text ? strrchr(text, ')') : NULL;
    long ticks = 0;

    if (!cursor || strlen(cursor) < strlen(") S "))
        return 0;
    cursor += strlen(") S");
    for (int field = FIRST_NUMBER; field <= LAST_TIME; field++) {
        long value = strtol(cursor, &cursor, 10);
        ticks += field >= (with_own ? OWN_TIMES : REAPED_TIMES) ? value : 0;
    }
    return ticks;
}

struct tree_reading tree_measure(pid_t root)
{
    AUTO_PROCESS_TREE tree = process_tree_read(root, NULL, 0);
    long ticks = ticks_of(root, false);
    long memory = 0;

    for (size_t i = 0; i < tree.count; i++)
        ticks += ticks_of(tree.members[i].pid, true);
    for (size_t i = 0; i < tree.count; i++)
        memory += memory_of(tree.members[i].pid);
    return (struct tree_reading){memory, (double)ticks / (double)sysconf(_SC_CLK_TCK)};
}
