#include "store/pool_ends.h"

#include "store/records.h"
#include "store/store.h"

static const struct field fields[] = {
    FIELD(pool_ends, entries), FIELD(pool_ends, completed), FIELD(pool_ends, failed), {0}};

struct pool_ends pool_ends_read(const struct plan *plan)
{
    AUTO_FREE char *path = record_path(plan, 0, RECORDS_POOL_ENDS);
    AUTO_JSON *object = json_file_first_line(path);
    struct pool_ends ends = {0};

    record_read(fields, &ends, object);
    return ends;
}

void pool_ends_publish(const struct plan *plan, const struct pool_ends *ends)
{
    AUTO_FREE char *path = record_path(plan, 0, RECORDS_POOL_ENDS);
    AUTO_JSON *object = record_write(fields, ends, json_object());

    json_file_publish(path, object, 0644, DISPOSABLE, NULL);
}

bool pool_ends_stand(const struct pool_ends *ends, const struct journal *journal, long index)
{
    for (size_t entry = (size_t)MAX(ends->entries, 0); entry < journal->count; entry++)
        if (ranges_has(&journal->entries[entry].runs, index))
            return false;
    return true;
}

void pool_ends_free(struct pool_ends *ends)
{
    record_release(fields, ends);
}
