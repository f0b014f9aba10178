#include "store/chain.h"

#include "base/text.h"
#include "os/file.h"
#include "os/publish.h"
#include "store/records.h"

static char *link_path(const struct assignment *run, const char *token)
{
    return xformat("%s/" RUN_LINK, run->records, token);
}

int chain_save_link(const struct assignment *run, const char *token, const json_t *settings,
                    struct error *err)
{
    AUTO_FREE char *path = link_path(run, token);
    AUTO_STRBUF line = {0};

    json_write_line(&line, settings);
    if (file_publish(path, &line, 0600, DURABLE, err) < 0)
        return -1;
    record_protect(run->records, path);
    return 0;
}

void chain_apply(struct assignment *run, const json_t *settings)
{
    settings_merge(run->settings, settings);
    run->shape = settings_shape(run->settings);
    string_replace(&run->cwd, xstrdup(json_get_text(spec_script(run->settings), "chdir")));
}

int chain_apply_latest(struct assignment *run, const struct attempts *attempts, struct error *err)
{
    for (size_t i = attempts->count; i-- > 0;) {
        AUTO_FACTS facts = attempt_facts(&attempts->items[i]);
        if (!facts.linked)
            continue;
        AUTO_FREE char *path = link_path(run, facts.next.token);
        record_restore(run->records, path);
        AUTO_JSON *settings = file_await(path) ? json_file_first_line(path) : NULL;
        /* After a purge, a run that is resumed begins as it was first submitted. */
        if (!settings && facts.round < run->round && file_is_absent(path))
            break;
        if (!spec_script(settings))
            return error_set(err, "cannot read %s, which says how the script submitted itself",
                             path);
        chain_apply(run, settings);
        break;
    }
    return 0;
}

struct attempt_facts chain_resubmitter(const struct attempts *attempts)
{
    AUTO_FACTS last = attempt_facts(attempts_last(attempts));

    for (size_t i = attempts->count; i-- > 0;) {
        struct attempt_facts facts = attempt_facts(&attempts->items[i]);
        bool is_same_job = text_equal(facts.job.job_id, last.job.job_id);
        if (is_same_job && facts.resubmission.job.token)
            return facts;
        attempt_facts_free(&facts);
        if (!is_same_job)
            break;
    }
    return (struct attempt_facts){0};
}
