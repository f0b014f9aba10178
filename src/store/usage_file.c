#include "store/usage_file.h"

#include "store/records.h"

char *usage_path(const char *records, long attempt, long node)
{
    AUTO_FREE char *suffix = xformat("node-%ld.usage", node);

    return attempt_path(records, attempt, suffix);
}
