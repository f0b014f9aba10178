#include "config/script.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "config/source.h"
#include "core/plan.h"
#include "core/script.h"
#include "core/sweep.h"
#include "os/file.h"
#include "os/path.h"

enum {
    LAST_ARRAY_INDEX = 4000000
};

void directives_free(struct directives *list)
{
    for (size_t i = 0; i < list->count; i++) {
        free(list->items[i].name);
        free(list->items[i].value);
        free(list->items[i].where);
        strvec_free(&list->items[i].words);
    }
    free(list->items);
    *list = (struct directives){0};
}

bool directives_have(const struct directives *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (text_equal(list->items[i].name, name))
            return true;
    return false;
}

int directive_refuse(const struct directive *directive, const char *why, struct error *err)
{
    AUTO_FREE char *words = strvec_join(&directive->words, " ");
    AUTO_FREE char *printable = text_printable(words);

    return error_usage(err, "%s: %s %s", directive->where, printable, why);
}

void script_set(struct layer *task, const char *key, json_t *value,
                const struct directive *directive)
{
    json_object_set_new(task->values, key, value);
    json_set_text(task->places, key, directive->where);
}

/* "1,3-9:2", marked in `chosen`. */
static bool scan_indices(const char **cursor, bool *chosen)
{
    for (long marks = 0;; ++*cursor) {
        long first;
        long step = 1;
        if (!number_scan(cursor, &first))
            return false;
        long last = first;
        if (**cursor == '-' && (++*cursor, !number_scan(cursor, &last)))
            return false;
        if (**cursor == ':' && (++*cursor, !number_scan(cursor, &step)))
            return false;
        if (last < first || last > LAST_ARRAY_INDEX || step < 1 ||
            (marks += (last - first) / step + 1) > SWEEP_MAX_RUNS)
            return false;
        for (long index = first; index <= last; index += step)
            chosen[index] = true;
        if (**cursor != ',')
            return true;
    }
}

int script_set_array(struct layer *task, const char *parameter, const struct directive *directive,
                     struct error *err)
{
    AUTO_FREE bool *chosen = xcalloc(LAST_ARRAY_INDEX + 2, sizeof *chosen);
    const char *cursor = directive->value + (*directive->value == '[');
    json_t *array = json_ensure_object(spec_script(task->values), "array");
    AUTO_JSON *items = json_array();
    long throttle = 0;

    bool valid = scan_indices(&cursor, chosen);
    cursor += *cursor == ']';
    if (!valid || (*cursor == '%' && (cursor++, !number_scan(&cursor, &throttle))) || *cursor)
        return directive_refuse(
            directive, "is not an array such as 0-9, 1,3,5 or 0-99:2%4, of up to a million runs",
            err);
    for (const bool *at = chosen;
         (at = memchr(at, true, (size_t)(chosen + LAST_ARRAY_INDEX + 1 - at)));) {
        long first = at - chosen;
        while (*at)
            at++;
        json_array_append_new(items, json_pack("[III]", (json_int_t)first,
                                               (json_int_t)(at - chosen - 1), (json_int_t)0));
        json_set_long(array, "max", at - chosen - 1);
    }
    json_object_set(array, "min", json_array_get(json_array_get(items, 0), 0));
    const char *stride = strchr(directive->value, ',') ? NULL : strchr(directive->value, ':');
    json_set_long(array, "step", stride ? strtol(stride + 1, NULL, 10) : 1);
    json_set_long(array, "count", sweep_value_count(items));
    script_set(task, KEY(params), json_pack("{sO}", parameter, items), directive);
    script_set(task, KEY(max_parallel), throttle ? json_integer(throttle) : json_null(), directive);
    return 0;
}

bool script_is_directive(const char *line, const char *prefix)
{
    const char *rest = text_after(line, prefix);

    rest = rest ? rest + strspn(rest, " \t") : "";
    return rest[0] == '-' && isalpha((unsigned char)rest[1 + (rest[1] == '-')]);
}

/* A carriage return inside a line may be meant, as in sed 's/^M//'. */
static void repair_encoding(const char *path, struct strbuf *text, struct strvec *notes)
{
    const char *start = strbuf_text(text);
    bool is_wide = text_after(start, "\xff\xfe") || text_after(start, "\xfe\xff");
    size_t kept = 0;

    if (is_wide || text_after(start, "\xef\xbb\xbf"))
        strvec_format(notes, "%s:1: removed a byte-order mark from the copy", path);
    if (memmem(start, text->length, "\r\n", 2) || (!strchr(start, '\n') && strchr(start, '\r')))
        strvec_format(notes, "%s:1: changed CRLF line ends to LF in the copy", path);
    if (is_wide || !strchr(start, '\n'))
        source_normalize(text);
    else if (text_after(start, "\xef\xbb\xbf"))
        strbuf_drop_front(text, 3);
    for (size_t i = 0; i < text->length; i++)
        if (text->data[i] != '\r' || text->data[i + 1] != '\n')
            text->data[kept++] = text->data[i];
    strbuf_set_length(text, kept);
}

