#pragma once

#include "base/json.h"

/* For `show`: each trial's time, their spread and the score. */
void trial_story_print(const json_t *attempt_facts);
