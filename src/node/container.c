#include "node/container.h"

#include "node/agent.h"

int container_layer(struct node_call *call)
{
    return agent_layer(call);
}

int container_internal_main(const char *const *argv)
{
    (void)argv;
    return -1;
}

void container_remove_orphans(void)
{
}
