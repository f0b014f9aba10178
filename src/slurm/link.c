#include "slurm/link.h"

#include <string.h>

#include "base/text.h"
#include "slurm/job.h"
#include "slurm/sbatch.h"
#include "store/records.h"

static const char *dependency_of(const struct assignment *run)
{
    return json_get_text_or(spec_script(run->settings), "dependency", "");
}

struct link {
    const char *element;
    job_recorder *record;
    void *context;
    char *job_id;
};

static int record_link(const struct job *whole, void *context, struct error *err)
{
    struct link *link = context;
    struct job job = *whole;

    if (job.job_id)
        job.job_id = link->job_id =
            link->element ? xformat("%s_%s", job.job_id, link->element) : xstrdup(job.job_id);
    return link->record(&job, link->context, err);
}

char *slurm_submit_link(const struct assignment *run, const char *program, const struct job *parent,
                        job_recorder *record, void *context, struct error *err)
{
    AUTO_SCHEDULER_CACHE answers = {.store = run->store, .is_on_cluster = true};
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    long number = json_object_get(spec_script(run->settings), "array")
                      ? plan_run_element(run->plan, run->index)
                      : -1;
    AUTO_FREE char *element = number < 0 ? NULL : xformat("%ld", number);
    struct link link = {element, record, .context = context};
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};

    assignment_words(run, "internal-supervise", &command);
    string_replace(&command.items[0], xstrdup(program));
    /* "," and "?" cannot be mixed. Such a link waits for its parent after it has started. */
    if (!strchr(dependency_of(run), '?'))
        strvec_add(&after, parent->job_id);
    AUTO_JOB_CALL call = {backend_named(parent->backend),
                          {.settings = run->settings,
                           .command = strvec_words(&command),
                           .log_folder = folder,
                           .count = 1,
                           .elements = element,
                           .after = &after},
                          record_link,
                          .context = &link};
    job_submit(&call, &answers, err);
    return link.job_id;
}

void slurm_link_conditions(const struct assignment *run, const struct attempt_facts *parent,
                           struct resubmission *made)
{
    AUTO_STRVEC conditions = {0};

    if (!strchr(dependency_of(run), '?'))
        strvec_split(&conditions, dependency_of(run), ',');
    for (size_t i = 0; i < conditions.count; i++) {
        AUTO_STRVEC parts = {0};
        strvec_split(&parts, conditions.items[i], ':');
        if (!strvec_has(&parts, parent->job.job_id) && !strvec_has(&parts, parent->plain_job_id))
            continue;
        made->needs_success |= text_equal(parts.items[0], "afterok");
        made->needs_failure |= text_equal(parts.items[0], "afternotok");
    }
}

bool slurm_job_was_cancelled(const struct assignment *run, const struct attempt_facts *attempt)
{
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    AUTO_FREE char *log = slurm_log_path(folder, attempt->job.job_id);

    return slurm_scheduler.ended_by(&(struct allocation){.log = log}, attempt->log_start) ==
           ENDED_CANCELLED;
}
