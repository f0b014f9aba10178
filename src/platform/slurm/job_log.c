#include "platform/slurm/job_log.h"

#include <string.h>

#include "base/strvec.h"
#include "base/text.h"

/* Of a site with OverMemoryKill. The kernel's kills, unlike these, never cancel a job. */
#define POLICED "xceeded memory limit", "xceeded job memory limit"

/* Of "*** STEP 7.0 ON n1 CANCELLED AT 2025-01-02T03:04:05 ***", or of a job's such line. */
static char *time_in(const char *line)
{
    const char *at = strstr(line, " AT ");

    return at ? xstrndup(at + strlen(" AT "), strcspn(at + strlen(" AT "), " ")) : NULL;
}

/* Slurm may also kill just a step for its memory, and the job then goes on until it is cancelled.
 */
static bool was_policed(const struct strvec *lines, size_t cancel)
{
    AUTO_FREE char *cancelled_at = time_in(lines->items[cancel]);
    bool policed = false;
    bool was_earlier = false;

    for (size_t i = 0; i < lines->count; i++) {
        const char *line = lines->items[i];
        AUTO_FREE char *stopped_at = strstr(line, "*** STEP ") ? time_in(line) : NULL;
        if (text_contains_any(line, WORDS(POLICED))) {
            policed = true;
            was_earlier = false;
        } else if (stopped_at) {
            was_earlier = was_earlier || !text_equal(stopped_at, cancelled_at);
        } else if (i < cancel && was_earlier && text_after(line, "srun: error: ")) {
            policed = false;
        }
    }
    return policed;
}

enum ended_by slurm_log_cause(const char *text)
{
    static const struct {
        const char *words;
        enum ended_by cause;
    } causes[] = {
        {"TIME LIMIT", ENDED_TIME_LIMIT},
        {"PREEMPTION", ENDED_PREEMPTED},
        {"NODE FAILURE", ENDED_NODE_FAILURE},
        {"JOB REQUEUE", ENDED_REQUEUED},
        {"UNCORRECTABLE MEMORY", ENDED_NODE_FAILURE},
    };
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, text, '\n');
    for (size_t at = 0; at < lines.count; at++) {
        const char *line = strstr(lines.items[at], "*** JOB ");
        for (size_t i = 0; line && i < COUNT_OF(causes); i++)
            if (strstr(line, causes[i].words))
                return causes[i].cause;
        if (line)
            return was_policed(&lines, at) ? ENDED_OUT_OF_MEMORY : ENDED_CANCELLED;
    }
    return ENDED_NOT_YET;
}

long slurm_log_memory_kills(const char *text)
{
    AUTO_STRVEC lines = {0};
    long count = 0;

    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++)
        count += text_contains_any(lines.items[i],
                                   WORDS("oom-kill", "oom_kill", "Out Of Memory", POLICED));
    return count;
}
