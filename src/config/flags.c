#include "config/flags.h"

#include <string.h>

#include "base/text.h"
#include "config/cases_table.h"
#include "config/wandb_sweep.h"
#include "config/yaml.h"
#include "core/hydra.h"
#include "os/file.h"

/* One flag as typed: "--name", "--name=value", "-x" or "-xvalue". */
struct flag {
    char *typed;
    char *key; /* The long name with underscores, or "". */
    char letter;
    const char *attached;
};

static void flag_free(struct flag *flag)
{
    string_replace(&flag->typed, NULL);
    string_replace(&flag->key, NULL);
}

static struct flag flag_split(const char *word)
{
    bool is_long = word[1] == '-';
    size_t length = is_long ? strcspn(word, "=") : 2;
    struct flag flag = {.typed = xstrndup(word, length)};

    flag.key = setting_key(word + 2, length - 2);
    if (!is_long)
        flag.letter = word[1];
    if (word[length])
        flag.attached = word + length + (word[length] == '=');
    return flag;
}

static const struct option *find_option(const struct option *options, const struct flag *flag)
{
    for (; options && options->name; options++)
        if (flag->letter ? flag->letter == options->letter
                         : text_equal(flag->typed + 2, options->name))
            return options;
    return NULL;
}

static const struct setting *find_setting(const struct flag *flag, bool *negated)
{
    const char *positive = text_after(flag->key, "no_");

    for (const struct setting *setting = setting_table; setting->name; setting++) {
        *negated = setting->type == VALUE_SWITCH && text_equal(positive, setting->name);
        bool named =
            flag->letter ? flag->letter == setting->letter : text_equal(flag->key, setting->name);
        if ((named || *negated) && !(setting->traits & NO_FLAG))
            return setting;
    }
    return NULL;
}

static int set_from_text(struct layer *layer, const struct setting *setting, const char *where,
                         const char *text, struct error *err)
{
    if (setting->type != VALUE_ENV && setting->type != VALUE_PARAMS &&
        setting->type != VALUE_METRICS) {
        AUTO_NODE *value = node_new(NODE_TEXT, text, where);
        return layer_set(layer, setting, value, err);
    }

    AUTO_NODE *map = node_new(NODE_MAP, NULL, where);
    AUTO_FREE char *name = xstrndup(text, strcspn(text, "="));
    const char *value = text_after(text + strlen(name), "=");
    if (!value && !(setting->type == VALUE_PARAMS && *name == '~'))
        return node_error(map, err, "expected %s, not '%s'", setting->placeholder, text);
    if (setting->type == VALUE_PARAMS && json_object_get(spec_params(layer->values), name))
        return node_error(map, err, "'%s' is given twice; to sweep it, write %s=1,2", name, name);
    node_add(map, node_new(NODE_TEXT, name, where));
    node_add(map, node_new(NODE_TEXT, value, where));
    return layer_set(layer, setting, map, err);
}

static int set_from_map(struct layer *layer, const char *text, struct error *err)
{
    AUTO_NODE *map = yaml_read("--" SETTINGS_OPTION, 1, text, strlen(text), err);

    if (!map)
        return -1;
    for (const char *const *key = WORDS(KEY(run), KEY(needs), KEY(gather)); *key; key++)
        if (node_get(map, *key))
            return node_error(node_get(map, *key), err, "%s belongs to a task in stint.yaml", *key);
    return layer_read(layer, map, err);
}

/* NULL on error. */
static const char *read_named_file(struct arguments *args, const char *path, struct error *err)
{
    AUTO_STRBUF text = {0};

    if (json_get_text(args->files, path))
        return json_get_text(args->files, path);
    if (source_read(path, SOURCE_MAX_BYTES, &text, err) < 0)
        return NULL;
    if (strlen(strbuf_text(&text)) < text.length)
        return error_usage(err, "%s is not text; from a spreadsheet, save it as CSV", path), NULL;
    json_set_text(args->files, path, strbuf_text(&text));
    return json_get_text(args->files, path);
}

static int set_from_table(struct arguments *args, const char *path, struct error *err)
{
    const char *text = read_named_file(args, path, err);
    AUTO_NODE *cases = text ? cases_table_read(path, text, err) : NULL;

    return cases ? layer_set(&args->settings, setting_find(KEY(cases)), cases, err) : -1;
}

static int refuse_unknown(const struct flag *flag, const struct option *options,
                          bool takes_settings, struct error *err)
{
    AUTO_STRVEC names = {0};

    for (; options && options->name; options++)
        strvec_format(&names, "--%s", options->name);
    AUTO_FREE char *advice = takes_settings ? setting_advice(flag->typed, &names)
                                            : suggestion(flag->typed, strvec_words(&names));
    if (!*advice)
        string_replace(&advice, xstrdup(takes_settings ? "; the program's own options go after --"
                                                       : "; see --help"));
    return error_usage(err, "unknown option '%s'%s", flag->typed, advice);
}

/* The refusal stays in `err`, for the case that no script follows. */
static int keep_for_script(struct arguments *args, const char *const **argv)
{
    EACH_PLATFORM (platform) {
        const struct script_format *format = args->config ? platform->scripts : NULL;
        AUTO_DIRECTIVES found = {0};
        if (format && format->read_option && format->read_option(&found, *argv, **argv, NULL) > 0 &&
            found.items[0].name) {
            *argv += format->read_option(&args->script_flags, *argv, **argv, NULL) - 1;
            return 0;
        }
    }
    return -1;
}

