#include "slurm/stale_steps.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "os/file.h"
#include "os/process_tree.h"
#include "slurm/command.h"

enum {
    HOLDER_PATIENCE = 10
};

static bool list_steps(const char *job_id, double timeout, struct strvec *numbers,
                       struct strvec *hosts)
{
    AUTO_STRVEC lines = {0};

    if (slurm_lines(WORDS("squeue", "--noheader", "--steps", "--format=%i %N %j", "--jobs", job_id),
                    timeout, &lines, NULL) < 0)
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        char *name = lines.items[i];
        const char *number = strchr(strsep(&name, " "), '.');
        const char *nodes = strsep(&name, " ");
        long value;
        if (!name || !number || !number_parse(number + 1, &value) ||
            text_equal(name, STANDBY_PROCESS_NAME))
            continue;
        strvec_add(numbers, number + 1);
        hostlist_expand(hosts, nodes);
    }
    return true;
}

bool slurm_list_steps(const char *job_id, double timeout, struct strvec *numbers)
{
    AUTO_STRVEC hosts = {0};

    return list_steps(job_id, timeout, numbers, &hosts);
}

/* For some seconds, and it returns once they are taken. */
static void take_cores(const struct assignment *run, const struct strvec *hosts)
{
    AUTO_FREE char *list = strvec_join(hosts, ",");
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    slurm_step_environment(&env);
    slurm_step_words(run->settings, (long)hosts->count, STEP_TAKES_JOB, &argv);
    strvec_format(&argv, "--job-name=%s", STANDBY_PROCESS_NAME);
    strvec_add_all(&argv, WORDS("--nodelist", list, "sh", "-c", "echo; sleep 10"));
    spawn(&(struct spawn){.argv = strvec_words(&argv), .env = &env, .out = ends[1]}, NULL);
    close(ends[1]);
    fd_await(ends[0], HOLDER_PATIENCE);
    close(ends[0]);
}

/* A step that overlaps gets the right GPUs only where every core is taken; see step.h. */
enum step_claim slurm_claim_past_stale_steps(const struct allocation *self,
                                             const struct assignment *run)
{
    AUTO_STRVEC steps = {0};
    AUTO_STRVEC taken = {0};
    AUTO_STRVEC free_hosts = {0};

    if (!self->has_stale_step ||
        (list_steps(self->place.job.job_id, SLURM_TIMEOUT, &steps, &taken) && !steps.count))
        return STEP_TAKES_JOB;
    for (size_t i = 0; steps.count && i < self->place.hosts.count; i++)
        if (!strvec_has(&taken, self->place.hosts.items[i]))
            strvec_add(&free_hosts, self->place.hosts.items[i]);
    if (free_hosts.count)
        take_cores(run, &free_hosts);
    return STEP_BESIDE;
}
