#include "node/resident.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "node/node.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "plugins/data/layer.h"

bool resident_suits(const struct assignment *run)
{
    return !run->shape.distributed && !run->shape.own_steps && !spec_container(run->settings) &&
           !spec_data(run->settings);
}

static int serve(const struct assignment *first, const struct journal *journal)
{
    struct channel channel = {.in = STDIN_FILENO, .out = STDOUT_FILENO};
    AUTO_MESSAGE message = {0};

    close(signals_open(node_held_signals));
    while (channel.in >= 0) {
        if (!channel_hear(&channel, &message)) {
            channel_fill(&channel);
        } else if (message.kind == MESSAGE_ASSIGN) {
            AUTO_ASSIGNMENT run = assignment_new(first->store, first->plan, journal,
                                                 message.assign.round, message.assign.index);
            node_serve(&run, &channel);
            channel_tell(&channel, &(struct message){.kind = MESSAGE_IDLE});
        }
    }
    data_layer_retire();
    return 0;
}

static int start(struct resident *self, const struct assignment *run, const struct journal *journal,
                 struct error *err)
{
    int down[2];
    int up[2];

    if (self->pid)
        channel_close(&self->channel);
    self->pid = 0;
    if (pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC) < 0)
        return error_errno(err, "cannot start an agent");
    self->channel = (struct channel){.in = up[0], .out = down[1]};
    self->pid = fork_with_streams(down[0], up[1], err);
    if (self->pid == 0)
        _exit(serve(run, journal));
    close(down[0]);
    close(up[1]);
    return self->pid < 0 ? -1 : 0;
}

int resident_assign(struct resident *self, const struct assignment *run,
                    const struct journal *journal, struct error *err)
{
    bool is_alive = self->pid > 0 && waitpid(self->pid, NULL, WNOHANG) == 0;

    if (!is_alive && start(self, run, journal, err) < 0)
        return -1;
    channel_tell(&self->channel,
                 &(struct message){MESSAGE_ASSIGN, .assign = {run->round, run->index}});
    return 0;
}
