/* The manual pages, as scdoc's source. scripts/man-pages turns them into roff. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/cli/help.h"

extern const char asset_overview_scd[];

/* A backslash makes any character plain, also one that would open a list or a table. */
static void put_between(const char *before, const char *text, const char *after)
{
    fputs(before, stdout);
    for (const char *c = text; *c; c++)
        printf("%s%c", strchr("\\*_+", *c) || (c == text && strchr("#-|[];`:", *c)) ? "\\" : "",
               *c);
    fputs(after, stdout);
}

static void put_opening(const char *name, int section, const char *summary)
{
    printf("%s(%d) \"stint " STINT_VERSION "\" \"stint manual\"\n\n# NAME\n\n%s - ", name, section,
           name);
    put_between("", summary, "\n\n");
}

static void put_flag(char letter, const char *flag, const char *placeholder, const char *help)
{
    if (letter)
        printf("*-%c*, ", letter);
    put_between("*", flag, "*");
    if (placeholder)
        put_between(" _", placeholder, "_");
    put_between("\n\t", help, "\n\n");
}

static void put_setting(const struct setting *setting)
{
    put_between("*", setting->name, "*: ");
    put_between("_", setting->placeholder ? setting->placeholder : "true|false", "_");
    put_between("\n\t", setting->help, setting->traits & NO_FLAG ? " It has no flag.\n\n" : "\n\n");
}

static void put_settings(unsigned left_out, bool as_flags)
{
    const char *group = NULL;

    puts("# SETTINGS\n");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (setting->traits & left_out)
            continue;
        if (!text_equal(group, setting->group))
            printf("## %s\n\n", group = setting->group);
        AUTO_FREE char *flag = setting_flag(setting->name);
        if (as_flags)
            put_flag(setting->letter, flag, setting->placeholder, setting->help);
        else
            put_setting(setting);
    }
}

static void put_command_page(const struct subcommand *command)
{
    AUTO_FREE char *name = xformat("stint-%s", command->name);
    AUTO_STRVEC examples = {0};

    put_opening(name, 1, command->summary);
    printf("# SYNOPSIS\n\n*stint %s* ", command->name);
    put_between("", command->usage, "\n\n# DESCRIPTION\n\n");
    put_between("", command->summary, " ");
    put_between("", command->details, "\n\n");
    for (const struct option *option = command->options; option->name; option++) {
        AUTO_FREE char *flag = xformat("--%s", option->name);
        fputs(option == command->options ? "# OPTIONS\n\n" : "", stdout);
        put_flag(option->letter, flag, option->placeholder, option->help);
    }
    if (command->takes_settings)
        put_settings(NO_FLAG | command->refused_traits, true);
    puts("# EXAMPLES\n\n```");
    strvec_split(&examples, command->examples, '\n');
    for (size_t i = 0; i < examples.count; i++)
        put_between("", examples.items[i], "\n");
    puts("```\n\n# SEE ALSO\n\n*stint*(1), *stint.yaml*(5)");
}

static void put_overview_page(void)
{
    put_opening("stint", 1, "Run a training command, here or on a cluster, until it is done.");
    puts("# SYNOPSIS\n\n*stint* _COMMAND_ [OPTIONS]\n\n# COMMANDS\n");
    for (const struct subcommand *const *command = subcommands; *command; command++) {
        printf("*stint-%s*(1)\n\t", (*command)->name);
        put_between("", (*command)->summary, "\n\n");
    }
    fputs(asset_overview_scd, stdout);
}

static void put_settings_page(void)
{
    put_opening("stint.yaml", 5, "The tasks, profiles and settings of a project.");
    puts("# DESCRIPTION\n\n"
         "*stint*(1) finds the file by walking up from the working directory. It has three\n"
         "parts: *defaults*, and *profiles* and *tasks* by name. Each holds settings. Profiles\n"
         "may also stand in _~/.config/stint/config.yaml_.\n\n"
         "A later layer wins: the defaults, the profile, the task, *per\\_host*, and then the\n"
         "command line, where *gpus\\_per\\_node* is *--gpus-per-node*.\n");
    put_settings(0, false);
    puts("# SEE ALSO\n\n*stint*(1), *stint-run*(1), *sbatch*(1)");
}

int manual_print(const char *page, struct error *err)
{
    AUTO_STRVEC pages = {0};

    strvec_add_all(&pages, WORDS("stint.1", "stint.yaml.5"));
    for (const struct subcommand *const *command = subcommands; *command; command++)
        strvec_format(&pages, "stint-%s.1", (*command)->name);
    for (size_t i = 0; !page && i < pages.count; i++)
        puts(pages.items[i]);
    int at = words_find(strvec_words(&pages), page);
    if (at >= 2)
        put_command_page(subcommands[at - 2]);
    else if (at >= 0)
        (at ? put_settings_page : put_overview_page)();
    else if (page)
        return error_usage(err, "there is no page '%s'; 'stint help --manual' lists them", page);
    return 0;
}
