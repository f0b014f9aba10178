#include "submit/container_prepare.h"

int container_prepare(const struct stage_request *request, struct error *err)
{
    (void)request;
    (void)err;
    return 0;
}
