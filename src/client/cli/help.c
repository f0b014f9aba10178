#include "client/cli/help.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/regex.h"
#include "base/text.h"
#include "client/view/terminal.h"
#include "config/config.h"
#include "config/schema.h"

enum {
    LABEL_WIDTH = 32,
    NARROWEST_PAGE = 60,
    WIDEST_PAGE = 100,
    BRIEF_EXAMPLES = 2,
};

extern const char asset_first_run_md[], asset_sweeps_md[], asset_long_runs_md[],
    asset_clusters_md[], asset_environments_md[], asset_results_md[], asset_again_md[],
    asset_trouble_md[];

const struct topic topics[] = {
    {"first-run", "From an empty folder to a run that is on record.", asset_first_run_md},
    {"sweeps", "Grids, search and early stopping.", asset_sweeps_md},
    {"long-runs", "Outliving time limits, preemption and lost nodes.", asset_long_runs_md},
    {"clusters", "Schedulers, SSH hosts and a lab's machines.", asset_clusters_md},
    {"environments", "Frozen code, Python environments, containers and data.",
     asset_environments_md},
    {"results", "Metrics, tables, curves and a run's files.", asset_results_md},
    {"again", "Which command resumes, repeats, continues or extends.", asset_again_md},
    {"trouble", "What to do when something goes wrong.", asset_trouble_md},
    {0},
};

static const char *const purposes[] = {
    [TO_START] = "Start runs",    [TO_WATCH] = "Watch them",
    [TO_STEER] = "Steer them",    [TO_REPEAT] = "Do it again",
    [TO_USE] = "Use the results", [TO_MAINTAIN] = "Look after the cluster and the disk",
};

/* The first line goes on from where the output stands, which must be `indent`. */
static void print_wrapped(const char *text, int indent)
{
    size_t columns = terminal_on(STDOUT_FILENO).columns;
    int room = (int)MAX(NARROWEST_PAGE, MIN(columns, WIDEST_PAGE)) - indent;

    while (*text) {
        int length = (int)strlen(text);
        if (length > room)
            for (length = room; length > 1 && text[length] != ' ';)
                length--;
        printf("%.*s\n", length, text);
        text += length + (text[length] == ' ');
        printf("%*s", *text ? indent : 0, "");
    }
}

static void print_flag(char letter, const char *flag, const char *placeholder, const char *help)
{
    AUTO_FREE char *brief = letter ? xformat("-%c, ", letter) : xstrdup("    ");
    AUTO_FREE char *label = xformat("  %s%s %s", brief, flag, placeholder ?: "");

    printf("%-*s ", LABEL_WIDTH - 1, label);
    print_wrapped(help, LABEL_WIDTH);
}

static void print_option(const struct option *option)
{
    AUTO_FREE char *flag = xformat("--%s", option->name);

    print_flag(option->letter, flag, option->placeholder, option->help);
}

static void print_setting_flag(const struct setting *setting)
{
    AUTO_FREE char *flag = setting_flag(setting->name);

    print_flag(setting->letter, flag, setting->placeholder, setting->help);
}

void help_print_overview(void)
{
    puts("stint runs a training command, here or on a cluster, and keeps it running until it is "
         "done.\n\nUsage: stint COMMAND [OPTIONS]");
    for (size_t purpose = 0; purpose < COUNT_OF(purposes); purpose++) {
        printf("\n%s:\n", purposes[purpose]);
        for (const struct subcommand *const *command = subcommands; *command; command++)
            if ((*command)->purpose == purpose)
                printf("  %-13s %s\n", (*command)->name, (*command)->summary);
    }
    puts("\nThe guide, as 'stint help TOPIC':");
    for (const struct topic *topic = topics; topic->name; topic++)
        printf("  %-13s %s\n", topic->name, topic->summary);
    puts("\n'stint COMMAND -h' is a command in brief, and --help has all of it.\n"
         "'stint help SETTING' explains a setting, and 'stint help settings' lists them.");
}

static void print_common_options(const struct subcommand *command)
{
    for (const char *const *name = command->common; *name; name++) {
        const struct option *option = command->options;
        while (option->name && !text_equal(option->name, *name))
            option++;
        if (option->name)
            print_option(option);
        else
            print_setting_flag(setting_find(*name));
    }
}

static void print_all_options(const struct subcommand *command)
{
    const char *group = NULL;

    for (const struct option *option = command->options; option->name; option++)
        print_option(option);
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (!takes_setting(command, setting))
            continue;
        if (!text_equal(group, setting->group))
            printf("\n%s:\n", group = setting->group);
        print_setting_flag(setting);
    }
}

void help_print_command(const struct subcommand *command, enum help_tier tier)
{
    bool is_brief = tier == HELP_BRIEF;
    AUTO_STRVEC examples = {0};
    AUTO_FREE char *about = xformat("%s %s", command->summary, is_brief ? "" : command->details);

    printf("Usage: stint %s %s\n\n", command->name, command->usage);
    print_wrapped(text_trim(about), 0);
    strvec_split(&examples, command->examples, '\n');
    puts("\nExamples:");
    for (size_t i = 0; i < examples.count && (!is_brief || i < BRIEF_EXAMPLES); i++)
        printf("  %s\n", examples.items[i]);
    if (command->options->name)
        puts("\nOptions:");
    (is_brief && command->common ? print_common_options : print_all_options)(command);
    if (is_brief)
        printf("\n'stint %s --help' has the rest.\n", command->name);
}

