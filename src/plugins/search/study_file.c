#include "plugins/search/study_file.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "core/spec.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "plugins/search/dice.h"
#include "store/records.h"
#include "store/results.h"

enum {
    CACHE_EVERY = 32
};

static const double first_pause = 0.002;
static const double longest_pause = 2;

/* The samples follow, then their points, and then a hash of it all. */
struct cache_head {
    size_t sample_size;
    size_t width;
    size_t count;
    long entries;
};

static size_t stage_of(const struct assignment *run)
{
    return run_table_block(&run->plan->table, run->index)->stage;
}

bool plan_has_study(const struct plan *plan)
{
    for (size_t stage = 0; stage < plan->stage_count; stage++) {
        AUTO_EVENTLOG log = study_log(plan, stage);
        if (!file_is_absent(log.stem))
            return true;
    }
    return false;
}

static bool is_same(const json_t *one, const json_t *other)
{
    return one == other || json_equal(one, other);
}

struct study study_of(const struct assignment *run)
{
    const json_t *first = plan_stage_of(run->plan, run->index)->settings;
    struct study study = study_new(run->settings);

    study.first_settings = first;
    study.learnt = json_array_get(json_object_get(run->plan->head, "learnt"), stage_of(run));
    if (study.search.samples && !(is_same(spec_params(run->settings), spec_params(first)) &&
                                  is_same(spec_cases(run->settings), spec_cases(first))))
        study.space_number = run_table_block(&run->plan->table, run->index)->first;
    return study;
}

static char *cache_path(const struct study *study, const char *folder)
{
    return study->space_number ? xformat("%s/cache-%ld", folder, study->space_number)
                               : path_join(folder, "cache");
}

static void *copy_of(const char *bytes, size_t size)
{
    return memcpy(xcalloc(size + 1, 1), bytes, size);
}

static void read_cache(struct study *study, const char *folder)
{
    AUTO_FREE char *path = cache_path(study, folder);
    AUTO_STRBUF bytes = {0};
    struct cache_head head;

    if (file_read(path, &bytes, NULL) < 0 || bytes.length < sizeof head + HASH_LENGTH)
        return;
    size_t length = bytes.length - HASH_LENGTH;
    memcpy(&head, bytes.data, sizeof head);
    size_t samples = head.count * sizeof(struct sample);
    size_t points = head.count * head.width * sizeof(double);
    if (head.sample_size != sizeof(struct sample) || head.width != study->space.count ||
        length != sizeof head + samples + points ||
        memcmp(hash_bytes(bytes.data, length).hex, bytes.data + length, HASH_LENGTH) != 0)
        return;
    free(study->samples);
    study->samples = copy_of(bytes.data + sizeof head, samples);
    study->points = copy_of(bytes.data + sizeof head + samples, points);
    study->count = head.count;
    study->entries = study->cached = head.entries;
}

static void write_cache(struct study *study, const char *folder)
{
    struct cache_head head = {sizeof(struct sample), study->space.count, study->count,
                              study->entries};
    AUTO_FREE char *path = cache_path(study, folder);
    AUTO_STRBUF bytes = {0};

    strbuf_add(&bytes, &head, sizeof head);
    strbuf_add(&bytes, study->samples, head.count * sizeof(struct sample));
    strbuf_add(&bytes, study->points, head.count * head.width * sizeof(double));
    strbuf_add_text(&bytes, hash_bytes(bytes.data, bytes.length).hex);
    file_publish(path, &bytes, 0644, DISPOSABLE, NULL);
    study->cached = study->entries;
}

/* After a purge, the log goes on from the history's copy. 1 if that had more than is known. */
static int read_history(struct study *study, const struct assignment *run, struct error *err)
{
    AUTO_FREE char *path = results_study_path(run->store, run->plan, stage_of(run));
    AUTO_STRBUF text = {0};
    long known = study->entries;
    long number = 0;

    if (file_read(path, &text, NULL) < 0)
        return errno == ENOENT ? 0 : error_errno(err, "cannot read %s", path);
    for (const char *line = strbuf_text(&text), *end; (end = strchr(line, '\n')); line = end + 1) {
        if (++number <= known)
            continue;
        AUTO_JSON *entry = json_read(line, (size_t)(end - line));
        study_replay(study, entry);
    }
    return number > known;
}

int study_load(struct study *study, const struct assignment *run, struct error *err)
{
    AUTO_EVENTLOG log = study_log(run->plan, stage_of(run));
    bool is_first = !study->entries;

    if (is_first)
        read_cache(study, log.stem);
    for (;; is_first = false) {
        AUTO_STRBUF text = {0};
        int found = eventlog_read(&log, study->entries + 1, &text, err);
        if (found == 0 && is_first && (found = read_history(study, run, err)) > 0 &&
            (found = folder_make_durable(log.stem, err)) == 0)
            continue;
        if (found <= 0)
            return found;
        AUTO_JSON *entry = json_read(text.data, text.length);
        study_replay(study, entry);
    }
}

int study_add(struct study *study, const struct assignment *run, study_decision *decide,
              void *context, struct error *err)
{
    AUTO_EVENTLOG log = study_log(run->plan, stage_of(run));
    struct dice dice = dice_new(getpid(), run->index);

    for (double pause = first_pause;; pause = fmin(2 * pause, longest_pause)) {
        if (study_load(study, run, err) < 0)
            return -1;
        AUTO_JSON *entry = decide(study, context);
        AUTO_STRBUF line = {0};
        if (!entry)
            return 0;
        json_write_line(&line, entry);
        int claimed = eventlog_append(&log, study->entries, &line, DURABLE, err);
        if (claimed < 0)
            return -1;
        if (claimed) {
            study_replay(study, entry);
            if (study->entries >= study->cached + CACHE_EVERY)
                write_cache(study, log.stem);
            return 0;
        }
        /* Or a thousand jobs that start together would all try for each number. */
        clock_sleep(pause * dice_uniform(&dice));
    }
}
