#include "node/usage.h"

#include <math.h>

struct usage *usage_start(const struct node_call *call)
{
    (void)call;
    return NULL;
}

double usage_next_sample(const struct usage *usage)
{
    (void)usage;
    return INFINITY;
}

void usage_sample(struct usage *usage, struct node_call *call)
{
    (void)usage;
    (void)call;
}

void usage_finish(struct usage *usage, struct node_call *call)
{
    (void)usage;
    (void)call;
}
