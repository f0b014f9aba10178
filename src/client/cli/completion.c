/* What may come next on a command line. It reads the configuration and the history, never a
 * scheduler or a host. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/cli/help.h"
#include "client/cli/over_ssh.h"
#include "client/cli/target.h"
#include "client/remote/hosts.h"
#include "client/view/describe.h"
#include "client/view/rows.h"
#include "config/config.h"
#include "core/sweep.h"

extern const char asset_completion_bash[], asset_completion_zsh[];

enum {
    MOST_IDS = 20,
    SEARCHED_IDS = 100000,
    MOST_RUNS = 1000,
    IDS_FOR_TAGS = 500,
    RUNS_FOR_KEYS = 20
};

struct offer {
    const struct store *store;
    const struct subcommand *command;
    struct strvec positional; /* The words before this one that are no flags or parameters. */
    const char *typed;        /* The whole word so far. */
    size_t kept;              /* Its start, up to the "=" or "," after which the choices go. */
    const char *paths;
    struct strbuf lines;
};

static void add(struct offer *offer, const char *choice, const char *description)
{
    AUTO_FREE char *word = xformat("%.*s%s", (int)offer->kept, offer->typed, choice);
    AUTO_FREE char *printable = text_printable(word);
    AUTO_FREE char *about = text_printable(description ? description : "");

    if (text_after(word, offer->typed) && text_equal(word, printable))
        strbuf_format(&offer->lines, "%s\t%s\n", word, about);
}

static void add_all(struct offer *offer, const char *const *choices)
{
    for (; *choices; choices++)
        add(offer, *choices, NULL);
}

static void add_flags(struct offer *offer)
{
    for (const struct option *option = offer->command->options; option->name; option++) {
        AUTO_FREE char *flag = xformat("--%s", option->name);
        add(offer, flag, option->help);
    }
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        AUTO_FREE char *flag = setting_flag(setting->name);
        AUTO_FREE char *negated = xformat("--no%s", flag + 1);
        if (takes_setting(offer->command, setting))
            add(offer, flag, setting->help);
        if (takes_setting(offer->command, setting) && setting->type == VALUE_SWITCH)
            add(offer, negated, setting->help);
    }
    add(offer, "--help", "Print the options.");
}

/* The option or setting that `word` names, if it takes a value. Otherwise one without a name. */
static struct option flag_with_value(const struct subcommand *command, const char *word)
{
    bool is_short = word[0] == '-' && word[1] && !word[2];

    for (const struct option *option = command->options; option->name; option++)
        if (option->placeholder && (is_short ? word[1] == option->letter
                                             : text_equal(text_after(word, "--"), option->name)))
            return *option;
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        AUTO_FREE char *flag = setting_flag(setting->name);
        if (setting->placeholder && takes_setting(command, setting) &&
            (is_short ? word[1] == setting->letter : text_equal(word, flag)))
            return (struct option){.name = setting->name, .placeholder = setting->placeholder};
    }
    return (struct option){0};
}

static void add_profiles(struct offer *offer)
{
    AUTO_CONFIG config = {0};
    AUTO_STRVEC names = {0};

    config_load(&config, NULL);
    named_layers_names(&config.profiles, &names);
    EACH_PLATFORM (platform)
        if (!platform->is_enclosing)
            strvec_add_unique(&names, platform->name);
    add_all(offer, strvec_words(&names));
}

static void add_hosts(struct offer *offer)
{
    AUTO_STRVEC hosts = {0};

    hosts_list(offer->store, &hosts);
    strvec_add(&hosts, "local");
    add_all(offer, strvec_words(&hosts));
}

/* The parameters, and perhaps the metrics, of the submission that the line names. */
static void add_keys(struct offer *offer, bool with_metrics, const char *suffix)
{
    AUTO_SUBMISSION sub = {0};
    AUTO_JSON *rows = json_array();
    AUTO_STRVEC names = {0};
    const char *word = offer->positional.count ? offer->positional.items[0] : "";
    AUTO_FREE char *host = host_of_id(word);
    long id = strtol(host ? word + strlen(host) + 1 : word, NULL, 10);

    if (host) {
        json_decref(rows);
        rows = hosts_kept_rows(offer->store, host, id);
    } else if (!store_has(offer->store, id) || submission_load(&sub, offer->store, id, NULL) < 0) {
        return;
    }
    for (long i = 0; i < MIN(sub.plan.run_count, RUNS_FOR_KEYS); i++)
        json_array_append_new(rows, describe_run(&sub, &sub.runs[i]));
    rows_collect_names(rows, "params", &names);
    if (with_metrics)
        rows_collect_names(rows, "metrics", &names);
    for (size_t i = 0; i < names.count; i++) {
        AUTO_FREE char *key = xformat("%s%s", names.items[i], suffix);
        add(offer, key, NULL);
    }
}

