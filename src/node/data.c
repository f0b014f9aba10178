#include "node/data.h"

int data_layer(struct node_call *call, node_layer *next)
{
    return next(call);
}

int data_internal_main(const char *const *argv)
{
    (void)argv;
    return -1;
}
