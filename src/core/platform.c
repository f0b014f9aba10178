#include "core/platform.h"

#include <fnmatch.h>

#include "base/text.h"
#include "os/path.h"

const struct platform *platform_named(const char *name)
{
    EACH_PLATFORM (platform)
        if (text_equal(platform->name, name))
            return platform;
    return NULL;
}

const struct platform *platform_at_hand(void)
{
    EACH_PLATFORM (platform) {
        AUTO_FREE char *found = platform->found_by ? path_find_program(platform->found_by) : NULL;
        if (found)
            return platform;
    }
    return platforms[0];
}

const char *platform_chosen_by(const json_t *settings)
{
    EACH_PLATFORM (platform)
        if (platform->chosen_by && json_object_get(settings, platform->chosen_by))
            return platform->name;
    return NULL;
}

const struct platform *platform_or_original(const char *name)
{
    return platform_named(name) ?: platforms[1];
}

const struct platform *platform_usual_cluster(void)
{
    return platform_at_hand()->is_cluster ? platform_at_hand() : platform_or_original(NULL);
}

long platform_element_in(const struct platform *platform, const char *job_id)
{
    const char *const *marks = platform->element_marks;
    long number;
    const char *rest =
        marks[0] && number_scan(&job_id, &number) ? text_after(job_id, marks[0]) : NULL;

    return rest && number_scan(&rest, &number) && text_equal(rest, marks[1]) ? number : -1;
}

bool is_platform_variable(const char *name)
{
    EACH_PLATFORM (platform)
        for (const char *const *pattern = platform->variables.all; pattern && *pattern; pattern++)
            if (fnmatch(*pattern, name, 0) == 0)
                return true;
    return false;
}
