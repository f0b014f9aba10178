#include "store/worker_jobs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/eventlog.h"
#include "store/store.h"

/* clang-format off */
static const struct field worker_fields[] = {
    FIELD_AS("submitted", worker_job, submitted), FIELD_AS("submitter", worker_job, submitter), FIELD(worker_job, round), FIELD(worker_job, pool),
    FIELD(worker_job, run), FIELD(worker_job, request), FIELD(worker_job, follows), JOB_FIELDS(worker_job),
    FIELD_AS("refusal", worker_job, job.refusal), FIELD(worker_job, earlier_runs),
    FIELD_AS("barren_starts", worker_job, failed_starts), FIELD(worker_job, started), FIELD(worker_job, left),
    FIELD_NAMED(worker_job, ended_by, ended_by_names), FIELD(worker_job, reason), FIELD(worker_job, requeued),
    FIELD(worker_job, closed), {0}};
static const struct field load_fields[] = {
    FIELD(load, slots), FIELD(load, runs), FIELD(load, seconds), FIELD(load, busy),
    FIELD(load, trouble), {0}};
/* clang-format on */

struct worker_jobs worker_jobs_of(const char *records)
{
    return (struct worker_jobs){.records = xstrdup(records),
                                .folder = path_join(records, RECORDS_WORKERS)};
}

static void forget_jobs(struct worker_jobs *workers)
{
    for (size_t i = 0; i < workers->count; i++) {
        json_decref(workers->items[i].source);
        job_status_free(&workers->items[i].status);
    }
    free(TAKE(workers->items));
    workers->count = 0;
    strvec_free(&workers->leases);
}

void worker_jobs_free(struct worker_jobs *workers)
{
    forget_jobs(workers);
    string_replace(&workers->folder, NULL);
    string_replace(&workers->records, NULL);
}

char *worker_jobs_path(const struct worker_jobs *workers, const char *name)
{
    return path_join(workers->folder, path_name(name));
}

/* That of WORKER_LIFE has gaps, for the workers that have not started. */
static struct eventlog log_of(const struct worker_jobs *workers, const char *part)
{
    return eventlog_at(workers->folder, WORKER_RECORD, part);
}

/* 1 if the file was there. */
static int replay(const struct worker_jobs *workers, long number, const char *part, json_t *all,
                  struct error *err)
{
    AUTO_EVENTLOG log = log_of(workers, part);
    AUTO_STRBUF text = {0};
    AUTO_JSON *merged = json_object();
    int found = eventlog_read(&log, number, &text, err);

    if (found <= 0)
        return found;
    const char *cursor = strbuf_text(&text);
    const char *end = cursor + text.length;
    for (json_t *event; (event = json_read_next(&cursor, end)); json_decref(event)) {
        if (json_object_get(event, "started"))
            json_object_clear(merged);
        json_object_update(merged, event);
    }
    json_object_update(all, merged);
    return 1;
}

static void add_load(struct worker_jobs *workers, const char *name)
{
    long number = strtol(name + strlen(WORKER_LOAD), NULL, 10);
    AUTO_FREE char *path = worker_jobs_path(workers, name);
    AUTO_JSON *object = json_file_first_line(path);
    struct load load = {0};

    if (!object || number < 1 || (size_t)number > workers->count)
        return;
    struct worker_job *worker = &workers->items[number - 1];
    record_read(load_fields, &load, object);
    json_object_set(worker->source, name, object); /* So that its texts last. */
    worker->load.runs += load.runs;
    worker->load.busy += load.busy;
    worker->load.trouble = worker->load.trouble ?: load.trouble;
    worker->slot_seconds += (double)load.slots * load.seconds;
}

int worker_jobs_read(struct worker_jobs *workers, struct error *err)
{
    AUTO_STRVEC names = {0};

    forget_jobs(workers);
    if (folder_list(workers->folder, &names, err) < 0)
        return -1;
    for (long number = 1;; number++) {
        AUTO_JSON *all = json_object();
        int found = replay(workers, number, WORKER_JOB, all, err);
        if (found == 0)
            break;
        if (found < 0 || replay(workers, number, WORKER_LIFE, all, err) < 0)
            return -1;
        struct worker_job *worker = APPEND(workers->items, workers->count);
        *worker = (struct worker_job){.number = number, .source = json_incref(all)};
        record_read(worker_fields, worker, all);
    }
    for (size_t i = 0; i < names.count; i++) {
        if (text_after(names.items[i], LEASE_PREFIX))
            strvec_add(&workers->leases, names.items[i]);
        else if (text_after(names.items[i], WORKER_LOAD))
            add_load(workers, names.items[i]);
    }
    return 0;
}

static void write_line(struct strbuf *line, const struct field *fields, const void *record)
{
    AUTO_JSON *object = record_write(fields, record, json_object());

    json_write_line(line, object);
}

int worker_jobs_claim(const struct worker_jobs *workers, const struct worker_job *worker,
                      struct error *err)
{
    AUTO_EVENTLOG log = log_of(workers, WORKER_JOB);
    AUTO_STRBUF line = {0};

    write_line(&line, worker_fields, worker);
    return eventlog_append(&log, (long)workers->count, &line, DURABLE, err);
}

static int append(const struct worker_jobs *workers, long number, const char *part,
                  const struct worker_job *event, struct error *err)
{
    AUTO_EVENTLOG log = log_of(workers, part);
    AUTO_STRBUF line = {0};

    write_line(&line, worker_fields, event);
    int made =
        eventlog_has(&log, number) ? 0 : eventlog_append(&log, number - 1, &line, DURABLE, err);
    return made ? MIN(made, 0) : eventlog_extend(&log, number, &line, DURABLE, err);
}

int worker_record_answer(const struct worker_jobs *workers, long number,
                         const struct worker_job *event, struct error *err)
{
    return append(workers, number, WORKER_JOB, event, err);
}

int worker_record_life(const struct worker_jobs *workers, long number,
                       const struct worker_job *event, struct error *err)
{
    return append(workers, number, WORKER_LIFE, event, err);
}

long worker_of_lease(const char *lease)
{
    return strtol(text_after(lease, LEASE_PREFIX) ?: "", NULL, 10);
}

void worker_publish_load(const struct worker_jobs *workers, const char *lease,
                         const struct load *load)
{
    AUTO_FREE char *path =
        xformat("%s/" WORKER_LOAD "%s", workers->folder, lease + strlen(LEASE_PREFIX));
    AUTO_STRBUF line = {0};

    write_line(&line, load_fields, load);
    file_publish(path, &line, 0644, DISPOSABLE, NULL);
}
