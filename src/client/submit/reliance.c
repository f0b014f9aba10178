#include "client/submit/reliance.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "store/journal_file.h"
#include "store/records.h"
#include "store/results.h"
#include "store/trouble.h"

enum use {
    USE_NONE,
    USE_READS, /* A command names its folder. */
    USE_CONTINUES,
    USE_REUSES,
    USE_TAKES_OVER
};

/* `text` goes on with the number of a run. `uses` keeps the strongest of each. */
static void consider(enum use *uses, enum use use, const char *text, const struct ranges *runs)
{
    long index;

    if (text && number_scan(&text, &index) && ranges_has(runs, index))
        uses[index] = MAX(uses[index], use);
}

static void find_uses(enum use *uses, const struct plan *later, const char *text, const char *id,
                      const char *folder, const struct ranges *runs)
{
    const char *key;
    json_t *record;

    for (; (text = strstr(text, folder)); text++)
        consider(uses, USE_READS, text + strlen(folder), runs);
    json_object_foreach (json_object_get(later->head, "continues"), key, record)
        consider(uses, USE_CONTINUES, text_after(json_get_text_or(record, "id", ""), id), runs);
    json_object_foreach (json_object_get(later->head, "reused"), key, record)
        consider(uses, json_get_bool(record, "same") ? USE_TAKES_OVER : USE_REUSES,
                 text_after(json_get_text_or(record, "id", ""), id), runs);
}

/* Of submission `id`, `later` makes this use of the runs in `used`. */
static int judge(const struct submission *later, enum use use, long id, const struct ranges *used,
                 const struct reliance_check *check, struct error *err)
{
    static const char *const verbs[] = {[USE_READS] = "reads the folder of",
                                        [USE_CONTINUES] = "continues",
                                        [USE_REUSES] = "reuses",
                                        [USE_TAKES_OVER] = "has taken over"};
    struct tally tally = submission_tally(later, NULL);
    AUTO_FREE char *root = runs_root(&later->plan);
    AUTO_FREE char *own_id = xformat("%ld", later->plan.id);
    AUTO_FREE char *list = ranges_format(used);
    AUTO_FREE char *fact = xformat("submission %ld %s run%s %ld.%s", later->plan.id, verbs[use],
                                   plural(ranges_size(used)), id, list);
    bool is_live = tally.counts[STATE_PENDING] || tally.counts[STATE_RUNNING] ||
                   tally.counts[STATE_UNSUBMITTED];

    if (!is_live && (file_is_absent(root) || strvec_has(check->leaving, own_id) ||
                     (use < USE_REUSES && tally.counts[STATE_COMPLETED] == later->plan.run_count)))
        return 0;
    if (!is_live && check->consent >= (use == USE_TAKES_OVER ? CONSENT_FORCE : CONSENT_ID)) {
        note("warning: %s, and will not find those files again", fact);
        return 0;
    }
    if (check->is_spared) {
        RANGES_FOREACH (used, index)
            check->is_spared[index] = true;
        note("%s, so those files stay", fact);
        return 0;
    }
    return is_live
               ? error_usage(err, "%s and may not have ended; see 'stint ls %ld'", fact,
                             later->plan.id)
               : error_usage(err, "%s, and would lose those files; name %ld too, or add --force",
                             fact, later->plan.id);
}

static int judge_uses(const struct submission *later, const enum use *uses, long id,
                      const struct ranges *runs, const struct reliance_check *check,
                      struct error *err)
{
    for (enum use use = USE_TAKES_OVER; use > USE_NONE; use--) {
        AUTO_RANGES used = {0};
        RANGES_FOREACH (runs, index)
            if (uses[index] == use)
                ranges_add(&used, index);
        if (used.count && judge(later, use, id, &used, check, err) < 0)
            return -1;
    }
    return 0;
}

