/* What stint says about itself. It all comes from the commands, the settings and the guide. */
#pragma once

#include "client/cli/cli.h"

/* A page of docs/guide. */
struct topic {
    const char *name;
    const char *summary;
    const char *text;
};

/* Ends with a row that has no name. */
extern const struct topic topics[];

bool takes_setting(const struct subcommand *command, const struct setting *setting);
/* What `stint help` takes, each name with its summary. */
json_t *help_subjects(void);

void help_print_overview(void);
void help_print_command(const struct subcommand *command, enum help_tier tier);
/* `stint help NAME`: a command, a topic, a setting, or one of the generated references. */
int help_print(const char *name, struct error *err);

/* The generated pages of docs/reference, as Markdown. */
void reference_print_commands(void);
void reference_print_settings(void);

/* `page` is a name such as "stint-run.1". NULL lists the names. */
int manual_print(const char *page, struct error *err);
