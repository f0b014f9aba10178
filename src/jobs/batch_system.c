#include "jobs/batch_system.h"

#include <string.h>

#include "base/text.h"
#include "os/file.h"

#define DIGITS "0123456789"
#define COMPLAINT "stint: "

enum {
    TAIL_BYTES = 2000
};

char *job_id_of_array(const char *job_id)
{
    return xstrndup(job_id, strspn(job_id, DIGITS));
}

char *job_id_in_output(const struct strbuf *output, const char *ends)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, strbuf_text(output), '\n');
    for (size_t i = lines.count; i-- > 0;) {
        size_t digits = strspn(lines.items[i], DIGITS);
        if (digits && strchr(ends, lines.items[i][digits]))
            return xstrndup(lines.items[i], digits);
    }
    return NULL;
}

char *job_log_path(const char *platform, const char *folder, const char *job_id)
{
    return xformat("%s/" RECORDS_JOB_LOG, folder, platform, job_id);
}

char *job_log_complaint(const char *path)
{
    AUTO_FREE char *tail = file_read_tail(path, TAIL_BYTES);
    const char *line = text_after(strstr(tail, COMPLAINT) ?: "", COMPLAINT);

    return line ? xstrndup(line, strcspn(line, "\n")) : NULL;
}
