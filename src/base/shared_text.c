#include "base/shared_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

struct shared_text {
    size_t owners;
    char text[];
};

static struct shared_text *whole(const char *text)
{
    return (struct shared_text *)(text - offsetof(struct shared_text, text));
}

static void replace(const char **slot, struct shared_text *with)
{
    if (with)
        with->owners++;
    if (*slot && --whole(*slot)->owners == 0)
        free(whole(*slot));
    *slot = with ? with->text : NULL;
}

void shared_text_set(const char **slot, const char *text)
{
    if (text_equal(*slot, text))
        return;
    size_t size = text ? strlen(text) + 1 : 0;
    struct shared_text *made = text ? xrealloc(NULL, sizeof *made + size) : NULL;
    if (made) {
        made->owners = 0;
        memcpy(made->text, text, size);
    }
    replace(slot, made);
}

void shared_text_merge(const char **slot, const char *other)
{
    if (other && *slot != other && text_equal(*slot, other))
        replace(slot, whole(other));
}
