#include "backend/allocation.h"

const char *allocation_keep(struct allocation *self, char *text)
{
    if (text)
        strvec_add_owned(&self->kept, text);
    return text;
}

void allocation_free(struct allocation *self)
{
    attempt_facts_free(&self->place);
    strvec_free(&self->kept);
}

double allocation_reserve(double limit, double warning_lead)
{
    double reserve = MIN(MIN(limit / 6, 30), (limit - warning_lead) / 2);

    return MAX(reserve, 0);
}
