#include "core/platform.h"

#define ADDRESS_OF(name) &name##_platform,

const struct platform *const platforms[] = {PLATFORMS(ADDRESS_OF) NULL};
