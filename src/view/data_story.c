#include "view/data_story.h"

#include "base/text.h"
#include "base/units.h"
#include "view/table.h"

static void print_dataset(const char *name, const char *host, const json_t *fact)
{
    AUTO_FREE char *copied = size_format(json_get_long(fact, "copied"));
    AUTO_FREE char *fetched = size_format(json_get_long(fact, "from_peers"));
    AUTO_FREE char *reused = size_format(json_get_long(fact, "reused"));
    AUTO_FREE char *linked = size_format(json_get_long(fact, "linked"));
    AUTO_FREE char *peers =
        json_get_long(fact, "from_peers") ? xformat(" (%s from peers)", fetched) : xstrdup("");

    if (json_get_bool(fact, "staged"))
        print_line("  data %s on %s: %s copied%s, %s reused, %s linked", name, host, copied, peers,
                   reused, linked);
    else
        print_line("  data %s on %s: read in place", name, host);
}

void data_story_print(const struct attempt_facts *facts)
{
    const json_t *nodes = facts->nodes;

    const char *key;
    json_t *fact;

    for (size_t i = 0; i < json_array_size(nodes); i++)
        json_object_foreach (json_array_get(nodes, i), key, fact)
            if (text_after(key, "data."))
                print_dataset(text_after(key, "data."),
                              i < facts->hosts.count ? facts->hosts.items[i] : "", fact);
}
