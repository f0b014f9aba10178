#include <stdio.h>

#include "base/text.h"
#include "cli/candidates.h"
#include "cli/target.h"

extern const char asset_completion_bash[], asset_completion_zsh[];

static int completion_main(struct invocation *call, struct error *err)
{
    const char *shell = call->args.words.count == 1 ? first_word(call) : NULL;

    if (option_is_set(&call->args, "candidates"))
        candidates_print(&call->store, &call->args.words);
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
    .usage = "bash|zsh",
    .summary = "Print the script that makes Tab complete stint's commands.",
    .details =
        "It knows flags, tasks, parameters, profiles and ids. Put the example for your shell "
        "in ~/.bashrc, or in ~/.zshrc after compinit.",
    .examples = "eval \"$(stint completion bash)\"\neval \"$(stint completion zsh)\"",
    .options =
        (const struct option[]){
            {"candidates", 0, NULL, "For the scripts: complete the last of the words after --."},
            {0}},
    .most_words = SIZE_MAX,
    .main = completion_main,
};
