#include "node/oom.h"

#include <stdlib.h>
#include <string.h>

#include "base/strvec.h"
#include "base/text.h"
#include "os/file.h"

/* -1 if the file has no such counter. */
static long read_counter(const char *path)
{
    AUTO_FREE char *text = file_read_text(path);
    const char *line = text ? strstr(text, "\noom_kill ") : NULL;

    return line ? strtol(line + strlen("\noom_kill "), NULL, 10) : -1;
}

long oom_kill_count(void)
{
    AUTO_FREE char *membership = file_read_text("/proc/self/cgroup");
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, membership ? membership : "", '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *old = strstr(lines.items[i], ":memory:");
        const char *unified = text_after(lines.items[i], "0::");
        if (!old && !unified)
            continue;
        AUTO_FREE char *path =
            old ? xformat("/sys/fs/cgroup/memory%s/memory.oom_control", old + strlen(":memory:"))
                : xformat("/sys/fs/cgroup%s/memory.events", unified);
        long count = read_counter(path);
        if (count >= 0)
            return count;
    }
    long whole_machine = read_counter("/proc/vmstat");
    return MAX(whole_machine, 0);
}
