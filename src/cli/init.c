#include "cli/cli.h"
#include "model/template.h"
#include "os/file.h"
#include "os/path.h"
#include "os/publish.h"
#include "spec/config.h"

extern const char asset_starter_yaml[];

static char *guess_command(void)
{
    AUTO_FREE char *python = path_find_program("python");
    const char *const *script = WORDS("train.py", "main.py", "src/train.py", "scripts/train.py");

    while (*script && !file_exists(*script))
        script++;
    return xformat("%s %s", python ? "python" : "python3", *script ? *script : "train.py");
}

static int init_main(struct invocation *call, struct error *err)
{
    AUTO_FREE char *command = guess_command();
    AUTO_JSON *blanks = json_pack("{ss}", "command", command);
    AUTO_FREE char *filled = template_fill(asset_starter_yaml, blanks);
    AUTO_STRBUF text = {0};

    (void)call;
    strbuf_add_text(&text, filled);
    if (file_exists(CONFIG_NAME))
        return error_usage(err, CONFIG_NAME " already exists here; edit it, or remove it first");
    if (file_publish(CONFIG_NAME, &text, 0666, DURABLE, err) < 0)
        return -1;
    note("wrote " CONFIG_NAME "; check its command, then try: stint run train");
    return 0;
}

const struct subcommand init_command = {
    .name = "init",
    .usage = "",
    .summary = "Write a starter " CONFIG_NAME " in this folder.",
    .details = "It never replaces one.",
    .examples = "stint init",
    .options = (const struct option[]){{0}},
    .main = init_main,
};
