/* The list of commands, and their help. */
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "client/cli/cli.h"

enum {
    LABEL_WIDTH = 32,
    PAGE_WIDTH = 100
};

const struct subcommand *const subcommands[] = {
    &run_command,   &submit_command,  &ls_command,      &show_command,  &logs_command,
    &wait_command,  &cancel_command,  &resume_command,  &rerun_command, &extend_command,
    &hold_command,  &release_command, &update_command,  &tag_command,   &path_command,
    &diff_command,  &restore_command, &metrics_command, &ui_command,    &report_command,
    &fetch_command, &tasks_command,   &init_command,    &shell_command, &attach_command,
    &info_command,  &forgive_command, &check_command,   &gc_command,    &completion_command,
    NULL,
};

static void print_wrapped(const char *text, int indent)
{
    while (*text) {
        int room = PAGE_WIDTH - indent;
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
    AUTO_FREE char *label = xformat("  %s%s %s", brief, flag, placeholder ? placeholder : "");

    printf("%-*s ", LABEL_WIDTH - 1, label);
    print_wrapped(help, LABEL_WIDTH);
}

void help_print_overview(void)
{
    puts("stint runs a training command, here or on Slurm, and keeps it running until it is "
         "done.\n\nUsage: stint COMMAND [OPTIONS]\n");
    for (const struct subcommand *const *command = subcommands; *command; command++)
        printf("  %-10s %s\n", (*command)->name, (*command)->summary);
    puts("\nExamples:\n  stint run -- python train.py\n  stint submit train lr=1e-3,3e-4 seed=0..4 "
         "-t 24h\n\n"
         "'stint COMMAND --help' has more, and 'stint help settings' lists the settings.");
}

void help_print_command(const struct subcommand *command)
{
    const char *group = NULL;
    AUTO_STRVEC examples = {0};
    AUTO_FREE char *about = xformat("%s %s", command->summary, command->details);

    printf("Usage: stint %s %s\n\n", command->name, command->usage);
    print_wrapped(text_trim(about), 0);
    strvec_split(&examples, command->examples, '\n');
    printf("\nExample%s:\n", plural((long)examples.count));
    for (size_t i = 0; i < examples.count; i++)
        printf("  %s\n", examples.items[i]);
    for (const struct option *option = command->options; option->name; option++) {
        AUTO_FREE char *flag = xformat("--%s", option->name);
        fputs(option == command->options ? "\nOptions:\n" : "", stdout);
        print_flag(option->letter, flag, option->placeholder, option->help);
    }
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (!command->takes_settings || setting->traits & (NO_FLAG | command->refused_traits))
            continue;
        if (!text_equal(group, setting->group))
            printf("\n%s:\n", group = setting->group);
        AUTO_FREE char *flag = setting_flag(setting->name);
        print_flag(setting->letter, flag, setting->placeholder, setting->help);
    }
}

void help_print_settings(void)
{
    const char *group = NULL;

    for (const struct setting *setting = setting_table; setting->name; setting++) {
        AUTO_STRVEC forms = {0};
        AUTO_FREE char *brief = setting->letter
                                    ? xformat(" (`-%c`)", setting->letter)
                                    : xstrdup(setting->traits & NO_FLAG ? " (no flag)" : "");
        strvec_split(&forms, setting->placeholder ? setting->placeholder : "true|false", '|');
        AUTO_FREE char *takes = strvec_join(&forms, "` or `");
        if (!text_equal(group, setting->group))
            printf("%s### %s\n\n| Setting | Takes | Meaning |\n|---|---|---|\n", group ? "\n" : "",
                   setting->group);
        group = setting->group;
        printf("| `%s`%s | `%s` | %s |\n", setting->name, brief, takes, setting->help);
    }
}
