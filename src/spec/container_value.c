#include "spec/container_value.h"

json_t *container_value_read(const struct node *node, struct error *err)
{
    node_error(node, err, "container is not supported");
    return NULL;
}
