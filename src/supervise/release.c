#include "supervise/release.h"

void release_data(struct supervisor *self)
{
    (void)self;
}
