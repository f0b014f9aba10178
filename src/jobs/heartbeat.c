#include "jobs/heartbeat.h"

#include <unistd.h>

#include "os/clock.h"
#include "os/folder.h"
#include "os/system.h"
#include "protocol/channel.h"

bool heartbeats_are_sent(const struct assignment *run)
{
    return run->shape.spare_nodes || (run->shape.nodes > 1 && !run->shape.own_steps &&
                                      platform_of(run->settings)->misses_ends);
}

pid_t heartbeat_start(long node)
{
    struct channel channel = {.in = -1, .out = STDOUT_FILENO};
    pid_t parent = getpid();
    pid_t pid = fork();

    if (pid != 0)
        return MAX(pid, 0);
    process_end_with_parent();
    process_set_name("stint-heartbeat");
    close_other_descriptors();
    for (clock_sleep(HEARTBEAT_SECONDS); getppid() == parent; clock_sleep(HEARTBEAT_SECONDS))
        channel_tell(&channel, &(struct message){MESSAGE_PRESENT, .node = node});
    _exit(0);
}
