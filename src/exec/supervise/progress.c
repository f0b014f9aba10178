#include "exec/supervise/progress.h"

#include "os/file.h"
#include "plugins/metrics/metrics.h"

struct hash progress_stamp(const struct assignment *run)
{
    AUTO_FREE char *metrics = metrics_path(run->records);
    AUTO_FREE char *text = xformat("%s %ld", checkpoint_stamp(run).hex, file_size(metrics));

    return hash_text(text);
}
