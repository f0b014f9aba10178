#include "client/cli/session.h"

#include <unistd.h>

#include "client/remote/forward.h"
#include "client/submit/round.h"
#include "node/node.h"
#include "node/terminal.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"

/* The words that take `visit` to its node. */
static int lead_there(const struct invocation *call, const struct visit *visit, struct strvec *argv,
                      struct strvec *env, struct error *err)
{
    const struct platform *platform = platform_of(visit->run->settings);
    AUTO_STRVEC in_job = {0};

    if (option_is_set(&call->args, "forward") &&
        forward_add_door(&call->store, call->answers.delivery, platform, visit, &in_job, err) < 0)
        return -1;
    if (!platform->is_cluster)
        strvec_add_all(&in_job, visit->command);
    else if (!platform->in_job)
        return error_usage(err, "stint cannot open a shell on %s", platform->title);
    else if (platform->in_job(visit, &in_job, env, err) < 0)
        return -1;
    if (platform->in_new_job && !visit->job)
        platform->in_new_job(visit->run->settings, strvec_words(&in_job), argv, env);
    else
        strvec_add_all(argv, strvec_words(&in_job));
    return 0;
}

int session_open(const struct invocation *call, struct visit visit, const struct begin *begin,
                 const struct strvec *command, struct error *err)
{
    const struct assignment *run = visit.run;
    AUTO_FREE char *program = round_keep_program(run->store, err);
    AUTO_FREE char *beside = path_join(run->records, RUN_TERMINAL);
    AUTO_FREE char *path = temporary_name(beside);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    visit.command = WORDS(program, TERMINAL_ROLE, path);
    env_inherit(&env);
    env_forget_outer_run(&env);
    if (!program || folder_make(run->records, err) < 0 ||
        lead_there(call, &visit, &argv, &env, err) < 0 ||
        terminal_write(run, begin, command ? strvec_words(command) : NULL, path, err) < 0)
        return -1;
    int status = terminal_spawn(strvec_words(&argv), &env, err);
    unlink(path);
    return status;
}
