#include "store/results.h"

#include <errno.h>
#include <stdatomic.h>
#include <string.h>

#include "base/text.h"
#include "core/search.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/pool.h"
#include "os/publish.h"
#include "store/ends.h"
#include "store/journal_file.h"
#include "store/records.h"

/* An inferred end is checked against the records for this long before listings trust it. */
enum {
    RECHECK_SECONDS = 4 * LATE_RECORD_SECONDS
};

enum {
    WRITE_BYTES = 1 << 18,
    PART_BYTES = 1 << 20,
    MOST_LOADERS = 4
};

static const struct field run_fields[] = {FIELD_AS("run", run, index),
                                          FIELD(run, exit_code),
                                          FIELD_AS("basis", run, stamp),
                                          FIELD(run, inferred_at),
                                          FIELD(run, owes_notice),
                                          FIELD(run, doubt_until),
                                          {0}};

static void scan_attempts(struct attempts *attempts, struct json_scan *scan, const char *text,
                          struct spooled line)
{
    json_scan_enter(scan, '[');
    while (json_scan_item(scan))
        attempt_restore(APPEND(attempts->items, attempts->count), scan, text, line);
}

static void take_text(const char **slot, struct json_span value)
{
    AUTO_FREE char *text = json_span_text(value);

    shared_text_set(slot, text);
}

/* False if the line is damaged. */
static bool scan_run(struct run *run, const char *text, struct spooled line)
{
    struct json_scan scan = json_scan_inside((struct json_span){text, line.length}, '{');
    struct json_span key;
    bool is_recorded = false;
    int state = -1;

    while (json_scan_key(&scan, &key)) {
        if (json_span_is(key, "attempts")) {
            scan_attempts(&run->attempts, &scan, text, line);
            continue;
        }
        struct json_span value = json_scan_value(&scan);
        if (json_span_is(key, "state"))
            state = json_span_find(value, state_names);
        else if (json_span_is(key, "recorded"))
            is_recorded = json_span_is(value, "true");
        else if (json_span_is(key, "reason"))
            take_text(&run->reason, value);
        else if (json_span_is(key, "job_id"))
            take_text(&run->job_id, value);
        else
            record_scan(run_fields, run, key, value);
    }
    if (state < 0) {
        run->stamp = 0;
    } else {
        run->state = (enum state)state;
        run->certainty = is_recorded ? CERTAIN_RECORDED : CERTAIN_INFERRED;
    }
    return !scan.failed;
}

void results_read_line(struct run *run, const char *text)
{
    AUTO_SPOOL *spool = NULL;
    struct run read = *run;

    if (scan_run(&read, text, spool_add(&spool, text, strlen(text))))
        *run = read;
    else
        run_free(&read);
    for (size_t i = 0; i < run->attempts.count; i++)
        attempt_take_back(&run->attempts.items[i]);
}

struct loading {
    struct submission *sub;
    atomic_bool *is_taken; /* By run. A damaged file may name one twice. */
};

/* The lines that begin in that part of the file. */
static void load_part(size_t part, size_t worker, void *context)
{
    const struct loading *loading = context;
    struct submission *sub = loading->sub;
    struct spooled line = {sub->saved, .offset = part * PART_BYTES - (part > 0)};
    AUTO_WINDOW window = {0};
    const struct run *previous = NULL;

    (void)worker;
    if (part && !spool_next_line(&line, &window))
        return;
    for (const char *text;
         (text = spool_next_line(&line, &window)) && line.offset < (part + 1) * PART_BYTES;) {
        AUTO_JSON *counts = line.offset ? NULL : json_read(text, line.length);
        double recheck_until = json_get_double(counts, "recheck_until");
        struct run run = {0};
        if (recheck_until > 0 && recheck_until < clock_now())
            sub->unsaved = true;
        if (!scan_run(&run, text, line) || run.index <= (previous ? previous->index : 0) ||
            run.index > sub->plan.run_count ||
            atomic_exchange(&loading->is_taken[run.index - 1], true)) {
            run_free(&run);
            continue;
        }
        if (previous)
            run_share_texts(&run, previous);
        sub->runs[run.index - 1] = run;
        previous = &sub->runs[run.index - 1];
    }
}

static long edition_of(const char *path)
{
    struct stat info;

    return file_status(path, &info) < 0
               ? 0
               : (long)info.st_ino ^ (info.st_mtim.tv_nsec << 32) ^ info.st_size;
}

