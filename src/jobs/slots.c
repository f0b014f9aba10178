#include "jobs/slots.h"

#include <string.h>

#include "base/text.h"

struct grant grant_copy(const struct grant *grant)
{
    struct grant copy = *grant;

    copy.places = ranges_slice(&grant->places, 0, ranges_size(&grant->places));
    copy.gpus = copy.hosts = (struct strvec){0};
    strvec_add_all(&copy.hosts, strvec_words(&grant->hosts));
    strvec_add_all(&copy.gpus, strvec_words(&grant->gpus));
    return copy;
}

bool grant_equal(const struct grant *a, const struct grant *b)
{
    bool is_equal = a->cpus == b->cpus && a->names_gpus == b->names_gpus && !a->hosts.count &&
                    !b->hosts.count && a->gpus.count == b->gpus.count &&
                    a->places.count == b->places.count;

    for (size_t i = 0; is_equal && i < a->gpus.count; i++)
        is_equal = text_equal(a->gpus.items[i], b->gpus.items[i]);
    for (size_t i = 0; is_equal && i < a->places.count; i++)
        is_equal = !memcmp(&a->places.spans[i], &b->places.spans[i], sizeof(struct span));
    return is_equal;
}

void grant_free(struct grant *grant)
{
    ranges_free(&grant->places);
    strvec_free(&grant->hosts);
    strvec_free(&grant->gpus);
}
