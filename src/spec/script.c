#include "spec/script.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/script.h"
#include "model/sweep.h"
#include "os/file.h"
#include "os/path.h"
#include "os/signals.h"
#include "spec/script_header.h"
#include "spec/value.h"

enum {
    LAST_ARRAY_INDEX = 4000000,
    LONGEST_LEAD = 65535,
    USUAL_LEAD = 60
};

struct reading {
    struct layer *task;
    json_t *script;
    long tasks;
};

static int refuse(const struct directive *directive, const char *why, struct error *err)
{
    AUTO_FREE char *words = strvec_join(&directive->words, " ");
    AUTO_FREE char *printable = text_printable(words);

    return error_usage(err, "%s: %s %s", directive->where, printable, why);
}

static void set_value(struct reading *reading, const char *key, json_t *value,
                      const struct directive *directive)
{
    json_object_set_new(reading->task->values, key, value);
    json_set_text(reading->task->places, key, directive->where);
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

static int read_array(struct reading *reading, const struct directive *directive, struct error *err)
{
    AUTO_FREE bool *chosen = xcalloc(LAST_ARRAY_INDEX + 2, sizeof *chosen);
    const char *cursor = directive->value + (*directive->value == '[');
    json_t *array = json_ensure_object(reading->script, "array");
    AUTO_JSON *items = json_array();
    long throttle = 0;

    bool valid = scan_indices(&cursor, chosen);
    cursor += *cursor == ']';
    if (!valid || (*cursor == '%' && (cursor++, !number_scan(&cursor, &throttle))) || *cursor)
        return refuse(directive,
                      "is not an array such as 0-9, 1,3,5 or 0-99:2%4, of up to a million runs",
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
    set_value(reading, KEY(params), json_pack("{sO}", ARRAY_PARAMETER, items), directive);
    set_value(reading, KEY(max_parallel), throttle ? json_integer(throttle) : json_null(),
              directive);
    return 0;
}

/* "[R][B]:SIGNAL[@SECONDS]" */
static int read_signal(struct reading *reading, const struct directive *directive,
                       struct error *err)
{
    const char *value = directive->value;
    size_t prefix = strchr(value, ':') ? strcspn(value, ":") + 1 : 0;
    AUTO_FREE char *name = xstrndup(value + prefix, strcspn(value + prefix, "@"));
    const char *at = strchr(value, '@');
    long lead = USUAL_LEAD;

    if (!signal_parse(name) || (at && (!number_parse(at + 1, &lead) || lead > LONGEST_LEAD)))
        return refuse(directive, "is not a signal such as B:USR1@120", err);
    AUTO_FREE char *seconds = xformat("%lds", lead);
    set_value(reading, KEY(warn), json_text(seconds), directive);
    set_value(reading, KEY(warn_signal), json_text(name), directive);
    json_set_text(reading->script, "signal", strcspn(value, "Bb") < prefix ? "batch" : "steps");
    return 0;
}

/* A value in a form that only sbatch knows, such as --nodes=2-4, still hides the profile's. */
static int read_setting(struct reading *reading, const struct directive *directive,
                        const struct setting *setting, bool is_same, struct error *err)
{
    AUTO_NODE *node =
        node_new(NODE_TEXT, directive->value ? directive->value : "true", directive->where);
    bool is_strict = setting->type == VALUE_SIZE || text_equal(setting->name, KEY(cpus_per_task)) ||
                     (setting->type == VALUE_DURATION && !text_equal(node->text, "-1"));
    json_t *value = is_same ? value_read(setting, node, is_strict ? err : NULL) : NULL;

    if (!value && is_strict)
        return -1;
    if (is_same || !json_object_get(reading->task->values, setting->name))
        set_value(reading, setting->name, value ? value : json_null(), directive);
    json_object_set(json_ensure_object(reading->script, "header"), setting->name,
                    json_object_get(reading->task->values, setting->name));
    return 0;
}

/* 1 if stint does this directive's work itself, so that sbatch must not see it. */
static int take_over(struct reading *reading, const struct directive *directive, const char *key,
                     struct error *err)
{
    if (words_find(WORDS("wrap", "test_only", "clusters", "cluster", "help", "usage", "version"),
                   key) >= 0)
        return refuse(directive, "is not supported, since stint could not follow such a job", err);
    if (text_equal(key, "array"))
        return read_array(reading, directive, err) < 0 ? -1 : 1;
    if (text_equal(key, "signal"))
        return read_signal(reading, directive, err) < 0 ? -1 : 1;
    if (words_find(WORDS("output", "error", "input", "open_mode", "chdir", "comment", "dependency"),
                   key) >= 0) {
        json_set_text(reading->script, key, directive->value);
        if (text_equal(key, "output") || text_equal(key, "error"))
            set_value(reading, key, json_text(directive->value), directive);
        return 1;
    }
    return words_find(WORDS("wait", "parsable", "quiet"), key) >= 0;
}

static void note_meaning(struct reading *reading, const char *key, const char *value)
{
    long number;

    if (text_equal(key, "requeue") || text_equal(key, "no_requeue"))
        json_set_bool(reading->script, "no_requeue", text_equal(key, "no_requeue"));
    if (text_equal(key, "export"))
        json_set_text(reading->script, key, value);
    if (!value || !number_parse(value, &number))
        return;
    if (text_equal(key, "ntasks"))
        reading->tasks = number;
    if (text_equal(key, "ntasks_per_node") || text_equal(key, "tasks_per_node"))
        json_set_long(reading->script, "tasks_per_node", number);
}

static int read_directive(struct reading *reading, const struct directive *directive,
                          struct error *err)
{
    const char *name = directive->name ? directive->name : "";
    AUTO_FREE char *key = setting_key(name, strlen(name));

    int taken = take_over(reading, directive, key, err);
    if (taken)
        return MIN(taken, 0);
    note_meaning(reading, key, directive->value);

    bool asks_for_gpus = text_equal(key, "gpus_per_task") || text_equal(key, "gpus_per_socket");
    const struct setting *setting = setting_find(asks_for_gpus ? "gpus" : key);
    if (setting && !(setting->traits & TO_SBATCH) && !text_equal(key, "nodes"))
        setting = NULL;
    if (setting && read_setting(reading, directive, setting, !asks_for_gpus, err) < 0)
        return -1;
    json_t *kept = json_pack("{so}", "words", json_words(strvec_words(&directive->words)));
    json_set_text(kept, "setting", setting ? setting->name : NULL);
    json_set_text(kept, "name", directive->name);
    json_set_text(kept, "where", directive->where);
    return json_array_append_new(json_object_get(reading->script, "directives"), kept);
}

int script_parse(struct layer *task, const char *path, const char *cwd, struct strbuf *text,
                 const struct directives *flags, struct strvec *notes, struct error *err)
{
    AUTO_HEADER header = {0};
    AUTO_FREE char *absolute = path_absolute(cwd, path);
    int result = script_header_read(&header, path, text, err);

    *task = layer_new();
    struct reading reading = {task, json_ensure_object(task->values, KEY(script)), 1};
    strvec_add_all(notes, strvec_words(&header.notes));
    json_object_set_new(reading.script, "directives", json_array());
    for (size_t i = 0; result == 0 && i < header.directives.count; i++)
        result = read_directive(&reading, &header.directives.items[i], err);
    for (size_t i = 0; result == 0 && i < flags->count; i++) {
        const struct directive *flag = &flags->items[i];
        result = read_directive(&reading, flag, err);
        if (flag->name && !text_equal(flag->name, "array"))
            json_object_set_new(json_ensure_object(reading.script, "flags"), flag->name,
                                json_words(strvec_words(&flag->words)));
    }
    if (result < 0)
        return -1;

    AUTO_FREE char *folder = path_join(cwd, json_get_text_or(reading.script, "chdir", ""));
    long nodes = MAX(spec_nodes(task->values), 1);
    if (!json_object_get(reading.script, "tasks_per_node"))
        json_set_long(reading.script, "tasks_per_node", MAX(reading.tasks / nodes, 1));
    json_set_text(reading.script, "chdir", folder);
    json_set_text(reading.script, "path", absolute);
    json_set_text(reading.script, "name", path_name(absolute));
    json_set_text(reading.script, "text", strbuf_text(text));
    json_object_set_new(reading.script, "foreign", json_words(strvec_words(&header.foreign)));
    json_object_set_new(task->values, KEY(run), json_words(WORDS(path)));
    json_set_bool(task->values, KEY(snapshot), false);
    return 0;
}

int script_to_layer(struct layer *task, const char *path, const char *cwd,
                    const struct directives *flags, struct error *err)
{
    AUTO_STRBUF text = {0};
    AUTO_STRVEC notes = {0};

    if (file_read_part(path, 0, SCRIPT_MAX_BYTES + 1, &text, err) < 0)
        return error_usage(err, "%s", err->message);
    if (text.length > SCRIPT_MAX_BYTES)
        return error_usage(err, "%s is larger than the %d MB that a batch script may be", path,
                           SCRIPT_MAX_BYTES >> 20);
    int result = script_parse(task, path, cwd, &text, flags, &notes, err);
    for (size_t i = 0; i < notes.count; i++)
        note("%s", notes.items[i]);
    return result;
}

static bool header_has_option(const json_t *script, const char *option)
{
    AUTO_FREE char *name = xstrndup(option + 2, strcspn(option + 2, "="));
    size_t i;
    json_t *directive;

    json_array_foreach (json_object_get(script, "directives"), i, directive)
        if (text_equal(json_get_text(directive, "name"), name))
            return true;
    return false;
}

/* They go on sbatch's command line, where they would beat the header. */
static void drop_overridden_options(json_t *layer, const json_t *script)
{
    const json_t *options = spec_sbatch(layer);
    AUTO_JSON *kept = json_array();

    for (size_t i = 0; i < json_array_size(options); i++)
        if (!header_has_option(script, json_text_at(options, i)))
            json_array_append(kept, json_array_get(options, i));
    if (json_is_array(options))
        json_object_set(layer, KEY(sbatch), kept);
}

int script_fit_layers(json_t *layers, const json_t *places, struct error *err)
{
    const json_t *script = spec_script(json_object_get(layers, "task"));
    const json_t *flags = json_object_get(layers, "flags");
    json_t *beneath[] = {json_object_get(layers, "defaults"), json_object_get(layers, "profile")};

    if (!script)
        return 0;
    for (const char *const *key =
             WORDS(KEY(nproc_per_node), KEY(container), KEY(node_rank), KEY(master), KEY(tmux),
                   KEY(ref), KEY(snapshot), KEY(pass_as), KEY(framework), KEY(resume_args));
         *key; key++) {
        const json_t *value = json_object_get(flags, *key);
        if (value && !json_is_null(value) && !json_is_false(value))
            return error_usage(err,
                               "%s does not apply to an sbatch script, which runs in place and "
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
