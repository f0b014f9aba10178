#include "store/crew.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "store/eventlog.h"
#include "store/store.h"

#define LEASE_PREFIX "lease-"

/* clang-format off */
static const struct field member_fields[] = {
    FIELD(member, hired), FIELD(member, hirer), FIELD(member, round), FIELD(member, pool),
    FIELD(member, run), FIELD(member, request), FIELD(member, follows), JOB_FIELDS(member),
    FIELD_AS("refusal", member, job.refusal), FIELD(member, earlier_runs),
    FIELD(member, barren_starts), FIELD(member, started), FIELD(member, left),
    FIELD_NAMED(member, ended_by, ended_by_names), FIELD(member, reason), FIELD(member, requeued),
    FIELD(member, closed), {0}};
static const struct field load_fields[] = {
    FIELD(load, slots), FIELD(load, runs), FIELD(load, seconds), FIELD(load, busy),
    FIELD(load, trouble), {0}};
/* clang-format on */

struct crew crew_of(const char *records)
{
    return (struct crew){.records = xstrdup(records),
                         .folder = path_join(records, RECORDS_WORKERS)};
}

static void forget_members(struct crew *crew)
{
    for (size_t i = 0; i < crew->count; i++) {
        json_decref(crew->members[i].source);
        job_status_free(&crew->members[i].status);
    }
    free(TAKE(crew->members));
    crew->count = 0;
    strvec_free(&crew->leases);
}

void crew_free(struct crew *crew)
{
    forget_members(crew);
    string_replace(&crew->folder, NULL);
    string_replace(&crew->records, NULL);
}

char *crew_path(const struct crew *crew, const char *name)
{
    return path_join(crew->folder, path_name(name));
}

static char *member_path(const struct crew *crew, long number, const char *part)
{
    return xformat("%s/" WORKER_RECORD "%ld%s", crew->folder, number, part);
}

/* 1 if the file was there. */
static int replay(const struct crew *crew, long number, const char *part, json_t *all,
                  struct error *err)
{
    AUTO_FREE char *path = member_path(crew, number, part);
    AUTO_STRBUF text = {0};
    AUTO_JSON *merged = json_object();

    if (file_read(path, &text, NULL) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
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

static void add_load(struct crew *crew, const char *name)
{
    long number = strtol(name + strlen(WORKER_LOAD), NULL, 10);
    AUTO_FREE char *path = crew_path(crew, name);
    AUTO_JSON *object = json_file_first_line(path);
    struct load load = {0};

    if (!object || number < 1 || (size_t)number > crew->count)
        return;
    struct member *member = &crew->members[number - 1];
    record_read(load_fields, &load, object);
    json_object_set(member->source, name, object); /* So that its texts last. */
    member->load.runs += load.runs;
    member->load.busy += load.busy;
    member->load.trouble = member->load.trouble ?: load.trouble;
    member->slot_seconds += (double)load.slots * load.seconds;
}

int crew_read(struct crew *crew, struct error *err)
{
    AUTO_STRVEC names = {0};

    forget_members(crew);
    if (folder_list(crew->folder, &names, err) < 0)
        return -1;
    for (long number = 1;; number++) {
        AUTO_JSON *all = json_object();
        int found = replay(crew, number, WORKER_JOB, all, err);
        if (found == 0)
            break;
        if (found < 0 || replay(crew, number, WORKER_LIFE, all, err) < 0)
            return -1;
        struct member *member = APPEND(crew->members, crew->count);
        *member = (struct member){.number = number, .source = json_incref(all)};
        record_read(member_fields, member, all);
    }
    for (size_t i = 0; i < names.count; i++) {
        if (text_after(names.items[i], LEASE_PREFIX))
            strvec_add(&crew->leases, names.items[i]);
        else if (text_after(names.items[i], WORKER_LOAD))
            add_load(crew, names.items[i]);
    }
    return 0;
}

static void write_line(struct strbuf *line, const struct field *fields, const void *record)
{
    AUTO_JSON *object = record_write(fields, record, json_object());

    json_write_line(line, object);
}

int crew_claim(const struct crew *crew, const struct member *hire, struct error *err)
{
    AUTO_EVENTLOG log = eventlog_at(crew->folder, WORKER_RECORD, WORKER_JOB);
    AUTO_STRBUF line = {0};

    write_line(&line, member_fields, hire);
    return eventlog_append(&log, (long)crew->count, &line, DURABLE, err);
}

static int append(const struct crew *crew, long number, const char *part,
                  const struct member *event, struct error *err)
{
    AUTO_FREE char *path = member_path(crew, number, part);
    AUTO_STRBUF line = {0};

    write_line(&line, member_fields, event);
    return file_exists(path) ? file_append(path, &line, DURABLE, err)
                             : file_publish(path, &line, 0644, DURABLE, err);
}

int crew_record_answer(const struct crew *crew, long number, const struct member *event,
                       struct error *err)
{
    return append(crew, number, WORKER_JOB, event, err);
}

int crew_record_life(const struct crew *crew, long number, const struct member *event,
                     struct error *err)
{
    return append(crew, number, WORKER_LIFE, event, err);
}

long crew_lease_holder(const char *lease)
{
    return strtol(text_after(lease, LEASE_PREFIX) ?: "", NULL, 10);
}

void crew_publish_load(const struct crew *crew, const char *lease, const struct load *load)
{
    AUTO_FREE char *path =
        xformat("%s/" WORKER_LOAD "%s", crew->folder, lease + strlen(LEASE_PREFIX));
    AUTO_STRBUF line = {0};

    write_line(&line, load_fields, load);
    file_publish(path, &line, 0644, DISPOSABLE, NULL);
}
