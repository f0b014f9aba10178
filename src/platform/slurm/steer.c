#include "platform/slurm/steer.h"

#include <string.h>

#include "base/text.h"
#include "base/units.h"
#include "config/table.h"
#include "config/value.h"
#include "core/settings.h"
#include "jobs/batch_system.h"
#include "platform/slurm/command.h"

enum {
    ELEMENTS_IN_A_CALL = 1000
};

static const char *field_of(const char *setting)
{
    static const char *const fields[][2] = {{"time", "TimeLimit"},
                                            {"partition", "Partition"},
                                            {"qos", "QOS"},
                                            {"account", "Account"},
                                            {"constraint", "Features"},
                                            {"exclude", "ExcNodeList"},
                                            {"mem", "MinMemoryNode"},
                                            {"mail_type", "MailType"},
                                            {"mail_user", "MailUser"},
                                            {"max_parallel", "ArrayTaskThrottle"}};

    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (text_equal(fields[i][0], setting))
            return fields[i][1];
    return NULL;
}

bool slurm_can_update(const char *setting, const json_t *value)
{
    long seconds = 1;

    if (text_equal(setting, KEY(time)))
        duration_parse(json_string_value(value) ?: "", &seconds);
    return field_of(setting) && !json_is_null(value) && seconds > 0;
}

/* Such as 12_[3,4,7]: the next ids that are of one array, for one call. */
static char *take_ids(const struct strvec *ids, size_t *at)
{
    const char *first = ids->items[(*at)++];
    AUTO_FREE char *array = xstrndup(first, strcspn(first, "_") + 1);
    struct strbuf text = {0};

    if (!text_ends_with(array, "_"))
        return TAKE(array);
    strbuf_format(&text, "%s[%s", array, text_after(first, array));
    for (int taken = 1;
         *at < ids->count && taken < ELEMENTS_IN_A_CALL && text_after(ids->items[*at], array);
         taken++)
        strbuf_format(&text, ",%s", text_after(ids->items[(*at)++], array));
    strbuf_add_char(&text, ']');
    return strbuf_take(&text);
}

int slurm_hold_jobs(const struct strvec *ids, bool held, struct error *err)
{
    for (size_t at = 0; at < ids->count;) {
        AUTO_FREE char *some = take_ids(ids, &at);
        if (slurm_run(WORDS("scontrol", held ? "uhold" : "release", some), SLURM_TIMEOUT, NULL,
                      err) < 0)
            return -1;
    }
    return 0;
}

static char *assignment_of(const json_t *changes, const char *name)
{
    AUTO_FREE char *text = value_format(json_object_get(changes, name));
    long bytes;

    if (setting_find(name)->type == VALUE_DURATION)
        return xformat("%s=%ld", field_of(name), (settings_seconds(changes, name) + 59) / 60);
    if (setting_find(name)->type == VALUE_SIZE && size_parse(text, &bytes))
        return xformat("%s=%ld", field_of(name), (bytes + (1 << 20) - 1) >> 20);
    return xformat("%s=%s", field_of(name), text);
}

static int update(const char *jobs, const struct strvec *fields, struct error *err)
{
    AUTO_STRVEC argv = {0};

    strvec_add_all(&argv, WORDS("scontrol", "update"));
    strvec_format(&argv, "JobId=%s", jobs);
    strvec_add_all(&argv, strvec_words(fields));
    return fields->count ? slurm_run(strvec_words(&argv), SLURM_TIMEOUT, NULL, err) : 0;
}

int slurm_update_jobs(const struct strvec *ids, const json_t *changes, struct error *err)
{
    AUTO_STRVEC of_each = {0};
    AUTO_STRVEC of_array = {0};
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)changes, name, value)
        if (slurm_can_update(name, value))
            strvec_add_owned(text_equal(name, "max_parallel") ? &of_array : &of_each,
                             assignment_of(changes, name));
    for (size_t at = 0; at < ids->count;) {
        AUTO_FREE char *some = take_ids(ids, &at);
        AUTO_FREE char *array = job_id_of_array(some);
        if (update(some, &of_each, err) < 0 || update(array, &of_array, err) < 0)
            return -1;
    }
    return 0;
}
