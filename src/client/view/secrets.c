#include "client/view/secrets.h"

#include "base/secrets.h"

static void find_in_map(struct strvec *secrets, json_t *map)
{
    const char *name;
    json_t *value;

    json_object_foreach (map, name, value)
        if (json_is_string(value))
            secrets_find_in_value(secrets, name, json_string_value(value));
}

static void mask_value(json_t *value, const struct strvec *secrets)
{
    const char *key;
    json_t *member;

    if (json_is_string(value)) {
        AUTO_FREE char *text = secrets_masked(json_string_value(value), secrets);
        json_string_set_nocheck(value, text);
    }
    for (size_t i = 0; i < json_array_size(value); i++)
        mask_value(json_array_get(value, i), secrets);
    json_object_foreach (value, key, member)
        mask_value(member, secrets);
}

void secrets_mask(json_t *run)
{
    AUTO_STRVEC secrets = {0};

    secrets_find_in_text(&secrets, json_get_text_or(run, "command", ""));
    find_in_map(&secrets, json_object_get(run, "params"));
    find_in_map(&secrets, json_object_get(run, "differs"));
    find_in_map(&secrets, json_object_get(json_object_get(run, "settings"), "env"));
    for (const char *const *key = WORDS("command", "params", "config", "metrics", "reason",
                                        "attempts", "advice", "differs");
         *key && secrets.count; key++) {
        /* A copy, since the plan shares its strings with other runs. */
        json_t *copy = json_deep_copy(json_object_get(run, *key));
        mask_value(copy, &secrets);
        json_object_set_new(run, *key, copy);
    }
}
