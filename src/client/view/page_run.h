/* One run, as `show --json` has it, with the waits between its attempts and its use in words. */
#pragma once

#include "client/view/row_list.h"

/* It has nothing that changes with the clock alone. */
json_t *page_run_live(const struct submission *sub, const struct run *run);
/* To be passed around: its secrets are masked, and its settings left out. */
json_t *page_run_masked(const struct row *listed);
/* Takes out what the page does not show. */
void page_run_trim(json_t *run);
