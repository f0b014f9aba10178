#pragma once

#include "model/attempt.h"

/* For `show`: the bytes that one attempt copied, reused and linked. */
void data_story_print(const struct attempt_facts *facts);