/* A reference is "id":"42.3", and a folder 42-TOKEN/3. */
static void note_mentions(struct mentions *mentions, long later, const char *text)
{
    for (const char *at = text; *(at += strcspn(at, "0123456789"));) {
        bool is_reference = at - text >= 6 && text_after(at - 6, "\"id\":\"");
        size_t digits = strspn(at, "0123456789");
        const char *after = at + digits;
        if (is_reference || (*after == '-' && strcspn(after, "/\"") == strlen("-abcdef"))) {
            AUTO_FREE char *id = xstrndup(at, digits);
            AUTO_FREE char *name = xformat("%ld", later);
            json_set_long(json_ensure_object(mentions->by_id, id), name, later);
        }
        at = after;
    }
}

/* Its plan, and what `extend`, `resume` and `update` have added to that. */
static char *read_requests(const struct store *store, long id)
{
    AUTO_FREE char *file = store_submission_path(store, id, SUBMISSION_PLAN);
    AUTO_FREE char *plan = file_read_text(file);
    AUTO_JSON *head = plan ? json_read(plan, strcspn(plan, "\n")) : NULL;
    CLEANUP(journal_free) struct journal journal = {0};
    struct strbuf text = {0};

    if (plan && !head && store_has(store, id)) {
        AUTO_FREE char *doubt =
            xformat("%s is damaged, and may name them; mend it, or delete its folder", file);
        trouble_add(doubt);
    }
    strbuf_add_text(&text, plan ?: "");
    if (plan && journal_has_entry(store, id, 2))
        journal_load(store, id, &journal, NULL);
    for (size_t i = 0; i < journal.count; i++)
        if (journal.entries[i].source)
            json_write_line(&text, journal.entries[i].source);
    return strbuf_take(&text);
}

/* Earlier submissions too, which may have been extended since. */
static void read_mentions(struct mentions *mentions, const struct store *store)
{
    mentions->by_id = json_object();
    for (long id = store_last_id(store); id > 0; id--) {
        AUTO_FREE char *text = read_requests(store, id);
        note_mentions(mentions, id, text);
    }
}

void mentions_free(struct mentions *mentions)
{
    json_decref(mentions->by_id);
    strbuf_free(&mentions->requests);
}

bool is_mentioned(struct mentions *mentions, const struct store *store, const char *path)
{
    for (long id = mentions->requests.length ? 0 : store_last_id(store); id > 0; id--) {
        AUTO_FREE char *text = store_has(store, id) ? read_requests(store, id) : NULL;
        strbuf_add_text(&mentions->requests, text ?: "");
    }
    for (const char *at = strbuf_text(&mentions->requests); (at = strstr(at, path)); at++)
        if (!isalnum((unsigned char)at[strlen(path)]))
            return true;
    return false;
}

int check_reliance(const struct submission *sub, const struct ranges *runs,
                   const struct reliance_check *check, struct mentions *mentions, struct error *err)
{
    AUTO_FREE char *root = runs_root(&sub->plan);
    AUTO_FREE char *folder = xformat("%s/", path_name(root));
    AUTO_FREE char *prefix = xformat("%ld.", sub->plan.id);
    AUTO_FREE char *reference = xformat("\"id\":\"%s", prefix);
    AUTO_FREE char *own = xformat("%ld", sub->plan.id);
    const char *name;
    json_t *number;

    if (!mentions->by_id)
        read_mentions(mentions, sub->store);
    json_object_foreach (json_object_get(mentions->by_id, own), name, number) {
        long id = json_integer_value(number);
        AUTO_FREE char *text = id == sub->plan.id ? NULL : read_requests(sub->store, id);
        AUTO_SUBMISSION later = {0};
        if (!text || !text_contains_any(text, WORDS(folder, reference)) ||
            !store_has(sub->store, id))
            continue;
        if (submission_load(&later, sub->store, id, err) < 0)
            return -1;
        AUTO_FREE enum use *uses = xcalloc((size_t)sub->plan.run_count + 1, sizeof *uses);
        find_uses(uses, &later.plan, text, prefix, folder, runs);
        if (judge_uses(&later, uses, sub->plan.id, runs, check, err) < 0)
            return -1;
    }
    return 0;
}
