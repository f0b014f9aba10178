#include "exec/supervise/deletion.h"

#include <errno.h>

#include "os/file.h"
#include "store/records.h"

void deletion_check(struct supervisor *self)
{
    struct stat info;
    bool is_gone = file_status(self->run->folder, &info) < 0 && errno == ENOENT;

    attempts_rewrite_missing(self->run->records, &self->attempts);
    if (is_gone && !self->folder_deleted)
        supervisor_record(self,
                          &(struct attempt_facts){.event = EVENT_NOTICE, .reason = FOLDER_DELETED});
    self->folder_deleted = is_gone;
}
