#include "config/other_schedulers.h"

#include "base/strbuf.h"
#include "core/platform.h"
#include "os/environment.h"
#include "os/path.h"
#include "os/process.h"

static const struct scheduler_signs {
    const char *name;
    const char *command;
    const char *in_job; /* A variable that only its jobs have. */
} schedulers[] = {
    {"Torque", "qsub", "PBS_JOBID"},
    {"Grid Engine", "qsub", "SGE_JOB_SPOOL_DIR"},
    {"LSF", "bsub", "LSB_JOBID"},
    {"HTCondor", "condor_submit", "_CONDOR_JOB_AD"},
};

int other_schedulers_check_machine(struct error *err)
{
    const char *command = NULL;
    AUTO_STRBUF names = {0};

    for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
        AUTO_FREE char *found = path_find_program(schedulers[i].command);
        if (env_own(schedulers[i].in_job))
            return 0;
        if (!found)
            continue;
        command = command ?: schedulers[i].command;
        strbuf_separate(&names, " or ");
        strbuf_add_text(&names, schedulers[i].name);
    }
    if (!command)
        return 0;
    AUTO_STRBUF known = {0};
    EACH_PLATFORM (platform) {
        if (!platform->found_by)
            continue;
        strbuf_separate(&known, ", ");
        strbuf_add_text(&known, platform->title);
    }
    return error_usage(err,
                       "%s has %s, so it looks like a login node of %s, and stint submits only to "
                       "%s; call stint inside a job, or use -P local or --backend local to run "
                       "on this very machine",
                       host_name(), command, names.data, known.data);
}
