#include "exec/supervise/fleet.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "node/resident.h"
#include "os/process_tree.h"

int fleet_start(struct fleet *fleet, const struct supervisor *self, struct error *err)
{
    const struct allocation *allocation = self->allocation;

    if (allocation->resident && resident_suits(self->run)) {
        if (resident_assign(allocation->resident, self->run, self->journal, err) < 0)
            return -1;
        fleet->resident = allocation->resident;
        *APPEND(fleet->links, fleet->count) =
            (struct link){fleet->resident->channel, .pid = fleet->resident->pid};
        *fleet->resident = (struct resident){0};
        return 0;
    }
    for (long number = 0; number < allocation->launches; number++) {
        int down[2];
        int up[2];
        if (pipe2(down, O_CLOEXEC) < 0 || pipe2(up, O_CLOEXEC) < 0)
            return error_errno(err, "cannot start an agent");
        struct link *link = APPEND(fleet->links, fleet->count);
        link->channel = (struct channel){.in = up[0], .out = down[1]};
        link->pid = allocation->launch(allocation, self->run, number, down[0], up[1], err);
        close(down[0]);
        close(up[1]);
        if (link->pid < 0)
            return -1;
    }
    return 0;
}

void fleet_broadcast(struct fleet *fleet, const struct message *message)
{
    for (size_t i = 0; i < fleet->count; i++)
        channel_tell(&fleet->links[i].channel, message);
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
        if (!fleet->links[i].is_idle && (fleet->links[i].pid || fleet->links[i].channel.in >= 0))
            return false;
    return true;
}

void fleet_end(struct fleet *fleet)
{
    bool stays = fleet->resident && fleet->links[0].is_idle && fleet->links[0].pid;

    if (stays)
        *fleet->resident = (struct resident){fleet->links[0].pid, fleet->links[0].channel};
    for (size_t i = 0; !stays && i < fleet->count; i++)
        channel_close(&fleet->links[i].channel);
    free(fleet->links);
    *fleet = (struct fleet){0};
    if (!stays)
        process_tree_kill(NULL, 0);
}
