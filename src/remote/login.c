#include "remote/login.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/process.h"
#include "os/spawn.h"

#define MARK "--stint-environment--"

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

static bool adopt_from(const char *shell)
{
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    env_inherit(&env);
    env_set(&env, "STINT_ITSELF", own_program());
    struct command login = {.argv = WORDS(shell, "-l", "-c", "exec \"$STINT_ITSELF\" " LOGIN_ROLE),
                            .env = &env,
                            .timeout = 60,
                            .give_up_on = MARK};
    command_run(&login, &result, NULL);
    const char *mark = memmem(strbuf_text(&result.out), result.out.length, MARK, strlen(MARK));
    if (!mark)
        return false;
    clearenv();
    for (const char *at = mark + strlen(MARK); *at; at += strlen(at) + 1) {
        AUTO_FREE char *name = xstrndup(at, strcspn(at, "="));
        if (at[strlen(name)] && !text_equal(name, "STINT_ITSELF"))
            setenv(name, at + strlen(name) + 1, 1);
        if (at + strlen(at) == result.out.data + result.out.length)
            break;
    }
    return true;
}

void login_adopt_environment(void)
{
    /* csh takes no command with -l. It has read its .cshrc, and sh adds the site's profile. */
    if (!adopt_from(env_own("SHELL") ?: "/bin/sh"))
        adopt_from("/bin/sh");
    /* Otherwise each bash of a run would take itself for the first under sshd, and read .bashrc. */
    setenv("SHLVL", "1", 1);
}
