#include "view/data_story.h"

void data_story_print(const json_t *attempt_facts)
{
    (void)attempt_facts;
}
