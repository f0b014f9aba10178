#include "supervise/fleet.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "container/layer.h"
#include "model/script.h"
#include "node/node.h"
#include "os/file.h"
#include "os/process.h"
#include "os/process_tree.h"
#include "os/spawn.h"

static pid_t start_step(const struct supervisor *self, int in, int out, struct error *err)
{
    const struct assignment *run = &self->run;
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};

    slurm_step_words(&run->shape, &argv);
    if (container_step_words(run, own_program(), &argv, err) < 0)
        return -1;
    assignment_words(run, "internal-agent", &argv);
    slurm_step_environment(&env);
    return spawn(
        &(struct spawn){
            .argv = strvec_words(&argv), .env = &env, .in = in, .out = out, .err = STDIO_INHERIT},
        err);
}

static pid_t fork_agent(struct fleet *fleet, struct supervisor *self, int in, int out,
                        struct error *err)
{
    pid_t pid = fork();

    if (pid != 0)
        return pid < 0 ? error_errno(err, "cannot start an agent") : pid;
    /*
     * An agent learns of the supervisor's death from its pipe, so no one else may hold that open.
     */
    for (size_t i = 0; i < fleet->count; i++)
        channel_close(&fleet->links[i].channel);
    fd_close(&self->signals);
    _exit(node_main(&self->run, self->run.shape.first_node + (long)fleet->count - 1, in, out));
}

int fleet_start(struct fleet *fleet, struct supervisor *self, struct error *err)
{
    /* An existing script runs where the batch script does, and starts its own steps. */
    bool as_step = self->on_slurm && !settings_script(self->run.settings);
    size_t count = as_step ? 1 : (size_t)self->run.shape.own_nodes;

    while (fleet->count < count) {
        int down[2];
        int up[2];
        if (pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC) < 0)
            return error_errno(err, "cannot start an agent");
        struct link *link = APPEND(fleet->links, fleet->count);
        link->channel = (struct channel){.in = up[0], .out = down[1]};
        link->pid = as_step ? start_step(self, down[0], up[1], err)
                            : fork_agent(fleet, self, down[0], up[1], err);
        close(down[0]);
        close(up[1]);
        if (link->pid < 0)
            return -1;
    }
    return 0;
}

void fleet_broadcast(struct fleet *fleet, json_t *message)
{
    for (size_t i = 0; i < fleet->count; i++)
        channel_send(&fleet->links[i].channel, message);
    json_decref(message);
}

bool fleet_reaped(struct fleet *fleet, pid_t pid)
{
    for (size_t i = 0; i < fleet->count; i++) {
        if (fleet->links[i].pid == pid) {
            fleet->links[i].pid = 0;
            return true;
        }
    }
    return false;
}

bool fleet_is_gone(const struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->links[i].pid || fleet->links[i].channel.in >= 0)
            return false;
    return true;
}

void fleet_end(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->count; i++)
        channel_close(&fleet->links[i].channel);
    free(fleet->links);
    *fleet = (struct fleet){0};
    process_tree_kill(NULL, 0);
}
