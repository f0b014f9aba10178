#include "node/tree_meter.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "os/process_tree.h"

/* Loader workers share most of their parent's pages, so plain resident sizes would overstate. */
static long memory_of(pid_t pid)
{
    for (const char *const *name = WORDS("smaps_rollup", "smaps"); *name; name++) {
        AUTO_FREE char *text = process_text(pid, *name);
        long kibibytes = 0;
        for (char *at = text; at && (at = strstr(at, "\nPss:"));)
            kibibytes += strtol(at + strlen("\nPss:"), &at, 10);
        if (text)
            return kibibytes << 10;
    }
    /* Some processes keep their maps to themselves. */
    AUTO_FREE char *sizes = process_text(pid, "statm");
    const char *resident = sizes ? strchr(sizes, ' ') : NULL;
    return resident ? strtol(resident, NULL, 10) * sysconf(_SC_PAGESIZE) : 0;
}

struct tree_reading tree_measure(pid_t root)
{
    AUTO_PROCESS_TREE tree = process_tree_read(root, NULL, 0);
    struct process_info own = {0};
    long ticks = process_read(root, &own) ? own.reaped_ticks : 0;
    long memory = 0;

    for (size_t i = 0; i < tree.count; i++) {
        ticks += tree.members[i].ticks;
        memory += memory_of(tree.members[i].pid);
    }
    return (struct tree_reading){memory, (double)ticks / (double)sysconf(_SC_CLK_TCK)};
}
