#include "core/varied.h"

#include <string.h>

#include "base/text.h"
#include "core/spec.h"
#include "core/template.h"

const char *const variable_settings[] = {KEY(nodes),   KEY(nproc_per_node), KEY(cpus_per_task),
                                         KEY(gpus),    KEY(gpus_per_node),  KEY(gres),
                                         KEY(mem),     KEY(mem_per_cpu),    KEY(mem_per_gpu),
                                         KEY(time),    KEY(partition),      KEY(qos),
                                         KEY(account), KEY(constraint),     NULL};

bool setting_varies(const char *key, const char *text)
{
    return text && strchr(text, '{') && words_find(variable_settings, key) >= 0;
}

const char *settings_varied(const json_t *settings)
{
    for (const char *const *key = variable_settings; *key; key++)
        if (setting_varies(*key, json_get_text(settings, *key)))
            return *key;
    return NULL;
}

void settings_fill_varied(json_t *settings, const json_t *params)
{
    for (const char *const *key = variable_settings; *key; key++) {
        if (!setting_varies(*key, json_get_text(settings, *key)))
            continue;
        AUTO_FREE char *filled = template_fill(json_get_text(settings, *key), params);
        long number;
        if (words_find(WORDS(KEY(nodes), KEY(nproc_per_node), KEY(cpus_per_task)), *key) >= 0 &&
            number_parse(text_trim(filled), &number))
            json_set_long(settings, *key, number);
        else
            json_set_text(settings, *key, text_trim(filled));
    }
}