static int results_load(struct submission *sub, struct error *err)
{
    AUTO_FREE char *path = store_submission_path(sub->store, sub->plan.id, SUBMISSION_RESULTS);
    AUTO_FREE atomic_bool *is_taken = xcalloc((size_t)sub->plan.run_count, sizeof *is_taken);

    sub->edition = edition_of(path);
    sub->saved = spool_of_file(path);
    if (!sub->saved && errno != ENOENT)
        return error_errno(err, "cannot read %s", path);
    pool_run((spool_size(sub->saved) + PART_BYTES - 1) / PART_BYTES, MOST_LOADERS, load_part,
             &(struct loading){sub, is_taken});
    return 0;
}

int submission_load(struct submission *sub, const struct store *store, long id, struct error *err)
{
    AUTO_PLAN plan = {0};

    if (store_load_plan(store, id, &plan, err) < 0)
        return -1;
    submission_adopt(sub, store, &plan);
    labels_load(&sub->labels, store, id, sub->plan.head);
    return results_load(sub, err) < 0 ? -1 : submission_refresh(sub, err);
}

static const struct submission *earlier_submission(const struct submission *sub, long id)
{
    struct origins *origins = sub->origins;

    for (size_t i = 0; i < origins->count; i++)
        if (origins->items[i]->plan.id == id)
            return origins->items[i];
    struct submission *earlier = *APPEND(origins->items, origins->count) =
        xcalloc(1, sizeof *earlier);
    submission_load(earlier, sub->store, id, NULL);
    earlier->plan.id = id;
    return earlier;
}

const struct submission *submission_origin(const struct submission *sub, long *index)
{
    for (const struct submission *origin = sub;;) {
        const json_t *reused = plan_reused(&origin->plan, *index);
        long id = reference_submission(reused);
        long there = json_get_long(reused, "index");
        /* One that is not recorded yet has no id. */
        if (id < 1 || (origin->plan.id && id >= origin->plan.id) || there < 1)
            return origin;
        const struct submission *earlier = earlier_submission(sub, id);
        if (there > earlier->plan.run_count)
            return origin;
        origin = earlier;
        *index = there;
    }
}

static int write_run(struct strbuf *out, const struct run *run, struct spool_window *window)
{
    AUTO_JSON *line = json_object();

    json_set_long(line, "run", run->index);
    if (run->certainty != CERTAIN_NOT) {
        json_set_text(line, "state", state_names[run->state]);
        json_set_bool(line, "recorded", run->certainty == CERTAIN_RECORDED);
        json_set_text(line, "reason", run->reason);
        json_set_text(line, "job_id", run->job_id);
        json_set_long(line, "exit_code", run->exit_code);
        json_set_long(line, "basis", run->stamp);
    }
    if (run->certainty == CERTAIN_INFERRED) {
        json_set_double(line, "inferred_at", run->inferred_at);
        json_set_bool(line, "owes_notice", run->owes_notice);
        json_set_double(line, "doubt_until", run->doubt_until);
    }
    /* The attempts are JSON text already, so they go in before the closing brace. */
    json_write(out, line);
    strbuf_set_length(out, out->length - 1);
    strbuf_add_text(out, ",\"attempts\":[");
    for (size_t i = 0; i < run->attempts.count; i++) {
        struct json_span text = attempt_text(&run->attempts.items[i], window);
        if (!text.length)
            return errno = EIO, -1;
        strbuf_add_text(out, i ? "," : "");
        strbuf_add(out, text.start, text.length);
    }
    strbuf_add_text(out, "]}\n");
    return 0;
}

static void write_tally(struct strbuf *out, const struct submission *sub)
{
    AUTO_JSON *line = json_object();
    struct tally tally = submission_tally(sub, NULL);
    double recheck_until = 0;
    bool ended = true;

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        ended = ended && run->certainty != CERTAIN_NOT;
        if (run->certainty == CERTAIN_INFERRED)
            recheck_until = MAX(recheck_until, run->inferred_at + RECHECK_SECONDS);
    }
    json_set_long(line, "entries", (long)sub->journal.count);
    json_set_long(line, "runs", sub->plan.run_count);
    json_set_bool(line, "ended", ended);
    if (recheck_until > clock_now())
        json_set_double(line, "recheck_until", recheck_until);
    for (size_t state = 0; state < STATE_COUNT; state++)
        json_set_long(json_ensure_object(line, "counts"), state_names[state], tally.counts[state]);
    json_write_line(out, line);
}

