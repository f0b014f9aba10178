#include "slurm/link.h"

#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "slurm/job.h"
#include "slurm/queue.h"
#include "slurm/sbatch.h"
#include "store/records.h"

enum {
    TOKEN_SEARCHES = 3
};

static const char *dependency_of(const struct assignment *run)
{
    return json_get_text_or(spec_script(run->settings), "dependency", "");
}

char *slurm_submit_link(const struct assignment *run, const char *program, const char *parent,
                        const char *token, struct error *err)
{
    AUTO_FREE char *folder = records_folder(run->plan, 0);
    long element = json_object_get(spec_script(run->settings), "array")
                       ? plan_run_element(run->plan, run->index)
                       : -1;
    AUTO_FREE char *elements = element < 0 ? NULL : xformat("%ld", element);
    AUTO_FREE char *job_id = NULL;
    AUTO_STRVEC command = {0};
    AUTO_STRVEC after = {0};

    assignment_words(run, "internal-supervise", &command);
    string_replace(&command.items[0], xstrdup(program));
    /* "," and "?" cannot be mixed. Such a link waits for its parent after it has started. */
    if (!strchr(dependency_of(run), '?'))
        strvec_add(&after, parent);
    struct dispatch dispatch = {.settings = run->settings,
                                .token = token,
                                .command = strvec_words(&command),
                                .log_folder = folder,
                                .count = 1,
                                .elements = elements,
                                .after = &after};
    enum dispatch_result result = sbatch_submit(&dispatch, &job_id, err);
    for (int search = 0; result == DISPATCH_UNCLEAR && !job_id && search < TOKEN_SEARCHES;
         search++) {
        clock_sleep(search);
        slurm_find_token(token, &job_id);
    }
    return job_id && elements ? xformat("%s_%s", job_id, elements) : TAKE(job_id);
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
