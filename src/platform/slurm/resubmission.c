#include "platform/slurm/resubmission.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/path.h"
#include "platform/slurm/command.h"
#include "platform/slurm/sbatch.h"

enum column {
    ID,
    SESSION,
    SUBMITTED,
    NAME,
    COMMENT,
    COMMAND
};

/* By its path, or by both of its names: eval/job.sh is not job.sh. */
static bool runs_same_script(const struct assignment *run, const char *name, const char *command)
{
    const json_t *script = spec_script(run->settings);
    AUTO_FREE char *ending = xformat("/%s", json_get_text(script, "name"));
    const char *end = NULL;

    for (const char *at = command; !end && (at = strstr(at, ending)); at++)
        end = strchr(" ", at[strlen(ending)]) ? at + strlen(ending) : NULL;
    if (text_equal(name, spec_job_name(run->settings)))
        return end || *command != '/';
    AUTO_FREE char *written = end ? xstrndup(command, (size_t)(end - command)) : NULL;
    AUTO_FREE char *path = written ? path_absolute(run->cwd, written) : NULL;
    return path && (text_equal(path, json_get_text(script, "path")) ||
                    path_below(plan_runs_dir(run->plan), path));
}

/* A job that stint made names its parent. Of any other, Slurm knows the process session. */
static bool comes_from_script(const char *line, char *const *row, long session)
{
    const char *own_id = env_own("SLURM_JOB_ID");
    const char *comment = strstr(line, "stint:");
    AUTO_FREE char *parent = xformat(PARENT_MARK "%s;", own_id);

    if (comment)
        return strstr(comment, parent);
    return strtol(row[SESSION], NULL, 10) == session && !text_equal(row[ID], own_id);
}

/* An existing script may have submitted its own successor, and then we add no second. */
bool slurm_find_resubmission(const struct assignment *run, long session, double since,
                             char **job_id)
{
    const char *format = "--Format=JobID:|,AllocSID:|,SubmitTime:|,Name:|,Comment:|,Command:";
    AUTO_STRVEC lines = {0};

    if (slurm_lines(WORDS("squeue", "--me", "--all", "--noheader", "--states=all", format),
                    SLURM_TIMEOUT, &lines, NULL) < 0)
        return false;
    for (size_t i = 0; i < lines.count; i++) {
        AUTO_STRVEC row = {0};
        strvec_split(&row, lines.items[i], '|');
        if (row.count > COMMAND && strtod(row.items[SUBMITTED], NULL) + 1 >= since &&
            comes_from_script(lines.items[i], row.items, session) &&
            runs_same_script(run, row.items[NAME], text_trim(row.items[row.count - 1])))
            string_replace(job_id, xstrdup(row.items[ID]));
    }
    return true;
}
