#include "submit/environment_prepare.h"

int environment_prepare(const struct stage_request *request, struct error *err)
{
    (void)request;
    (void)err;
    return 0;
}
