#include "core/health.h"

#include "core/settings.h"

enum {
    USUAL_LIMIT = 30
};

static const struct field fields[] = {FIELD(health_report, passed),
                                      FIELD(health_report, failed),
                                      FIELD(health_report, may_be_shared),
                                      FIELD(health_report, milliseconds),
                                      FIELD(health_report, ports),
                                      FIELD(health_report, links),
                                      {0}};

enum health_kind health_kind_of(const json_t *settings)
{
    const json_t *value = spec_health(settings);
    const char *text = json_string_value(value);

    if (!value || words_find(WORDS("false", "no", "off", "False"), text) >= 0)
        return HEALTH_NONE;
    return words_find(WORDS("true", "yes", "on", "True"), text) >= 0 ? HEALTH_BUILT_IN
                                                                     : HEALTH_COMMAND;
}

double health_limit(const json_t *settings)
{
    return (double)(spec_health_time(settings) ?: USUAL_LIMIT);
}

json_t *health_report_write(const struct health_report *report)
{
    return record_write(fields, report, json_object());
}

struct health_report health_report_of(const json_t *nodes, size_t node)
{
    struct health_report report = {0};

    record_read(fields, &report, json_object_get(json_array_get(nodes, node), HEALTH_FACT));
    return report;
}

bool health_passed_anywhere(const json_t *nodes)
{
    for (size_t node = 0; node < json_array_size(nodes); node++)
        if (health_report_of(nodes, node).passed)
            return true;
    return false;
}
