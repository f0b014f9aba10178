#include "cli/session.h"

#include <unistd.h>

#include "container/layer.h"
#include "node/node.h"
#include "node/terminal.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"
#include "remote/forward.h"
#include "slurm/command.h"
#include "submit/round.h"

int session_add_door(const struct invocation *call, const char *job, const char *node,
                     struct strvec *launcher, struct error *err)
{
    return option_is_set(&call->args, "forward")
               ? forward_add_door(&call->store, call->answers.delivery, job, node, launcher, err)
               : 0;
}

int session_step_words(const struct assignment *run, enum step_claim claim, struct strvec *argv,
                       struct error *err)
{
    AUTO_FREE char *program = round_keep_program(run->store, err);

    if (!program)
        return -1;
    strvec_add_all(argv, WORDS(program, STEP_ROLE));
    slurm_step_words(run->settings, 1, claim, argv);
    strvec_add_all(argv, WORDS("--preserve-env", "--quiet"));
    strvec_add(argv,
               isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? "--pty" : "--quit-on-interrupt");
    return container_step_words(run, program, argv, err);
}

int session_open(const struct assignment *run, const struct begin *begin,
                 const struct strvec *launcher, const struct strvec *command, struct error *err)
{
    AUTO_FREE char *program = round_keep_program(run->store, err);
    AUTO_FREE char *beside = path_join(run->records, "terminal");
    AUTO_FREE char *path = temporary_name(beside);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    if (!program || folder_make(run->records, err) < 0 ||
        terminal_write(run, begin, command ? strvec_words(command) : NULL, path, err) < 0)
        return -1;
    strvec_add_all(&argv, strvec_words(launcher));
    strvec_add_all(&argv, WORDS(program, TERMINAL_ROLE, path));
    if (launcher->count) {
        slurm_request_environment(run->settings, &env);
        container_step_environment(run, &env);
    } else {
        env_inherit(&env);
        env_forget_outer_run(&env);
    }
    int status = terminal_spawn(strvec_words(&argv), &env, err);
    unlink(path);
    return status;
}