static void add_tags(struct offer *offer)
{
    long last = store_last_id(offer->store);
    AUTO_STRVEC tags = {0};

    for (long id = last; id > MAX(last - IDS_FOR_TAGS, 0); id--) {
        AUTO_JSON *head = store_has(offer->store, id) ? store_load_head(offer->store, id) : NULL;
        AUTO_LABELS labels = {0};
        if (head)
            labels_load(&labels, offer->store, id, head);
        for (size_t i = 0; i < labels.count; i++)
            strvec_add_unique(&tags, labels.tags[i].name);
    }
    add_all(offer, strvec_words(&tags));
}

static void add_values(struct offer *offer, const struct option *flag)
{
    const char *comma = strrchr(offer->typed + offer->kept, ',');
    AUTO_STRVEC forms = {0};

    offer->kept = comma ? (size_t)(comma + 1 - offer->typed) : offer->kept;
    if (text_equal(flag->name, "profile"))
        add_profiles(offer);
    if (text_equal(flag->name, "host"))
        add_hosts(offer);
    if (text_equal(flag->name, "state"))
        add_all(offer, state_names);
    if (text_equal(flag->name, "tag"))
        add_tags(offer);
    bool is_order = text_equal(flag->name, "sort") || text_equal(flag->name, "best");
    bool is_highest;
    if (is_order)
        offer->kept += offer->typed[offer->kept] == '-';
    if (is_order && order_best_of(offer->typed + offer->kept, &is_highest))
        offer->kept += strlen("min:");
    if (is_order || text_equal(flag->name, "mean-over"))
        add_keys(offer, is_order, "");
    /* In "N|gpu", what is in lower case stands for itself. */
    strvec_split(&forms, flag->placeholder, '|');
    for (size_t i = 0; i < forms.count; i++)
        if (*forms.items[i] >= 'a' && *forms.items[i] <= 'z')
            add(offer, forms.items[i], NULL);
    if (text_contains_any(flag->placeholder, WORDS("FILE", "PATH", "ENV", "IMAGE")))
        offer->paths = "files";
    else if (strstr(flag->placeholder, "DIR"))
        offer->paths = "folders";
}

static void add_runs(struct offer *offer)
{
    long id = strtol(offer->typed, NULL, 10);
    AUTO_PLAN plan = {0};

    if (!store_has(offer->store, id) || store_load_plan(offer->store, id, &plan, NULL) < 0)
        return;
    for (long index = 1; index <= MIN(plan.run_count, MOST_RUNS); index++) {
        AUTO_FREE char *word = xformat("%ld.%ld", id, index);
        add(offer, word, NULL);
    }
}

static void add_ids(struct offer *offer)
{
    long last = store_last_id(offer->store);
    long found = 0;

    for (long id = last; id > MAX(last - SEARCHED_IDS, 0) && found < MOST_IDS; id--) {
        AUTO_FREE char *word = xformat("%ld", id);
        if (!text_after(word, offer->typed) || !store_has(offer->store, id))
            continue;
        AUTO_JSON *head = store_load_head(offer->store, id);
        add(offer, word, json_get_text(head, "command_line"));
        found++;
    }
}

/* From what each host last said. */
static void add_ids_on_hosts(struct offer *offer)
{
    AUTO_STRVEC hosts = {0};

    hosts_list(offer->store, &hosts);
    for (const char *const *host = strvec_words(&hosts); *host; host++) {
        AUTO_JSON *rows = hosts_kept_rows(offer->store, *host, 0);
        for (size_t i = json_array_size(rows), found = 0; i-- > 0 && found < MOST_IDS;) {
            const json_t *row = json_array_get(rows, i);
            const char *id = json_get_text_or(row, "id", "");
            bool names_runs = text_after(text_after(offer->typed, id) ?: "", ".");
            add(offer, id, json_get_text(row, "command_line"));
            found += text_after(id, offer->typed) != NULL;
            for (long index = 1; names_runs && index <= MIN(json_get_long(row, "runs"), MOST_RUNS);
                 index++) {
                AUTO_FREE char *word = xformat("%s.%ld", id, index);
                add(offer, word, NULL);
            }
        }
    }
}

static void add_any_ids(struct offer *offer)
{
    (strchr(offer->typed, '.') ? add_runs : add_ids)(offer);
    add_ids_on_hosts(offer);
}

static void add_params_of(struct offer *offer, const struct layer *layer)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(layer->values), name, items) {
        AUTO_FREE char *word = xformat("%s=", name);
        AUTO_FREE char *values = sweep_format(items);
        add(offer, word, values);
    }
}

