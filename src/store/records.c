#include "store/records.h"

#include <errno.h>
#include <unistd.h>

#include "base/text.h"
#include "core/naming.h"
#include "core/state.h"
#include "core/template.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/eventlog.h"
#include "store/layout.h"
#include "store/migration.h"

/* Before any write of the program's, and even, for file systems that count in twos. */
time_t run_folder_stamp(const struct plan *plan)
{
    return ((time_t)json_get_double(plan->head, "time") - 10) / 2 * 2;
}

char *runs_root(const struct plan *plan)
{
    /* The token keeps two stores apart when they share one runs_dir. */
    return xformat("%s/%ld-%.6s", plan_runs_dir(plan), plan->id,
                   json_get_text(plan->head, "token"));
}

char *run_enclosure(const struct plan *plan, long index)
{
    AUTO_FREE char *root = runs_root(plan);
    const char *below = json_get_text(plan->head, "runs_below");
    AUTO_JSON *params = below ? plan_run_params(plan, index) : NULL;
    AUTO_FREE char *lacking = below ? naming_unknown(below, params) : NULL;
    AUTO_FREE char *filled = below && !lacking ? template_fill(below, params) : NULL;

    return filled ? xformat("%s/%s/%s/%ld", plan_runs_dir(plan), filled, path_name(root), index)
                  : xformat("%s/%ld", root, index);
}

char *run_folder(const struct plan *plan, long index)
{
    AUTO_FREE char *enclosure = naming_dir(plan, index) ?: run_enclosure(plan, index);
    const char *nest = json_get_text_or(json_object_get(plan->head, "code"), "nest", "");
    const char *earlier = json_get_text(plan_reused(plan, index), "dir");

    return earlier ? xstrdup(earlier) : path_join(enclosure, nest);
}

char *records_folder(const struct plan *plan, long index)
{
    AUTO_FREE char *root = runs_root(plan);

    return index ? xformat("%s/" RECORDS "/%ld", root, index) : xformat("%s/" RECORDS, root);
}

char *record_path(const struct plan *plan, long index, const char *name)
{
    AUTO_FREE char *records = records_folder(plan, index);

    return path_join(records, name);
}

char *attempt_path(const char *records, long number, const char *suffix)
{
    return xformat("%s/" RUN_ATTEMPT "%ld.%s", records, number, suffix);
}

int runs_named_in(const char *folder, const struct plan *plan, struct ranges *runs,
                  struct error *err)
{
    AUTO_FREE bool *present = xcalloc((size_t)plan->run_count + 1, sizeof *present);
    AUTO_STRVEC names = {0};
    long index;

    if (folder_list(folder, &names, err) < 0)
        return -1;
    for (size_t i = 0; i < names.count; i++)
        if (number_parse(names.items[i], &index) && index <= plan->run_count)
            present[index] = true;
    for (index = 1; index <= plan->run_count; index++)
        if (present[index])
            ranges_add(runs, index);
    return 0;
}

int records_list(const struct plan *plan, struct ranges *started, struct error *err)
{
    AUTO_FREE char *folder = records_folder(plan, 0);

    return runs_named_in(folder, plan, started, err);
}

struct eventlog study_log(const struct plan *plan, size_t stage)
{
    AUTO_FREE char *records = records_folder(plan, 0);
    AUTO_FREE char *folder = xformat("%s/" RECORDS_STUDY, records, stage + 1);

    return eventlog_at(folder, "", ".json");
}

static struct eventlog attempts_log(const char *records)
{
    return eventlog_at(records, RUN_ATTEMPT, ".jsonl");
}

/* What others have found out of the attempt with the same number. It may have gaps. */
static struct eventlog late_log(const char *records)
{
    return eventlog_at(records, RUN_ATTEMPT, ".late.jsonl");
}

static int replay(const struct eventlog *log, struct attempt *attempt, struct error *err)
{
    AUTO_STRBUF text = {0};
    int found = eventlog_read(log, attempt->number, &text, err);

    attempt_lines_migrate(&text);
    if (found > 0)
        attempt_replay(attempt, strbuf_text(&text), text.length);
    return found;
}

static int read_attempt(const char *records, struct attempt *attempt, struct error *err)
{
    AUTO_EVENTLOG log = attempts_log(records);
    int found = replay(&log, attempt, err);

    if (found <= 0 || verdict_is_final(attempt->verdict))
        return found;
    AUTO_EVENTLOG late = late_log(records);
    return replay(&late, attempt, err) < 0 ? -1 : 1;
}

bool attempt_finished_unseen(const char *records, long number)
{
    AUTO_EVENTLOG log = attempts_log(records);
    CLEANUP(attempt_free) struct attempt own = {.number = number};

    return replay(&log, &own, NULL) > 0 && attempt_had_finished(&own, ENDED_NOT_YET);
}

bool attempt_exists(const char *records, long number)
{
    AUTO_EVENTLOG log = attempts_log(records);

    return eventlog_has(&log, number);
}

int attempts_read(const char *records, long first, struct attempts *attempts, struct error *err)
{
    return attempts_read_round(records, first, 0, attempts, err);
}

