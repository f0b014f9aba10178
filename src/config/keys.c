#include "config/keys.h"

#include "base/text.h"

const struct setting *key_find(const struct setting *keys, const char *owner,
                               const struct node *key, struct error *err)
{
    AUTO_STRVEC names = {0};

    for (; keys->name; keys++) {
        if (text_equal(keys->name, key->text))
            return keys;
        strvec_add(&names, keys->name);
    }
    AUTO_FREE char *advice = suggestion(key->text, strvec_words(&names));
    AUTO_FREE char *all = strvec_join(&names, ", ");
    return node_refuse(key, err, "%s has no key '%s'%s%s", owner, key->text,
                       *advice ? advice : "; its keys are ", *advice ? "" : all);
}
