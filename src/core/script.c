#include "core/script.h"

#include <string.h>

#include "base/text.h"

enum {
    WIDEST_PADDING = 10
};

const struct platform *script_platform(const json_t *script)
{
    const char *name = json_get_text(script, "platform");

    EACH_PLATFORM (platform)
        if (platform->scripts && text_equal(platform->name, name))
            return platform;
    return platform_or_original(NULL);
}

bool script_is_at_home(const json_t *settings)
{
    return platform_of(settings)->scripts == script_platform(spec_script(settings))->scripts;
}

bool is_array_parameter(const char *name)
{
    EACH_PLATFORM (platform)
        if (platform->scripts && text_equal(platform->scripts->array_parameter, name))
            return true;
    return false;
}

bool script_header_stands(const json_t *settings, const char *key)
{
    const json_t *header = json_object_get(spec_script(settings), "header");
    const char *const *alone = WORDS(key);
    const char *const *group = words_find(memory_settings, key) >= 0 ? memory_settings
                               : words_find(gpu_settings, key) >= 0  ? gpu_settings
                                                                     : alone;
    bool is_set = false;

    for (; *group; group++) {
        const json_t *written = json_object_get(header, *group);
        const json_t *merged = json_object_get(settings, *group);
        if (!json_equal(written ? written : json_null(), merged ? merged : json_null()))
            return false;
        is_set = is_set || written;
    }
    return is_set;
}

void script_interpreter(const json_t *script, struct strvec *words)
{
    const char *text = json_get_text_or(script, "text", "#!") + strlen("#!");
    AUTO_FREE char *line = text_trim(xstrndup(text, strcspn(text, "\n")));
    size_t length = strcspn(line, " \t");

    strvec_add_owned(words, xstrndup(line, length));
    if (line[length])
        strvec_add(words, text_trim(line + length));
}

char *script_fill_pattern(const char *pattern, const json_t *values)
{
    bool literal = strchr(pattern, '\\');
    struct strbuf path = {0};

    for (const char *c = pattern; *c; c++) {
        const char *letter = c + 1;
        long width = 0;
        if (literal || *c != '%') {
            strbuf_add(&path, c, *c != '\\');
            continue;
        }
        number_scan(&letter, &width);
        const char *value = *letter == '%' ? "%" : json_get_text(values, (char[]){*letter, '\0'});
        long number;
        if (value && number_parse(value, &number) && !strchr("xuN", *letter))
            strbuf_format(&path, "%0*ld", (int)MIN(width, WIDEST_PADDING), number);
        else
            strbuf_add_text(&path, value ? value : "%");
        c = value ? letter : c;
    }
    return strbuf_take(&path);
}
