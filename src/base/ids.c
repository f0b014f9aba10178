#include "base/ids.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

static char *prefix;

bool looks_like_id(const char *word)
{
    return word && isdigit((unsigned char)*word) &&
           (!word[strspn(word, "0123456789.,-")] ||
            text_equal(word + strspn(word, "0123456789"), ID_BEST));
}

void ids_set_host(const char *host)
{
    string_replace(&prefix, xformat("%s:", host));
}

const char *ids_prefix(void)
{
    return prefix ? prefix : "";
}

/* Where the id stands if `text` starts with the words that lead to one, or NULL. */
static const char *id_after_lead(const char *text)
{
    const char *command = text_after(text, "stint ");
    const char *run = text_after(text, "run ") ?: text_after(text, "runs ");

    if (command)
        return text_after(command + strspn(command, "abcdefghijklmnopqrstuvwxyz"), " ");
    if (run)
        return run[strspn(run, "0123456789")] == '.' ? run : NULL;
    return text_after(text, "submission ") ?: text_after(text, "--from ");
}

char *ids_qualify(const char *sentence)
{
    struct strbuf out = {0};

    for (const char *at = sentence; *at;) {
        const char *id = prefix ? id_after_lead(at) : NULL;
        if (id && isdigit((unsigned char)*id)) {
            strbuf_format(&out, "%.*s%s", (int)(id - at), at, prefix);
            at = id;
        }
        strbuf_add_char(&out, *at++);
    }
    return strbuf_take(&out);
}
