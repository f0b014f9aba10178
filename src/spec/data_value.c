#include "spec/data_value.h"

json_t *data_value_read(const struct node *node, struct error *err)
{
    node_error(node, err, "data is not supported");
    return NULL;
}
