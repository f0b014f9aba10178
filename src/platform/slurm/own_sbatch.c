#include "platform/slurm/own_sbatch.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "platform/slurm/chain.h"
#include "platform/slurm/sbatch_options.h"
#include "platform/slurm/sbatch_stand_in.h"

/* The file that it names, or that is its standard input. A pipe can be read only once. */
static char *script_file(const char *word)
{
    char *path = word ? xstrdup(word) : file_read_link("/proc/self/fd/0");
    struct stat info;

    if (path && !strchr(path, '/') && !file_exists(path))
        string_replace(&path, path_find_program(path));
    if (path && (stat(path, &info) < 0 || !S_ISREG(info.st_mode)))
        string_replace(&path, NULL);
    return path;
}

static void put_first_on_path(const char *program)
{
    AUTO_FREE char *usual = path_find_program(path_name(program));
    AUTO_FREE char *folder = path_parent(program);
    AUTO_FREE char *search = xformat("%s:%s", folder, env_own("PATH") ?: "");

    if (!text_equal(usual, program))
        setenv("PATH", search, 1);
}

static int become_real(const char *real, const char *const *argv)
{
    AUTO_STRVEC words = {0};

    strvec_add(&words, real);
    strvec_add_all(&words, argv);
    signal(SIGPIPE, SIG_DFL);
    signal(SIGXFSZ, SIG_DFL);
    execvp(real, words.items);
    note("cannot run %s: %m", real);
    return 127;
}

int sbatch_main(const char *const *argv)
{
    AUTO_FREE char *chain = xstrdup(env_own(CHAIN_VARIABLE));
    AUTO_FREE char *real = xstrdup(env_own(CALLED_VARIABLE) ?: "sbatch");
    AUTO_DIRECTIVES options = {0};
    AUTO_ERROR err = {0};
    struct resubmitted made = {0};
    const char *const *rest = argv;

    sbatch_stand_in_disable();
    for (int taken = 0; *rest && **rest == '-' && !text_equal(*rest, "--"); rest += taken)
        if ((taken = sbatch_read_option(&options, rest, "sbatch", NULL)) < 0)
            return become_real(real, argv);
    rest += text_equal(*rest, "--");
    AUTO_FREE char *path = directives_have(&options, "wait") ? NULL : script_file(*rest);
    if (path && *real == '/')
        put_first_on_path(real);
    struct script_call call = {path, &options, .arguments = *rest ? rest + 1 : rest};
    int result = path ? script_resubmit(chain, &call, &made, &err) : 0;
    AUTO_FREE char *job_id = made.job_id;
    if (result == 0)
        return become_real(real, argv);
    if (result < 0)
        return note("%s", err.message), 1;
    if (!directives_have(&options, "quiet"))
        printf("%s%.*s\n", directives_have(&options, "parsable") ? "" : "Submitted batch job ",
               (int)strcspn(job_id, "_"), job_id);
    return 0;
}

/* Anything that says what the run is, such as a parameter or a profile, makes a new submission. */
static bool changes_only_the_job(const json_t *settings)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)settings, key, value)
        if (setting_find(key)->traits & (FIXED | WHOLE) &&
            !(setting_find(key)->traits & OF_REQUEST))
            return false;
    return true;
}

int sbatch_submit_itself(const struct arguments *args, struct error *err)
{
    AUTO_FREE char *chain = xstrdup(env_own(CHAIN_VARIABLE));
    struct resubmitted made = {0};

    if (!chain)
        return 0;
    sbatch_stand_in_disable();
    if (!args->has_script || json_object_size(args->options) ||
        !changes_only_the_job(args->settings.values))
        return 0;
    struct script_call call = {args->words.items[0], &args->script_flags, strvec_words(&args->rest),
                               args->settings.values};
    int result = script_resubmit(chain, &call, &made, err);
    AUTO_FREE char *job_id = made.job_id;
    if (result > 0) {
        note("Slurm job %s carries this run on", job_id);
        printf("%ld\n", made.submission);
    }
    return result;
}
