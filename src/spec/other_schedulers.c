#include "spec/other_schedulers.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/path.h"
#include "os/process.h"

static const struct scheduler_signs {
    const char *name;
    const char *command;
    const char *in_job; /* A variable that only its jobs have. */
    const char *prefix;
    /* Its letter, then sbatch's name, for each option that stint must know of to obey it. */
    const char *lost[5];
} schedulers[] = {
    {"PBS", "qsub", "PBS_JOBID", "#PBS", {"tarray", "Jarray", "Njob-name", "ooutput", "eerror"}},
    {"Grid Engine", "qsub", "SGE_JOB_SPOOL_DIR", "#$", {"tarray"}},
    {"LSF", "bsub", "LSB_JOBID", "#BSUB", {"Jjob-name", "ooutput", "eerror"}},
    {"HTCondor", "condor_submit", "_CONDOR_JOB_AD", NULL, {0}},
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
    return error_usage(err,
                       "%s has %s, so it looks like a login node of %s, and stint submits only to "
                       "Slurm; call stint inside a job, or use -P local or --backend local to run "
                       "on this very machine",
                       host_name(), command, names.data);
}

/* "#$ -cwd" is one. "#$ ls -l" and "#PBS is old" are comments. */
static bool is_directive(const char *line, const char *prefix)
{
    const char *rest = prefix ? text_after(line, prefix) : NULL;

    rest = rest ? rest + strspn(rest, " \t") : "";
    return rest[0] == '-' && isalpha((unsigned char)rest[1]);
}

static bool directives_have(const struct directives *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            return true;
    return false;
}

/* The sbatch option that would say what this line does, if the script lacks it. */
static const char *lost_option(const struct scheduler_signs *scheduler, const char *line,
                               const struct directives *own)
{
    /* LSF has an array in the job's name. */
    if (text_after(line, "#BSUB") && strstr(line, " -J") && strchr(line, '[') &&
        !directives_have(own, "array"))
        return "array";
    for (size_t i = 0; i < COUNT_OF(scheduler->lost) && scheduler->lost[i]; i++) {
        const char option[] = {' ', '-', scheduler->lost[i][0], '\0'};
        const char *at = strstr(line, option);
        /* LSF's -oo and -eo are its -o and -e. Grid Engine's -terse is no -t. */
        if (at && (at[3] == 'o' || !islower((unsigned char)at[3])) &&
            !directives_have(own, scheduler->lost[i] + 1))
            return scheduler->lost[i] + 1;
    }
    return NULL;
}

int other_schedulers_check_script(const char *name, const char *text, const struct directives *own,
                                  struct error *err)
{
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, directives_have(own, "ignore-pbs") ? "" : text, '\n');
    for (size_t line = 0; line < lines.count; line++) {
        for (size_t i = 0; i < COUNT_OF(schedulers); i++) {
            if (!is_directive(lines.items[line], schedulers[i].prefix))
                continue;
            const char *lost = lost_option(&schedulers[i], lines.items[line], own);
            AUTO_FREE char *shown = text_printable(lines.items[line]);
            if (lost || !own->count)
                return error_usage(err,
                                   "%s:%zu: '%s' is a directive of %s, which stint does not "
                                   "follow; write it as #SBATCH%s%s",
                                   name, line + 1, shown, schedulers[i].name, lost ? " --" : "",
                                   lost ?: "");
        }
    }
    return 0;
}