/* A cluster reads a script by its own rules. Elsewhere its directives decide. */
static const struct platform *choose_reader(const struct platform *destination, const char *text)
{
    AUTO_STRVEC lines = {0};

    if (destination->scripts)
        return destination;
    strvec_split(&lines, text, '\n');
    EACH_PLATFORM (platform)
        for (size_t i = 0; platform->scripts && i < lines.count; i++)
            if (script_is_directive(lines.items[i], platform->scripts->prefix))
                return platform;
    return script_platform(NULL);
}

int script_parse(struct layer *task, const struct platform *destination, const char *path,
                 const char *cwd, struct strbuf *text, const struct directives *flags,
                 struct strvec *notes, struct error *err)
{
    AUTO_FREE char *absolute = path_absolute(cwd, path);

    repair_encoding(path, text, notes);
    const struct platform *reader = choose_reader(destination, strbuf_text(text));
    *task = layer_new();
    json_t *script = json_ensure_object(task->values, KEY(script));
    if (reader->scripts->read(task, path, text, flags, notes, err) < 0)
        return -1;
    AUTO_FREE char *folder = path_join(cwd, json_get_text_or(script, "chdir", ""));
    json_set_text(script, "platform", reader == script_platform(NULL) ? NULL : reader->name);
    json_set_text(script, "chdir", folder);
    json_set_text(script, "path", absolute);
    json_set_text(script, "name", path_name(absolute));
    json_set_text(script, "text", strbuf_text(text));
    json_object_set_new(task->values, KEY(run), json_words(WORDS(path)));
    json_set_bool(task->values, KEY(snapshot), false);
    return 0;
}

int script_to_layer(struct layer *task, const struct platform *destination, const char *path,
                    const char *cwd, const struct directives *flags, struct error *err)
{
    AUTO_STRBUF text = {0};
    AUTO_STRVEC notes = {0};

    if (file_read_part(path, 0, SCRIPT_MAX_BYTES + 1, &text, err) < 0)
        return error_usage(err, "%s", err->message);
    if (text.length > SCRIPT_MAX_BYTES)
        return error_usage(err, "%s is larger than the %d MB that a batch script may be", path,
                           SCRIPT_MAX_BYTES >> 20);
    int result = script_parse(task, destination, path, cwd, &text, flags, &notes, err);
    for (size_t i = 0; i < notes.count; i++)
        note("%s", notes.items[i]);
    return result;
}

static bool header_has_option(const json_t *script, const char *option)
{
    option += strspn(option, "-");
    AUTO_FREE char *name = xstrndup(option, strcspn(option, "= "));
    size_t i;
    json_t *directive;

    json_array_foreach (json_object_get(script, "directives"), i, directive)
        if (text_equal(json_get_text(directive, "name"), name))
            return true;
    return false;
}

/* They go on the submit command's line, where they would beat the header. */
static void drop_overridden_options(json_t *layer, const json_t *script)
{
    const char *key = script_platform(script)->submit_command;
    const json_t *options = json_object_get(layer, key);
    AUTO_JSON *kept = json_array();

    for (size_t i = 0; i < json_array_size(options); i++)
        if (!header_has_option(script, json_text_at(options, i)))
            json_array_append(kept, json_array_get(options, i));
    if (json_is_array(options))
        json_object_set(layer, key, kept);
}

int script_fit_layers(json_t *layers, const json_t *places, struct error *err)
{
    const json_t *script = spec_script(json_object_get(layers, "task"));
    const json_t *flags = json_object_get(layers, "flags");
    json_t *beneath[] = {json_object_get(layers, "defaults"), json_object_get(layers, "profile")};

    if (!script)
        return 0;
    AUTO_JSON *settings = layers_merge(layers, NULL);
    const struct platform *destination = platform_of(settings);
    if (destination->scripts && !destination->is_enclosing &&
        destination != script_platform(script))
        return error_usage(err, "%s is a script for %s, so it cannot run on %s",
                           json_get_text(script, "name"), script_platform(script)->title,
                           destination->title);
    for (const char *const *key =
             WORDS(KEY(nproc_per_node), KEY(container), KEY(node_rank), KEY(master), KEY(tmux),
                   KEY(ref), KEY(snapshot), KEY(pass_as), KEY(framework), KEY(resume_args));
         *key; key++) {
        const json_t *value = json_object_get(flags, *key);
        if (value && !json_is_null(value) && !json_is_false(value))
            return error_usage(err,
                               "%s does not apply to a batch script, which runs in place and "
                               "starts its own processes; make it a task in stint.yaml",
                               json_get_text_or(places, *key, *key));
        for (size_t i = 0; i < COUNT_OF(beneath); i++)
            json_object_del(beneath[i], *key);
    }
    for (size_t i = 0; i < COUNT_OF(beneath); i++) {
        drop_overridden_options(beneath[i], script);
        /* These were written for tasks, and would kill a script's steps that have no handler. */
        json_object_del(beneath[i], KEY(warn));
        json_object_del(beneath[i], KEY(warn_signal));
    }
    return 0;
}

void script_move_to_profile(json_t *layers)
{
    const char *const *keys = WORDS(KEY(partition), KEY(account), KEY(qos));
    const json_t *profile = json_object_get(layers, "profile");
    json_t *task = json_object_get(layers, "task");
    bool names_a_place = false;

    for (const char *const *key = keys; *key; key++)
        names_a_place = names_a_place || json_object_get(profile, *key);
    for (; spec_script(task) && names_a_place && *keys; keys++)
        json_object_del(task, *keys);
}
