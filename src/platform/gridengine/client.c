#include "platform/gridengine/client.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"

char *grid_output(const char *const *argv, double timeout, struct error *err)
{
    AUTO_RESULT result = {0};

    return command_run(&(struct command){.argv = argv, .timeout = timeout}, &result, err) < 0
               ? NULL
               : strbuf_take(&result.out);
}

const char *grid_cluster(void)
{
    static char *name;

    if (!name) {
        const char *cell = env_own("SGE_CELL") ?: "default";
        AUTO_FREE char *path = xformat("%s/%s/common/cluster_name",
                                       env_own("SGE_ROOT") ?: "/var/lib/gridengine", cell);
        name = file_read_text(path) ?: xstrdup(cell);
    }
    return name;
}

char *grid_field(const char *text, const char *key)
{
    const char *found = NULL;

    for (const char *line = text; line && *line; line = strchr(line + 1, '\n'))
        found = text_after(line + (*line == '\n'), key) ?: found;
    return found ? text_trim(xstrndup(found, strcspn(found, "\n"))) : NULL;
}

char *xml_next(const char **cursor, const char *tag)
{
    AUTO_FREE char *opening = xformat("<%s", tag);
    AUTO_FREE char *closing = xformat("</%.*s>", (int)strcspn(tag, " "), tag);
    const char *start = *cursor ? strstr(*cursor, opening) : NULL;

    while (start && !strchr("> ", start[strlen(opening)]))
        start = strstr(start + 1, opening);
    *cursor = start ? strstr(start, closing) : NULL;
    return *cursor ? xstrndup(start, (size_t)(*cursor - start)) : NULL;
}

char *xml_text(const char *xml, const char *tag)
{
    AUTO_FREE char *element = xml_next(&xml, tag);

    return xstrdup(element && strchr(element, '>') ? strchr(element, '>') + 1 : "");
}