int attempts_read_round(const char *records, long first, long round, struct attempts *attempts,
                        struct error *err)
{
    for (;;) {
        struct attempt *last = attempts_last(attempts);
        if (round && last && last->round == round && attempt_is_closed(last))
            return 0;
        struct attempt next = {.number = MAX(last ? last->number + 1 : 1, first)};
        /* The next one first: once it exists, the one before it has all its events. */
        int found = read_attempt(records, &next, err);
        if (found >= 0 && last && !attempt_is_closed(last) && read_attempt(records, last, err) < 0)
            found = -1;
        if (found <= 0) {
            attempt_free(&next);
            return found;
        }
        *APPEND(attempts->items, attempts->count) = next;
    }
}

static char *second_name(const char *records, const char *path)
{
    AUTO_FREE char *all = path_parent(records);

    return xformat("%s/" RECORDS_SECOND_NAME, all, path_name(records), path_name(path));
}

void record_protect(const char *records, const char *path)
{
    AUTO_FREE char *second = second_name(records, path);
    AUTO_FREE char *folder = path_parent(second);

    /* A disk without hard links must do without. */
    for (int tries = 0; tries < 2 && link(path, second) < 0; tries++)
        if (errno == EEXIST ? unlink(second) < 0 : errno != ENOENT || folder_make(folder, NULL) < 0)
            return;
}

bool record_restore(const char *records, const char *path)
{
    AUTO_FREE char *second = second_name(records, path);

    return file_exists(second) && folder_make(records, NULL) == 0 &&
           (link(second, path) == 0 || errno == EEXIST);
}

void attempts_restore(const char *records, long first)
{
    AUTO_EVENTLOG log = attempts_log(records);
    AUTO_EVENTLOG late = late_log(records);

    for (long number = first;; number++) {
        AUTO_FREE char *path = eventlog_path(&log, number);
        AUTO_FREE char *late_path = eventlog_path(&late, number);
        if (!record_restore(records, path))
            return;
        record_restore(records, late_path);
    }
}

int attempt_claim(const char *records, long number, const struct attempt_facts *start,
                  enum durability durability, struct attempts *attempts, struct error *err)
{
    AUTO_EVENTLOG log = attempts_log(records);
    struct attempt attempt = {.number = number};
    AUTO_FREE char *path = eventlog_path(&log, number);
    AUTO_STRBUF line = {0};
    bool is_in_job = start->worker_lease || start->lease;

    attempt_add(&attempt, start, &line);
    if (is_in_job)
        attempts_restore(records, number);
    /* A purge may have taken the folder, with the earlier attempts. */
    int claimed = number > 1 && folder_make(records, err) < 0
                      ? -1
                      : eventlog_append(&log, number - 1, &line, durability, err);
    if (claimed > 0 && is_in_job)
        record_protect(records, path);
    if (claimed > 0)
        *APPEND(attempts->items, attempts->count) = attempt;
    else
        attempt_free(&attempt);
    return claimed;
}

int attempt_record(const char *records, struct attempt *attempt, const struct attempt_facts *event,
                   enum durability durability, struct error *err)
{
    AUTO_EVENTLOG log = attempts_log(records);
    AUTO_STRBUF line = {0};

    attempt_add(attempt, event, &line);
    return eventlog_extend(&log, attempt->number, &line, durability, err);
}

int attempt_record_late(const char *records, struct attempt *attempt,
                        const struct attempt_facts *event, struct error *err)
{
    AUTO_EVENTLOG late = late_log(records);
    AUTO_FREE char *path = eventlog_path(&late, attempt->number);
    AUTO_STRBUF lines = {0};
    CLEANUP(attempt_free) struct attempt known = {0};
    int found = eventlog_read(&late, attempt->number, &lines, err);

    if (found < 0)
        return -1;
    /* Only the history may still have it, and nobody looks for the end of what is not there. */
    attempts_rewrite_missing(records, &(struct attempts){attempt, 1});
    attempt_replay(&known, strbuf_text(&lines), lines.length);
    if (event->event != EVENT_END || !known.verdict) {
        attempt_add(&known, event, &lines);
        int written = found ? file_publish(path, &lines, 0644, DURABLE, err)
                            : eventlog_append(&late, attempt->number - 1, &lines, DURABLE, err);
        if (written < 0)
            return -1;
        /* Another writer was first, and ours goes after theirs. */
        if (!found && !written && eventlog_has(&late, attempt->number))
            return attempt_record_late(records, attempt, event, err);
        record_protect(records, path);
    }
    return replay(&late, attempt, err) < 0 ? -1 : 0;
}

void attempts_rewrite_missing(const char *records, const struct attempts *attempts)
{
    AUTO_EVENTLOG log = attempts_log(records);
    AUTO_FREE char *last = eventlog_path(&log, attempts_last(attempts)->number);
    struct stat info;

    if (file_status(last, &info) == 0 || errno != ENOENT || folder_make(records, NULL) < 0)
        return;
    for (const struct attempt *each = attempts->items; each <= attempts_last(attempts); each++) {
        attempts_restore(records, each->number);
        eventlog_append(&log, each->number - 1, &each->stored, DURABLE, NULL);
    }
}

char *usage_path(const char *records, long attempt, long node)
{
    AUTO_FREE char *suffix = xformat(ATTEMPT_USAGE, node);

    return attempt_path(records, attempt, suffix);
}
