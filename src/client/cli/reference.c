#include <stdio.h>

#include "base/text.h"
#include "client/cli/help.h"

/* A bar would end a table's cell. */
static void put_forms(const char *placeholder, const char *between)
{
    AUTO_STRVEC forms = {0};

    strvec_split(&forms, placeholder, '|');
    AUTO_FREE char *joined = strvec_join(&forms, between);
    fputs(joined, stdout);
}

static void put_option(const struct option *option)
{
    fputs("| ", stdout);
    if (option->letter)
        printf("`-%c`, ", option->letter);
    printf("`--%s%s", option->name, option->placeholder ? " " : "");
    put_forms(option->placeholder ?: "", "\\|");
    printf("` | %s |\n", option->help);
}

void reference_print_commands(void)
{
    puts("# Commands\n\nThis is the output of `stint help commands`.");
    for (const struct subcommand *const *each = subcommands; *each; each++) {
        const struct subcommand *command = *each;
        AUTO_FREE char *usage = xformat("stint %s %s", command->name, command->usage);
        printf("\n## %s\n\n`%s`\n\n%s %s%s\n\n```\n%s\n```\n", command->name, text_trim(usage),
               command->summary, command->details,
               command->takes_settings ? " It takes [settings](settings.md) as flags." : "",
               command->examples);
        if (command->options->name)
            puts("\n| Option | Meaning |\n|---|---|");
        for (const struct option *option = command->options; option->name; option++)
            put_option(option);
    }
}

void reference_print_settings(void)
{
    const char *group = NULL;

    puts("# Settings\n\nThis is the output of `stint help settings`. "
         "[Configuration](configuration.md) says where they go, and which value wins.");
    for (const struct setting *setting = setting_table; setting->name; setting++) {
        if (!text_equal(group, setting->group))
            printf("\n## %s\n\n| Setting | Takes | Meaning |\n|---|---|---|\n",
                   group = setting->group);
        printf("| `%s`%s", setting->name, setting->traits & NO_FLAG ? " (no flag)" : "");
        if (setting->letter)
            printf(" (`-%c`)", setting->letter);
        fputs(" | `", stdout);
        put_forms(setting->placeholder ?: "true|false", "` or `");
        printf("` | %s |\n", setting->help);
    }
}