static void add_tasks_or_params(struct offer *offer)
{
    AUTO_CONFIG config = {0};

    config_load(&config, NULL);
    for (size_t i = 0; i < config.tasks.count; i++) {
        const struct named_layer *task = &config.tasks.items[i];
        if (!offer->positional.count) {
            add(offer, task->name, spec_help(task->layer.values));
        } else if (text_equal(offer->positional.items[0], task->name)) {
            add_params_of(offer, &config.defaults);
            add_params_of(offer, &task->layer);
            return;
        }
    }
    /* A script's path may stand for a task, but would only bury the tasks that fit. */
    if (!offer->lines.length)
        offer->paths = "files";
}

/* A command's usage line says what its words are. */
static void add_positional(struct offer *offer)
{
    const char *usage = offer->command->usage;
    size_t position = offer->positional.count;
    bool begins_id = strstr(usage, "TASK|ID") && !position && isdigit((unsigned char)*offer->typed);

    if (strstr(usage, "TASK") && !begins_id)
        add_tasks_or_params(offer);
    else if (position && strstr(usage, "NAME=VALUES"))
        add_keys(offer, false, "=");
    else if (position && strstr(usage, "TAG") && !isdigit((unsigned char)*offer->typed))
        add_tags(offer);
    else if (position && strstr(usage, "DIR"))
        offer->paths = "folders";
    else if (text_contains_any(usage, WORDS("ID...", "[A [B]]")) ||
             (!position && strstr(usage, "ID")))
        add_any_ids(offer);
    else if (offer->command == &completion_command && !position)
        add_all(offer, WORDS("bash", "zsh"));
}

static void add_for_command(struct offer *offer, const struct strvec *words)
{
    struct option flag = {0};

    for (size_t i = 1; i + 1 < words->count; i++) {
        const char *word = words->items[i];
        if (text_equal(word, "--")) {
            offer->paths = "files";
            return;
        }
        if (!flag.name && *word != '-' && !strchr(word, '='))
            strvec_add(&offer->positional, word);
        flag = flag.name ? (struct option){0} : flag_with_value(offer->command, word);
    }
    AUTO_FREE char *name = xstrndup(offer->typed, strcspn(offer->typed, "="));
    if (!flag.name && offer->typed[strlen(name)]) {
        offer->kept = strlen(name) + 1;
        flag = *name == '-' ? flag_with_value(offer->command, name)
                            : (struct option){.name = "", .placeholder = "FILE"};
    }
    if (flag.name)
        add_values(offer, &flag);
    else if (*offer->typed == '-')
        add_flags(offer);
    else
        add_positional(offer);
}

/*
 * `words` follow "stint", and the last is the one being typed. Prints a line that says what the
 * shell should add ("files", "folders" or "nothing"), then "WORD<tab>DESCRIPTION" for each choice.
 */
static void print_candidates(const struct store *store, const struct strvec *words)
{
    struct offer offer = {.store = store,
                          .typed = words->count ? words->items[words->count - 1] : "",
                          .paths = "nothing"};
    bool is_topic = words->count == 2 && text_equal(words->items[0], "help");

    offer.command = words->count > 1 ? subcommand_find(words->items[0]) : NULL;
    if (offer.command) {
        add_for_command(&offer, words);
    } else if (is_topic) {
        AUTO_JSON *subjects = help_subjects();
        const char *name;
        json_t *summary;
        json_object_foreach (subjects, name, summary)
            add(&offer, name, json_string_value(summary));
    } else if (words->count <= 1) {
        for (const struct subcommand *const *command = subcommands; *command; command++)
            add(&offer, (*command)->name, (*command)->summary);
        add(&offer, "help", "Print help.");
    }
    printf("%s\n%s", offer.paths, strbuf_text(&offer.lines));
    strvec_free(&offer.positional);
    strbuf_free(&offer.lines);
}

static int completion_main(struct invocation *call, struct error *err)
{
    const char *shell = call->args.words.count == 1 ? first_word(call) : NULL;

    if (option_is_set(&call->args, "candidates"))
        print_candidates(&call->store, &call->args.words);
    else if (text_equal(shell, "bash"))
        fputs(asset_completion_bash, stdout);
    else if (text_equal(shell, "zsh"))
        fputs(asset_completion_zsh, stdout);
    else
        return error_usage(err, "completion takes one shell's name: bash or zsh");
    return 0;
}

const struct subcommand completion_command = {
    .name = "completion",
    .purpose = TO_MAINTAIN,
    .usage = "bash|zsh",
    .summary = "Print the script that makes Tab complete stint's commands.",
    .details =
        "It knows flags, tasks, parameters, profiles and ids. Put the example for your shell "
        "in ~/.bashrc, or in ~/.zshrc after compinit.",
    .examples = "eval \"$(stint completion bash)\"\neval \"$(stint completion zsh)\"",
    .options = OPTIONS(
        {"candidates", 0, NULL, "For the scripts: complete the last of the words after --."}),
    .most_words = SIZE_MAX,
    .reach = REACH_NOWHERE,
    .main = completion_main,
};
