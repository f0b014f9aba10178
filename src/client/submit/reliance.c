#include "client/submit/reliance.h"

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

struct reliance {
    enum use use; /* The strongest. */
    long index;   /* The first run that is used so. */
};

/* `text` goes on with the number of a run. */
static void consider(struct reliance *found, enum use use, const char *text,
                     const struct ranges *runs)
{
    long index;

    if (text && number_scan(&text, &index) && use > found->use && ranges_has(runs, index))
        *found = (struct reliance){use, index};
}

static struct reliance reliance_of(const struct plan *later, const char *text, const char *id,
                                   const char *folder, const struct ranges *runs)
{
    struct reliance found = {0};
    const char *key;
    json_t *record;

    for (; (text = strstr(text, folder)); text++)
        consider(&found, USE_READS, text + strlen(folder), runs);
    json_object_foreach (json_object_get(later->head, "continues"), key, record)
        consider(&found, USE_CONTINUES, text_after(json_get_text_or(record, "id", ""), id), runs);
    json_object_foreach (json_object_get(later->head, "reused"), key, record)
        consider(&found, json_get_bool(record, "same") ? USE_TAKES_OVER : USE_REUSES,
                 text_after(json_get_text_or(record, "id", ""), id), runs);
    return found;
}

static int judge(const struct submission *later, struct reliance found, long id,
                 const struct strvec *leaving, enum consent consent, struct error *err)
{
    static const char *const verbs[] = {[USE_READS] = "reads the folder of",
                                        [USE_CONTINUES] = "continues",
                                        [USE_REUSES] = "reuses",
                                        [USE_TAKES_OVER] = "has taken over"};
    struct tally tally = submission_tally(later, NULL);
    AUTO_FREE char *root = runs_root(&later->plan);
    AUTO_FREE char *fact =
        xformat("submission %ld %s run %ld.%ld", later->plan.id, verbs[found.use], id, found.index);

    if (tally.counts[STATE_PENDING] || tally.counts[STATE_RUNNING] ||
        tally.counts[STATE_UNSUBMITTED])
        return error_usage(err, "%s and may not have ended; see 'stint ls %ld'", fact,
                           later->plan.id);
    AUTO_FREE char *own_id = xformat("%ld", later->plan.id);
    if (file_is_absent(root) || strvec_has(leaving, own_id))
        return 0;
    if (found.use < USE_REUSES && tally.counts[STATE_COMPLETED] == later->plan.run_count)
        return 0;
    if (consent < (found.use == USE_TAKES_OVER ? CONSENT_FORCE : CONSENT_ID))
        return error_usage(err, "%s, and would lose those files; name %ld too, or add --force",
                           fact, later->plan.id);
    note("warning: %s, and will not find those files again", fact);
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

int refuse_if_relied_on(const struct submission *sub, const struct ranges *runs,
                        const struct strvec *leaving, enum consent consent,
                        struct mentions *mentions, struct error *err)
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
        struct reliance found = reliance_of(&later.plan, text, prefix, folder, runs);
        if (found.use && judge(&later, found, sub->plan.id, leaving, consent, err) < 0)
            return -1;
    }
    return 0;
}
