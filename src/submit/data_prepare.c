#include "submit/data_prepare.h"

int data_prepare(const struct stage_request *request, struct error *err)
{
    (void)request;
    (void)err;
    return 0;
}
