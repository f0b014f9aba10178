#include "platform/slurm/stale_steps.h"

#include <string.h>

#include "base/text.h"
#include "os/process_tree.h"
#include "platform/slurm/command.h"

bool slurm_list_steps(const char *job_id, double timeout, struct strvec *numbers)
{
    AUTO_STRVEC lines = {0};

    if (slurm_lines(WORDS("squeue", "--noheader", "--steps", "--format=%i %j", "--jobs", job_id),
                    timeout, &lines, NULL) < 0)
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        char *name = lines.items[i];
        const char *number = strchr(strsep(&name, " "), '.');
        long value;
        if (number && number_parse(number + 1, &value) && !text_equal(name, STANDBY_PROCESS_NAME))
            strvec_add(numbers, number + 1);
    }
    return true;
}

bool slurm_steps_are_gone(const char *job_id)
{
    AUTO_STRVEC steps = {0};

    return slurm_list_steps(job_id, SLURM_TIMEOUT, &steps) && !steps.count;
}
