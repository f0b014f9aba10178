#include "store/run_load.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "core/spec.h"
#include "os/file.h"
#include "store/ends.h"
#include "store/records.h"
#include "store/results.h"

enum {
    MOST_READS = 5 /* Of a file that others keep replacing. */
};

/* The run of the first line that begins after `offset`, or LONG_MAX. `line` gets that line. */
static long run_after(FILE *file, off_t offset, char **line, size_t *capacity)
{
    if (fseeko(file, offset, SEEK_SET) < 0 || getline(line, capacity, file) < 0 ||
        getline(line, capacity, file) < 0)
        return LONG_MAX;
    return strtol(text_after(*line, "{\"run\":") ?: "", NULL, 10);
}

/* By bisection, since each of a sweep's jobs asks, and the file may have a hundred megabytes. */
static int find_line(const char *path, long index, char **found)
{
    int fd = file_open(path, O_RDONLY, 0);
    FILE *file = fd < 0 ? NULL : fdopen(fd, "r");
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    off_t low = 0;

    if (!file)
        return errno == ENOENT ? 0 : -1;
    for (off_t high = lseek(fd, 0, SEEK_END); low < high;) {
        off_t middle = low + (high - low) / 2;
        if (run_after(file, middle, &line, &capacity) < index)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_there = run_after(file, low, &line, &capacity) == index && line;
    int cause = ferror(file) ? errno ?: EIO : 0;
    fclose(file);
    *found = is_there && !cause ? TAKE(line) : NULL;
    return errno = cause, cause ? -1 : 0;
}

int run_load(struct run *run, const struct store *store, const struct plan *plan,
             const struct journal *journal, long index, struct error *err)
{
    AUTO_FREE char *path = store_submission_path(store, plan->id, SUBMISSION_RESULTS);
    AUTO_FREE char *line = NULL;

    *run = (struct run){.index = index, .ticket = journal_ticket(journal, index)};
    if (run_take_reuse(run, plan))
        return 0;
    for (int tries = 1; find_line(path, index, &line) < 0; tries++)
        if (errno != ESTALE || tries == MOST_READS)
            return error_errno(err, "cannot read %s", path);
    if (line)
        results_read_line(run, line);
    /* A script's jobs know of one another only by these records. */
    if (run->certainty != CERTAIN_RECORDED && spec_script(plan_stage_of(plan, index)->settings)) {
        AUTO_FREE char *records = records_folder(plan, index);
        attempts_restore(records, run->ticket.seen + 1);
    }
    int result =
        end_read(store, plan->id, index, &run->attempts, err) ?: run_read_on(run, plan, err);
    if (run->stamp != run_stamp(run))
        run->certainty = CERTAIN_NOT;
    return result;
}

int attempts_load(struct attempts *attempts, const struct store *store, const struct plan *plan,
                  const struct journal *journal, long index, struct error *err)
{
    CLEANUP(run_free) struct run run;
    int result = run_load(&run, store, plan, journal, index, err);

    attempts_free(attempts);
    *attempts = run.attempts;
    run.attempts = (struct attempts){0};
    return result;
}
