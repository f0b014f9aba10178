#include "platform/qsub/header.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"
#include "core/script.h"
#include "os/environment.h"

/* Without quotes. qsub joins the words of a line, and takes a # for the start of a comment. */
static void read_line(struct directives *options, const char *text, const char *path, size_t line)
{
    struct directive *option = NULL;

    while (*(text += strspn(text, " \t")) && *text != '#') {
        bool is_name = *text == '-' && (isalpha((unsigned char)text[1]) || text[1] == '@');
        AUTO_STRBUF word = {0};
        for (char quote = 0; *text && (quote || !strchr(" \t#", *text)); text++) {
            if (quote ? *text == quote : strchr("\"'", *text) != NULL)
                quote = (char)(quote ? '\0' : *text);
            else
                strbuf_add_char(&word, *text);
        }
        if (is_name || !option) {
            option = APPEND(options->items, options->count);
            option->name = xstrdup(strbuf_text(&word) + is_name);
            option->where = xformat("%s:%zu", path, line);
        } else if (!option->value) {
            option->value = xstrdup(strbuf_text(&word));
        }
        strvec_add(&option->words, strbuf_text(&word));
    }
}

const struct directive *header_last(const struct qsub_header *header, const char *name)
{
    for (size_t i = header->options.count; i-- > 0;)
        if (text_equal(header->options.items[i].name, name) && header->options.items[i].value)
            return &header->options.items[i];
    return NULL;
}

void header_set_seconds(struct qsub_header *header, const char *key, long seconds,
                        const struct directive *option)
{
    AUTO_FREE char *text = xformat("%lds", seconds);

    script_set(header->task, key, seconds > 0 ? json_text(text) : json_null(), option);
}

void header_keep(struct qsub_header *header, const char *const *words)
{
    json_array_append_new(json_object_get(header->script, "directives"),
                          json_pack("{so}", "words", json_words(words)));
}

static void read_variables(struct qsub_header *header, const struct directive *option)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, option->value, ',');
    for (size_t i = 0; i < items.count; i++)
        if (strchr(items.items[i], '='))
            json_set_text(json_ensure_object(header->script, "variables"), items.items[i], "");
}

void header_add_variables(const json_t *script, struct strvec *env)
{
    AUTO_STRVEC given = {0};

    json_get_keys(json_object_get(script, "variables"), &given);
    env_set_all(env, &given);
}

bool header_take_usual(struct qsub_header *header, const struct directive *option,
                       const char *account_option)
{
    const char *settings[][2] = {
        {"N", KEY(job_name)}, {"q", KEY(partition)}, {account_option, KEY(account)}};

    for (size_t i = 0; option->value && i < COUNT_OF(settings); i++)
        if (text_equal(option->name, settings[i][0]))
            return script_set(header->task, settings[i][1], json_text(option->value), option), true;
    if (!option->value || !text_equal(option->name, "v"))
        return false;
    read_variables(header, option);
    return true;
}

char *header_log_name(const char *text, const char *const (*patterns)[2])
{
    struct strbuf name = {0};

    while (*text) {
        size_t i = 0;
        while (patterns[i][0] && !text_after(text, patterns[i][0]))
            i++;
        if (patterns[i][0])
            strbuf_add_text(&name, patterns[i][1]);
        else
            strbuf_add(&name, *text == '%' ? "%%" : text, *text == '%' ? 2 : 1);
        text += patterns[i][0] ? strlen(patterns[i][0]) : 1;
    }
    return strbuf_take(&name);
}

/* -S wins over the first line, which a script need not have. */
static void name_shell(const struct qsub_header *header, struct strbuf *text)
{
    const struct directive *shell = header_last(header, "S");
    const char *start = strbuf_text(text);

    if (!shell && text_after(start, "#!"))
        return;
    AUTO_FREE char *rest = xstrdup(start + (text_after(start, "#!") ? strcspn(start, "\n") : 0));
    strbuf_free(text);
    strbuf_format(text, "#!%s%s%s", shell ? shell->value : "/bin/sh", *rest == '\n' ? "" : "\n",
                  rest);
}

static int read_options(struct qsub_header *header, const struct platform *platform,
                        const char *path, const char *text, struct error *err)
{
    const struct script_format *format = platform->scripts;
    AUTO_STRVEC lines = {0};

    strvec_split(&lines, text, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (format->ends_at_command && !strchr("#:", line[strspn(line, " \t")]))
            break;
        if (script_is_directive(line, format->prefix) ||
            text_after(text_after(line, format->prefix) ?: "", " -@"))
            read_line(&header->options, line + strlen(format->prefix), path, i + 1);
    }
    for (size_t i = 0; i < lines.count && !header->options.count; i++) {
        const char *prefix = script_is_directive(lines.items[i], "#BSUB") ? "#BSUB" : NULL;
        EACH_PLATFORM (other)
            if (other->scripts && other->scripts != format &&
                script_is_directive(lines.items[i], other->scripts->prefix))
                prefix = other->scripts->prefix;
        if (prefix)
            return error_usage(err, "%s:%zu: %s would ignore %s; write the directives as %s lines",
                               path, i + 1, platform->title, prefix, format->prefix);
    }
    return 0;
}

int qsub_header_read(const struct platform *platform, struct layer *task, const char *path,
                     struct strbuf *text, const struct directives *flags,
                     int (*interpret)(struct qsub_header *header, struct error *err),
                     struct error *err)
{
    struct qsub_header header = {task, .script = spec_script(task->values)};

    if (flags->count)
        return directive_refuse(flags->items, "is no option for a script of qsub; use --qsub", err);
    if (strlen(strbuf_text(text)) != text->length)
        return error_usage(err, "%s is not a script; to run a program, put it after --", path);
    json_object_set_new(header.script, "directives", json_array());
    json_set_text(header.script, "chdir", env_own("HOME"));
    int result = read_options(&header, platform, path, strbuf_text(text), err);
    result = result ?: interpret(&header, err);
    name_shell(&header, text);
    directives_free(&header.options);
    return result;
}
