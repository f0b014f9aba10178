/* What `stint init` can tell of the project in the working folder. */
#pragma once

#include "base/json.h"

/* The texts for the blanks of starter.yaml, all but the profiles. */
json_t *starter_blanks(void);
