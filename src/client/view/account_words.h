/* An account for people and for JSON, with the setting that would raise its productive share most.
 */
#pragma once

#include "client/view/account.h"

/* docs/reference/losing-no-time.md lists its keys. `settings` are those of the run, or of one like
 * it. */
json_t *account_describe(const struct account *account, const json_t *settings);
/* The lines of `show`, for a described account. */
void account_print(const json_t *described);