/* A link's address is of no use on a terminal. */
static void print_topic(const struct topic *topic)
{
    const char *text = topic->text;

    for (const char *middle; (middle = strstr(text, "]("));) {
        const char *opening = memrchr(text, '[', (size_t)(middle - text));
        int before = (int)(opening - text) - (opening[-1] == '!');
        printf("%.*s%.*s", before, text, (int)(middle - opening - 1), opening + 1);
        text = strchr(middle, ')') + 1;
    }
    printf(
        "%s\nThe reference is in docs/reference, which comes with stint's source and tarballs.\n",
        text);
}

static void print_list(const char *label, const struct strvec *names)
{
    AUTO_FREE char *list = strvec_join(names, ", ");

    if (names->count) {
        printf("  %-9s", label);
        print_wrapped(list, 11);
    }
}

static void print_setting(const struct setting *setting)
{
    AUTO_ERROR unused = {0};
    AUTO_STRVEC flags = {0};
    AUTO_STRVEC neighbours = {0};
    AUTO_STRVEC pages = {0};
    AUTO_FREE char *flag = setting_flag(setting->name);
    AUTO_FREE char *mention =
        xformat("`%s[`:]|[ {]%s: |%s[ `]", setting->name, setting->name, flag);
    struct regex *regex = regex_new(mention, REGEX_SEARCH, &unused);

    printf("%s: %s\n\n", setting->name, setting->placeholder ?: "true|false");
    print_wrapped(setting->help, 0);
    if (setting->letter)
        strvec_format(&flags, "-%c", setting->letter);
    strvec_add(&flags, setting->traits & NO_FLAG ? "none; it stands in " CONFIG_NAME : flag);
    for (const struct setting *other = setting_table; other->name; other++)
        if (other != setting && text_equal(other->group, setting->group))
            strvec_add(&neighbours, other->name);
    for (const struct topic *topic = topics; topic->name; topic++)
        if (regex_match(regex, topic->text, strlen(topic->text)))
            strvec_format(&pages, "stint help %s", topic->name);
    regex_free(regex);
    putchar('\n');
    print_list("Flag", &flags);
    printf("  %-9s%s\n", "Later",
           setting->traits & FIXED ? "resume and update cannot change it."
                                   : "resume and update can change it.");
    print_list("Related", &neighbours);
    print_list("Guide", &pages);
}

static void print_schema(void)
{
    AUTO_STRBUF schema = {0};

    schema_write(&schema);
    fputs(schema.data, stdout);
}

bool takes_setting(const struct subcommand *command, const struct setting *setting)
{
    return command->takes_settings && !(setting->traits & (NO_FLAG | command->refused_traits));
}

json_t *help_subjects(void)
{
    json_t *all = json_pack("{ssssss}", "commands", "Every command.", "settings", "Every setting.",
                            "schema", "The JSON Schema of " CONFIG_NAME ".");

    for (const struct subcommand *const *command = subcommands; *command; command++)
        json_set_text(all, (*command)->name, (*command)->summary);
    for (const struct topic *topic = topics; topic->name; topic++)
        json_set_text(all, topic->name, topic->summary);
    for (const struct setting *setting = setting_table; setting->name; setting++)
        if (!subcommand_find(setting->name))
            json_set_text(all, setting->name, setting->help);
    return all;
}

static int refuse(const char *name, const char *key, struct error *err)
{
    AUTO_JSON *subjects = help_subjects();
    AUTO_STRVEC names = {0};

    json_get_keys(subjects, &names);
    AUTO_FREE char *advice = suggestion(key, strvec_words(&names));
    return error_usage(err, "'%s' is no command, topic or setting%s", name,
                       *advice ? advice : "; 'stint help' lists them");
}

/* The page that has a section with just this heading. */
static const struct topic *topic_with_section(const char *name)
{
    AUTO_FREE char *heading = xformat("\n## %s\n", name);
    const struct topic *topic = topics;

    while (topic->name && !strcasestr(topic->text, heading))
        topic++;
    return topic;
}

int help_print(const char *name, struct error *err)
{
    const char *bare = name + strspn(name, "-");
    AUTO_FREE char *key = setting_key(bare, strlen(bare));
    const struct setting *setting = setting_find(key);
    const struct subcommand *command = subcommand_find(name);
    const struct topic *topic = topics;

    while (topic->name && !text_equal(topic->name, name))
        topic++;
    topic = topic->name || command ? topic : topic_with_section(name);
    if (command) {
        help_print_command(command, HELP_FULL);
        fputs(setting ? "\nThere is also a setting of this name.\n\n" : "", stdout);
    }
    if (setting)
        print_setting(setting);
    else if (topic->name)
        print_topic(topic);
    else if (text_equal(name, "commands"))
        reference_print_commands();
    else if (text_equal(name, "settings"))
        reference_print_settings();
    else if (text_equal(name, "schema"))
        print_schema();
    else if (!command)
        return refuse(name, key, err);
    return 0;
}
