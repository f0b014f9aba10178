#include "view/trial_story.h"

void trial_story_print(const json_t *attempt_facts)
{
    (void)attempt_facts;
}
