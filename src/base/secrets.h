/* Finding and masking tokens and passwords. They are known by their names. */
#pragma once

#include "base/strvec.h"

/* In a command line or an address. */
void secrets_find_in_text(struct strvec *secrets, const char *text);
void secrets_find_in_value(struct strvec *secrets, const char *name, const char *value);
/* The caller frees it. */
char *secrets_masked(const char *text, const struct strvec *secrets);
