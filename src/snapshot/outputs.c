#include "snapshot/outputs.h"

#include <dirent.h>
#include <fcntl.h>

#include "os/file.h"
#include "os/path.h"
#include "snapshot/checkout.h"
#include "store/folder_claim.h"
#include "store/records.h"

enum {
    MOST_COUNTED = 10000
};

static void count_below(const char *folder, time_t stamp, long *count)
{
    DIR *listing = opendir(folder);
    struct stat info;

    for (const struct dirent *entry;
         listing && *count < MOST_COUNTED && (entry = readdir(listing));) {
        if (words_find(WORDS(".", "..", ".git", "__pycache__", CLAIMS_FOLDER), entry->d_name) >=
                0 ||
            fstatat(dirfd(listing), entry->d_name, &info, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        AUTO_FREE char *inner = S_ISDIR(info.st_mode) ? path_join(folder, entry->d_name) : NULL;
        if (inner)
            count_below(inner, stamp, count);
        *count += S_ISREG(info.st_mode) && !checkout_made(stamp, &info);
    }
    if (listing)
        closedir(listing);
}

long outputs_count(const struct plan *plan, long index)
{
    AUTO_FREE char *folder = run_folder(plan, index);
    long count = 0;

    count_below(folder, run_folder_stamp(plan), &count);
    return count;
}

bool outputs_are_there(const struct plan *plan, long index, const struct attempt *last, bool all)
{
    AUTO_FREE char *folder = run_folder(plan, index);
    AUTO_FACTS facts = attempt_some_facts(last, WORDS(FACT_KEY(outputs)));

    return file_is_folder(folder) &&
           (!facts.outputs || outputs_count(plan, index) >= (all ? facts.outputs : 1));
}
