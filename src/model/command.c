#include "model/command.h"

#include <string.h>

#include "base/text.h"
#include "model/template.h"

static bool places_arguments(const char *script)
{
    return text_contains_any(script, WORDS("$@", "${@", "$*", "${*"));
}

/* Where the last command ends: before trailing comments, which would swallow the arguments. */
static size_t end_of_last_command(const char *script)
{
    size_t end = 0;
    char quote = 0;

    for (size_t i = 0; script[i]; i++) {
        char c = script[i];
        if (!quote && c == '#' && (i == 0 || strchr(" \t\n;", script[i - 1]))) {
            i += strcspn(script + i, "\n") - 1;
            continue;
        }
        if (c == '\\' && quote != '\'' && script[i + 1])
            i++;
        else if (c == quote)
            quote = 0;
        else if (!quote && (c == '"' || c == '\''))
            quote = c;
        if (!strchr(" \t\n;", c))
            end = i + 1;
    }
    return end;
}

static void add_filled(struct strvec *words, const json_t *list, const json_t *params)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        strvec_add_owned(words, template_fill(json_text_at(list, i), params));
}

void run_command_words(const json_t *settings, const json_t *params, struct strvec *words)
{
    const json_t *run = json_object_get(settings, "run");
    const json_t *extra = json_object_get(settings, "args");
    const char *script = json_string_value(run);

    if (script) {
        strvec_add_all(words, WORDS("bash", "-c"));
        if (json_array_size(extra) && !places_arguments(script))
            strvec_format(words, "%.*s \"$@\"", (int)end_of_last_command(script), script);
        else
            strvec_add(words, script);
        strvec_add(words, "bash");
    }
    for (size_t i = 0; i < json_array_size(run); i++) {
        /* A task's list may place them too. A bare command has none, and keeps a literal $@. */
        if (extra && text_equal(json_text_at(run, i), "$@")) {
            add_filled(words, extra, params);
            extra = NULL;
        } else {
            strvec_add_owned(words, template_fill(json_text_at(run, i), params));
        }
    }
    add_filled(words, extra, params);
}

char *run_command_text(const json_t *settings, const json_t *params)
{
    const char *script = json_get_text(settings, "run");
    AUTO_STRVEC words = {0};

    if (!script) {
        run_command_words(settings, params, &words);
        return shell_join(strvec_words(&words));
    }
    add_filled(&words, json_object_get(settings, "args"), params);
    AUTO_FREE char *extra = shell_join(strvec_words(&words));
    if (!*extra)
        return text_trim(xstrdup(script));
    return xformat("%.*s %s%s", (int)end_of_last_command(script), script,
                   places_arguments(script) ? "# with " : "", extra);
}
