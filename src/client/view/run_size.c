#include "client/view/run_size.h"

#include "os/folder.h"
#include "store/folder_claim.h"
#include "store/records.h"

static void add_share(const char *path, const struct stat *info, void *bytes)
{
    (void)path;
    if (S_ISREG(info->st_mode))
        *(long *)bytes += info->st_size / (long)MAX(info->st_nlink, 1);
}

long run_size(const struct submission *sub, const struct run *run)
{
    if (plan_reused(&sub->plan, run->index) || !run->attempts.count)
        return 0;
    AUTO_FREE char *folder = run_folder(&sub->plan, run->index);
    AUTO_FREE char *records = records_folder(&sub->plan, run->index);
    long bytes = 0;

    if (folder_check_tenant(&sub->plan, run->index, NULL) == 0)
        tree_walk(folder, add_share, &bytes);
    tree_walk(records, add_share, &bytes);
    return bytes;
}
