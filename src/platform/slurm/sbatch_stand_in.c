#include "platform/slurm/sbatch_stand_in.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"

extern const char asset_sbatch_by_path_sh[];

#define FOLDER "stint-chain"
#define BY_PATH "by-path.sh"
#define FUNCTION "BASH_FUNC_sbatch%%"
#define OWN_BASH_ENV "STINT_BASH_ENV"

static char *path_beside(const char *program, const char *name)
{
    AUTO_FREE char *parent = path_parent(program);

    return xformat("%s/" FOLDER "%s%s", parent, *name ? "/" : "", name);
}

int sbatch_stand_in_install(const char *program, struct error *err)
{
    AUTO_FREE char *folder = path_beside(program, "");
    AUTO_FREE char *command = path_beside(program, "sbatch");
    AUTO_FREE char *by_path = path_beside(program, BY_PATH);
    AUTO_FREE char *target = xformat("../%s", path_name(program));
    AUTO_STRBUF text = {0};

    if (file_exists(by_path))
        return 0;
    strbuf_add_text(&text, asset_sbatch_by_path_sh);
    if (folder_make_durable(folder, err) < 0)
        return -1;
    if (symlink(target, command) < 0 && errno != EEXIST)
        return error_errno(err, "cannot link %s", command);
    return file_publish(by_path, &text, 0444, DURABLE, err);
}

void sbatch_stand_in_enable(struct strvec *env, const struct assignment *run)
{
    AUTO_FREE char *folder = path_beside(own_program(), "");
    AUTO_FREE char *command = path_beside(own_program(), "sbatch");
    AUTO_FREE char *by_path = path_beside(own_program(), BY_PATH);
    AUTO_FREE char *search = xformat("%s:%s", folder, env_get(env, "PATH") ?: "/usr/bin:/bin");
    AUTO_FREE char *quoted = shell_join(WORDS(command));
    AUTO_FREE char *function = xformat("() { %s \"$@\"\n}", quoted);
    AUTO_FREE char *chain =
        xformat("%ld %ld %ld %s", run->plan->id, run->round, run->index, run->store->home);

    if (!file_exists(command))
        return;
    env_set(env, CHAIN_VARIABLE, chain);
    env_set(env, "PATH", search);
    /* A login shell or `module load slurm` puts the real one first again, but not before this. */
    if (!env_get(env, FUNCTION))
        env_set(env, FUNCTION, function);
    if (!strstr(json_get_text(spec_script(run->settings), "text"), "/sbatch"))
        return;
    AUTO_FREE char *users_own = xstrdup(env_get(env, "BASH_ENV"));
    env_set(env, OWN_BASH_ENV, users_own);
    env_set(env, "BASH_ENV", by_path);
}

static void set_own(const char *name, const char *value)
{
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

void sbatch_stand_in_disable(void)
{
    AUTO_STRVEC folders = {0};

    strvec_split(&folders, env_own("PATH") ?: "", ':');
    for (size_t i = folders.count; i-- > 0;)
        if (text_ends_with(folders.items[i], "/" FOLDER))
            strvec_remove(&folders, i);
    AUTO_FREE char *search = strvec_join(&folders, ":");
    set_own("PATH", *search ? search : NULL);
    if (strstr(env_own(FUNCTION) ?: "", "/" FOLDER "/"))
        unsetenv(FUNCTION);
    if (text_ends_with(env_own("BASH_ENV") ?: "", "/" FOLDER "/" BY_PATH))
        set_own("BASH_ENV", env_own(OWN_BASH_ENV));
    for (const char *const *name = WORDS(OWN_BASH_ENV, CHAIN_VARIABLE, CALLED_VARIABLE); *name;
         name++)
        unsetenv(*name);
}
