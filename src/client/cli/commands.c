/* The commands, in the order of the help. */
#include "base/text.h"
#include "client/cli/cli.h"

const struct subcommand *const subcommands[] = {
    &init_command,
    &run_command,
    &submit_command,
    &shell_command,
    &tasks_command,
    &ls_command,
    &show_command,
    &logs_command,
    &wait_command,
    &ui_command,
    &attach_command,
    &cancel_command,
    &hold_command,
    &release_command,
    &update_command,
    &resume_command,
    &rerun_command,
    &extend_command,
    &metrics_command,
    &report_command,
    &path_command,
    &fetch_command,
    &tag_command,
    &diff_command,
    &restore_command,
    &info_command,
    &check_command,
    &forgive_command,
    &gc_command,
    &completion_command,
    NULL,
};

const struct subcommand *subcommand_find(const char *name)
{
    for (const struct subcommand *const *command = subcommands; *command; command++)
        if (text_equal((*command)->name, name))
            return *command;
    return NULL;
}
