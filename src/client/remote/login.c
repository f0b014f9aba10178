#include "client/remote/login.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "os/publish.h"
#include "os/spawn.h"

#define MARK "--stint-environment--"

enum {
    KEPT_SECONDS = 300
};

int login_print_environment(void)
{
    fputs(MARK, stdout);
    for (char **variable = environ; *variable; variable++)
        fwrite(*variable, 1, strlen(*variable) + 1, stdout);
    fputc('\0', stdout);
    fflush(stdout);
    /* Something that the profile has left running may hold the pipes open. */
    fputs(MARK, stderr);
    return 0;
}

static bool ask_shell(const char *shell, struct strbuf *variables)
{
    const char *script = "exec \"$STINT_ITSELF\" " LOGIN_ROLE;
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    env_inherit(&env);
    env_set(&env, "STINT_ITSELF", own_program());
    struct command login = {
        .argv = WORDS(shell, "-l", "-c", script), .env = &env, .timeout = 60, .give_up_on = MARK};
    command_run(&login, &result, NULL);
    const char *mark = memmem(strbuf_text(&result.out), result.out.length, MARK, strlen(MARK));
    if (mark)
        strbuf_add(variables, mark + strlen(MARK),
                   result.out.length - (size_t)(mark - result.out.data) - strlen(MARK));
    return mark;
}

/* Changes with the connection, with the user's login files, and every few minutes. */
static struct hash login_stamp(void)
{
    AUTO_STRBUF facts = {0};
    struct stat info;

    strbuf_format(&facts, "%ld", (long)clock_now() / KEPT_SECONDS);
    for (char **variable = environ; *variable; variable++)
        strbuf_add_text(&facts, *variable);
    for (const char *const *name =
             WORDS(".profile", ".bash_profile", ".bash_login", ".bashrc", ".zprofile", ".zlogin");
         *name; name++) {
        AUTO_FREE char *path = path_join(env_own("HOME") ?: "/", *name);
        if (stat(path, &info) == 0)
            strbuf_format(&facts, "%s %ld.%ld", *name, info.st_ctim.tv_sec, info.st_ctim.tv_nsec);
    }
    return hash_bytes(facts.data, facts.length);
}

/*
 * A site's profile often takes longer than all the rest of a command. Variables may be secrets, so
 * they are kept only in the folder that is the user's own, in memory, and gone after logging out.
 */
static void find_variables(struct strbuf *variables)
{
    const char *runtime = env_own("XDG_RUNTIME_DIR");
    AUTO_FREE char *folder =
        runtime && file_is_folder(runtime) ? path_join(runtime, "stint") : NULL;
    AUTO_FREE char *path =
        folder && folder_make_private(folder, NULL) == 0 ? path_join(folder, "login") : NULL;
    struct hash stamp = login_stamp();

    if (!path || file_read(path, variables, NULL) < 0 ||
        !text_after(strbuf_text(variables), stamp.hex)) {
        strbuf_set_length(variables, 0);
        strbuf_add_text(variables, stamp.hex);
        /* csh takes no command with -l. It has read its .cshrc, and sh adds the site's profile. */
        if ((ask_shell(env_own("SHELL") ?: "/bin/sh", variables) ||
             ask_shell("/bin/sh", variables)) &&
            path)
            file_publish(path, variables, 0600, DISPOSABLE, NULL);
    }
    strbuf_drop_front(variables, HASH_LENGTH);
}

void login_adopt_environment(void)
{
    AUTO_STRBUF variables = {0};

    find_variables(&variables);
    if (variables.length)
        clearenv();
    for (const char *at = variables.data; at < variables.data + variables.length && *at;
         at += strlen(at) + 1)
        if (strchr(at, '=') && !text_after(at, "STINT_ITSELF="))
            putenv(xstrdup(at));
    /* Otherwise each bash of a run would take itself for the first under sshd, and read .bashrc. */
    setenv("SHLVL", "1", 1);
}
