#include "slurm/sbatch_script.h"

#include <string.h>

#include "base/text.h"
#include "model/script.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/publish.h"

char *wrapper_path(const struct dispatch *dispatch)
{
    return xformat("%s/script-%s/%s", dispatch->log_folder, dispatch->token,
                   json_get_text(settings_script(dispatch->settings), "name"));
}

void wrapper_directives(const json_t *settings, struct strvec *words)
{
    size_t i;
    json_t *directive;

    json_array_foreach (json_object_get(settings_script(settings), "directives"), i, directive) {
        const char *setting = json_get_text(directive, "setting");
        if (!setting || script_header_stands(settings, setting))
            json_add_to_strvec(json_object_get(directive, "words"), words);
    }
}

static void add_directive(struct strbuf *text, const char *word)
{
    strbuf_add_text(text, "#SBATCH \"");
    for (; *word; word++) {
        strbuf_add(text, "\\", *word == '\\' || *word == '"');
        strbuf_add_char(text, (char)(*word == '\n' ? ' ' : *word));
    }
    strbuf_add_text(text, "\"\n");
}

/* On one line, whatever the paths hold. */
static void add_command(struct strbuf *text, const char *const *words)
{
    AUTO_FREE char *line = shell_join(words);

    strbuf_add_text(text, "exec ");
    for (const char *c = line; *c; c++) {
        if (*c == '\n')
            strbuf_add_text(text, "'$'\\n''");
        else
            strbuf_add_char(text, *c);
    }
    strbuf_add_char(text, '\n');
}

int wrapper_write(const struct dispatch *dispatch, struct error *err)
{
    const json_t *foreign = json_object_get(settings_script(dispatch->settings), "foreign");
    AUTO_FREE char *path = wrapper_path(dispatch);
    AUTO_FREE char *folder = path_parent(path);
    AUTO_STRVEC words = {0};
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, "#!/bin/bash\n");
    wrapper_directives(dispatch->settings, &words);
    for (size_t i = 0; i < words.count; i++)
        add_directive(&text, words.items[i]);
    for (size_t i = 0; i < json_array_size(foreign); i++)
        strbuf_format(&text, "%s\n", json_text_at(foreign, i));
    add_command(&text, dispatch->command);
    return folder_make(folder, err) < 0 ? -1 : file_publish(path, &text, 0700, DISPOSABLE, err);
}

void wrapper_retire(const struct dispatch *dispatch)
{
    AUTO_FREE char *path = wrapper_path(dispatch);
    AUTO_STRBUF text = {0};

    strbuf_add_text(&text, json_get_text(settings_script(dispatch->settings), "text"));
    file_publish(path, &text, 0700, DISPOSABLE, NULL);
}

void wrapper_explain_refusal(const json_t *settings, struct error *err)
{
    size_t i;
    json_t *directive;

    json_array_foreach (json_object_get(settings_script(settings), "directives"), i, directive) {
        const char *word = json_text_at(json_object_get(directive, "words"), 0);
        AUTO_FREE char *as_typed = xformat("'%s'", word);
        AUTO_FREE char *by_name = xformat("--%s ", json_get_text_or(directive, "name", word));
        if (err->message && text_contains_any(err->message, WORDS(as_typed, by_name))) {
            error_wrap(err, "%s", json_get_text(directive, "where"));
            return;
        }
    }
}
