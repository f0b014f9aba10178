#include "jobs/allocation.h"

#include "base/text.h"
#include "os/file.h"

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

char *allocation_last_words(const struct allocation *self)
{
    return text_trim(self->log ? file_read_tail(self->log, 300) : xstrdup(""));
}

double allocation_reserve(double limit, double warning_lead)
{
    double reserve = MIN(MIN(limit / 6, 30), (limit - warning_lead) / 2);

    return MAX(reserve, 0);
}
