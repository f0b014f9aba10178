#pragma once

#include "model/attempt.h"

/* For `show`: each trial's time, their spread and the score. */
void trial_story_print(const struct attempt_facts *facts);