static int write_results(int fd, const void *context)
{
    const struct submission *sub = context;
    AUTO_WINDOW window = {0};
    AUTO_STRBUF text = {0};

    write_tally(&text, sub);
    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if ((run->certainty != CERTAIN_NOT || run->attempts.count) &&
            write_run(&text, run, &window) < 0)
            return -1;
        if (text.length < WRITE_BYTES)
            continue;
        if (fd_write_all(fd, text.data, text.length) < 0)
            return -1;
        strbuf_set_length(&text, 0);
    }
    return fd_write_all(fd, text.data, text.length);
}

/* A line for each entry, even for one that is damaged. */
static int save_study(const struct submission *sub, size_t stage)
{
    AUTO_FREE char *path = results_study_path(sub->store, &sub->plan, stage);
    AUTO_EVENTLOG log = study_log(&sub->plan, stage);
    AUTO_STRBUF lines = {0};
    AUTO_STRBUF entry = {0};
    long count = 0;
    int found;

    if (file_read(path, &lines, NULL) < 0 && errno != ENOENT)
        return -1;
    size_t saved = lines.length;
    for (size_t i = 0; i < saved; i++)
        count += lines.data[i] == '\n';
    for (; (found = eventlog_read(&log, ++count, &entry, NULL)) > 0; strbuf_set_length(&entry, 0))
        strbuf_format(&lines, "%.*s\n", (int)strcspn(strbuf_text(&entry), "\n"),
                      strbuf_text(&entry));
    return found < 0 || lines.length == saved ? found
                                              : file_publish(path, &lines, 0644, DURABLE, NULL);
}

char *results_study_path(const struct store *store, const struct plan *plan, size_t stage)
{
    AUTO_FREE char *name = xformat(SUBMISSION_STUDY, stage + 1);

    return store_submission_path(store, plan->id, name);
}

static bool knows_more_ends(const struct submission *one, const struct submission *other)
{
    for (long i = 0; i < MIN(one->plan.run_count, other->plan.run_count); i++)
        if (one->runs[i].certainty == CERTAIN_RECORDED &&
            other->runs[i].certainty != CERTAIN_RECORDED)
            return true;
    return false;
}

void results_save(struct submission *sub)
{
    AUTO_FREE char *path = store_submission_path(sub->store, sub->plan.id, SUBMISSION_RESULTS);

    if (!sub->unsaved)
        return;
    /* Since we read it, `gc` may have saved the ends of runs and deleted their records. */
    AUTO_SUBMISSION latest = {0};
    bool is_behind = edition_of(path) != sub->edition &&
                     submission_load(&latest, sub->store, sub->plan.id, NULL) == 0 &&
                     knows_more_ends(&latest, sub);
    sub->unsaved =
        file_publish_by(path, write_results, is_behind ? &latest : sub, 0644, DURABLE, NULL) < 0;
    if (!sub->unsaved)
        ends_forget(sub->store, is_behind ? &latest.plan : &sub->plan,
                    is_behind ? latest.runs : sub->runs);
    sub->edition = is_behind || sub->unsaved ? sub->edition : edition_of(path);
    for (size_t stage = 0; stage < sub->plan.stage_count; stage++)
        if (search_keeps_study(sub->plan.stages[stage].settings) && save_study(sub, stage) < 0)
            sub->unsaved = true;
}

void results_update(const struct store *store, long id)
{
    AUTO_SUBMISSION sub = {0};

    if (submission_load(&sub, store, id, NULL) == 0)
        results_save(&sub);
}

struct tally submission_tally(const struct submission *sub, const struct ranges *runs)
{
    struct tally tally = {0};

    for (const struct run *run = sub->runs; run < sub->runs + sub->plan.run_count; run++) {
        if (!runs || ranges_has(runs, run->index)) {
            tally.counts[run->state]++;
            tally.stale += run->stale;
        }
    }
    return tally;
}

bool results_load_tally(const struct store *store, long id, struct tally *tally)
{
    AUTO_FREE char *path = store_submission_path(store, id, SUBMISSION_RESULTS);
    AUTO_JSON *line = json_file_first_line(path);

    if (!json_get_bool(line, "ended") || json_object_get(line, "recheck_until") ||
        journal_has_entry(store, id, (size_t)json_get_long(line, "entries") + 1) ||
        !json_object_get(line, "runs"))
        return false;
    for (size_t state = 0; state < STATE_COUNT; state++)
        tally->counts[state] = json_get_long(json_object_get(line, "counts"), state_names[state]);
    return true;
}