static int parse_flag(struct arguments *args, const char *const **argv,
                      const struct option *options, bool takes_settings, struct error *err)
{
    CLEANUP(flag_free) struct flag flag = flag_split(**argv);
    bool negated = false;
    const struct option *option = find_option(options, &flag);
    const struct setting *setting =
        takes_settings && !option ? find_setting(&flag, &negated) : NULL;

    if (!option && !setting) {
        refuse_unknown(&flag, options, takes_settings, err);
        return keep_for_script(args, argv);
    }
    const char *placeholder = option ? option->placeholder : setting->placeholder;
    const char *value = flag.attached;
    if (placeholder && !value) {
        if (!(*argv)[1] || text_equal((*argv)[1], "--"))
            return error_usage(err, "%s needs a value: %s", flag.typed, placeholder);
        value = *++*argv;
    }
    if (!placeholder && value && (option || negated))
        return error_usage(err, "%s takes no value", flag.typed);
    if (setting && value && text_equal(setting->name, KEY(cases)) &&
        (!strchr(value, '=') || text_ends_with(value, ".csv")))
        return set_from_table(args, value, err);
    if (setting)
        return set_from_text(&args->settings, setting, flag.typed,
                             value     ? value
                             : negated ? "false"
                                       : "true",
                             err);
    if (value && text_equal(option->name, SETTINGS_OPTION))
        return set_from_map(&args->settings, value, err);
    const char *earlier = json_get_text(args->options, option->name);
    AUTO_FREE char *list =
        earlier && text_ends_with(placeholder, "...")
            ? xformat("%s%c%s", earlier, text_ends_with(placeholder, ",...") ? ',' : '\n', value)
            : NULL;
    json_object_set_new(args->options, option->name,
                        value ? json_text(list ?: value) : json_true());
    return 0;
}

/* Hydra's ~name, which removes a key, needs no value. */
static bool is_parameter(const char *word)
{
    AUTO_FREE char *name = xstrndup(word, strcspn(word, "="));

    return word[strlen(name)] ? !strchr(name, '/') || hydra_is_name(name)
                              : *name == '~' && hydra_is_name(name);
}

/* A task's name beats a file's. */
static bool names_a_file(const struct arguments *args, const char *word)
{
    struct config *config = args->config;

    return config && !args->words.count && *word != '-' &&
           (json_object_get(args->files, word) || (file_exists(word) && !file_is_folder(word))) &&
           (config_load(config, NULL) < 0 || !named_layers_find(&config->tasks, word));
}

/* With no #! it is no batch script, so it runs as `-- python3 FILE` would. */
static bool is_plain_python(const char *path)
{
    AUTO_STRBUF start = {0};

    if (!text_ends_with(path, ".py") || file_read_part(path, 0, 1 << 12, &start, NULL) < 0)
        return false;
    EACH_PLATFORM (platform)
        if (platform->scripts && strstr(strbuf_text(&start), platform->scripts->prefix))
            return false;
    return !memmem(strbuf_text(&start), MIN(start.length, 8), "#!", 2);
}

int arguments_parse(struct arguments *args, const char *const *argv, const struct option *options,
                    bool takes_settings, struct error *err)
{
    args->options = json_object();
    args->settings = layer_new();
    args->files = args->files ?: json_object();
    for (; *argv; argv++) {
        const char *word = *argv;
        args->has_script = names_a_file(args, word);
        if (args->has_script && is_sweep_file(word)) {
            args->has_script = false;
            args->has_sweep_file = true;
            strvec_add(&args->words, word);
            if (!read_named_file(args, word, err))
                return -1;
            continue;
        }
        bool is_python = args->has_script && is_plain_python(word);
        args->has_script = args->has_script && !is_python;
        if (args->has_script)
            strvec_add(&args->words, word);
        if (is_python)
            strvec_add_all(&args->rest, WORDS("python3", word));
        if (args->has_script || is_python || text_equal(word, "--")) {
            args->has_rest = true;
            strvec_add_all(&args->rest, argv + 1);
            break;
        }
        int result = 0;
        if (text_equal(word, "--help") || text_equal(word, "-h"))
            args->help = word[1] == 'h' ? HELP_BRIEF : HELP_FULL;
        else if (word[0] == '-' && word[1])
            result = parse_flag(args, &argv, options, takes_settings, err);
        else if (takes_settings && is_parameter(word))
            result = set_from_text(&args->settings, setting_find(KEY(params)), word, word, err);
        else
            strvec_add(&args->words, word);
        if (result < 0)
            return -1;
    }
    if (args->script_flags.count && !args->has_script)
        return -1;
    error_clear(err);
    return 0;
}

void arguments_free(struct arguments *args)
{
    directives_free(&args->script_flags);
    json_decref(args->options);
    json_decref(args->files);
    layer_free(&args->settings);
    strvec_free(&args->words);
    strvec_free(&args->rest);
}

bool option_is_set(const struct arguments *args, const char *name)
{
    return json_object_get(args->options, name);
}

const char *option_text(const struct arguments *args, const char *name)
{
    return json_get_text(args->options, name);
}

json_t *option_as_setting(const struct arguments *args, const char *name, struct error *err)
{
    AUTO_FREE char *where = xformat("--%s", name);
    AUTO_FREE char *text = xstrdup(option_text(args, name));
    AUTO_LAYER layer = layer_new();

    for (char *rest = text; rest;)
        if (set_from_text(&layer, setting_find(name), where, strsep(&rest, "\n"), err) < 0)
            return NULL;
    return json_incref(json_object_get(layer.values, name));
}

int option_number(const struct arguments *args, const char *name, long *value, struct error *err)
{
    const char *text = option_text(args, name);

    if (text && !number_parse(text, value))
        return error_usage(err, "--%s takes a whole number, not '%s'", name, text);
    return 0;
}
