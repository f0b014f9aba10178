#pragma once

#include "base/json.h"

/* For `show`: the bytes that one attempt copied, reused and linked. */
void data_story_print(const json_t *attempt_facts);
