#include "search/study_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/path.h"
#include "os/publish.h"
#include "search/dice.h"
#include "store/records.h"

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

static char *stage_folder(const struct plan *plan, size_t stage)
{
    AUTO_FREE char *records = records_folder(plan, 0);

    return xformat("%s/" RECORDS_STUDY, records, stage + 1);
}

static char *study_folder(const struct assignment *run)
{
    return stage_folder(run->plan, run_table_block(&run->plan->table, run->index)->stage);
}

bool plan_has_study(const struct plan *plan)
{
    for (size_t stage = 0; stage < plan->stage_count; stage++) {
        AUTO_FREE char *folder = stage_folder(plan, stage);
        if (!file_is_absent(folder))
            return true;
    }
    return false;
}

static void *copy_of(const char *bytes, size_t size)
{
    return memcpy(xcalloc(size + 1, 1), bytes, size);
}

static void read_cache(struct study *study, const char *folder)
{
    AUTO_FREE char *path = path_join(folder, "cache");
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
    study->entries = head.entries;
}

static void write_cache(const struct study *study, const char *folder)
{
    struct cache_head head = {sizeof(struct sample), study->space.count, study->count,
                              study->entries};
    AUTO_FREE char *path = path_join(folder, "cache");
    AUTO_STRBUF bytes = {0};

    strbuf_add(&bytes, &head, sizeof head);
    strbuf_add(&bytes, study->samples, head.count * sizeof(struct sample));
    strbuf_add(&bytes, study->points, head.count * head.width * sizeof(double));
    strbuf_add_text(&bytes, hash_bytes(bytes.data, bytes.length).hex);
    file_publish(path, &bytes, 0644, DISPOSABLE, NULL);
}

int study_load(struct study *study, const struct assignment *run, struct error *err)
{
    AUTO_FREE char *folder = study_folder(run);
    AUTO_EVENTLOG log = eventlog_at(folder, "", ".json");

    if (!study->entries)
        read_cache(study, folder);
    for (;;) {
        AUTO_STRBUF text = {0};
        int found = eventlog_read(&log, study->entries + 1, &text, err);
        if (found <= 0)
            return found;
        AUTO_JSON *entry = json_read(text.data, text.length);
        study_replay(study, entry);
    }
}

int study_add(struct study *study, const struct assignment *run, study_decision *decide,
              void *context, struct error *err)
{
    AUTO_FREE char *folder = study_folder(run);
    AUTO_EVENTLOG log = eventlog_at(folder, "", ".json");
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
            if (study->entries % CACHE_EVERY == 0)
                write_cache(study, folder);
            return 0;
        }
        /* Or a thousand jobs that start together would all try for each number. */
        clock_sleep(pause * dice_uniform(&dice));
    }
}
