#include "spec/metrics_value.h"

json_t *metrics_value_read(const struct node *node, struct error *err)
{
    node_error(node, err, "metrics is not supported");
    return NULL;
}
