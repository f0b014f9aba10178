#include "plugins/environment/wandb_files.h"

#include "base/hash.h"
#include "core/command.h"
#include "core/wandb_config.h"
#include "os/environment.h"
#include "os/publish.h"
#include "store/records.h"

/* Named for its content, since nodes write it side by side and per_host may change it. */
static char *path_for(const struct assignment *run, const json_t *content, struct strbuf *text)
{
    wandb_write_json(text, content);
    return xformat("%s/" RUN_PARAMETERS, run->records, hash_text(text->data).hex);
}

/* NULL on error. */
static char *save(const struct assignment *run, const json_t *content, struct error *err)
{
    AUTO_STRBUF text = {0};
    AUTO_FREE char *path = path_for(run, content, &text);

    return file_claim(path, &text, err) < 0 ? NULL : TAKE(path);
}

static bool wants_json(const json_t *settings)
{
    return json_has_text(spec_run(settings), WANDB_FILE_MACRO) ||
           json_has_text(spec_args(settings), WANDB_FILE_MACRO);
}

char *wandb_json_path(const struct assignment *run, const json_t *settings)
{
    AUTO_JSON *config = wants_json(settings) ? command_wandb_config(settings, run->params) : NULL;
    AUTO_STRBUF text = {0};

    return config ? path_for(run, config, &text) : NULL;
}

int wandb_files_offer(const struct assignment *run, const json_t *settings, struct strvec *env,
                      struct error *err)
{
    AUTO_JSON *config = command_wandb_config(settings, run->params);
    AUTO_JSON *wrapped = json_pack("{si}", "wandb_version", 1);
    const char *name;
    json_t *value;

    if (!config)
        return 0;
    json_object_foreach (config, name, value)
        json_object_set_new(wrapped, name, json_pack("{sO}", "value", value));
    AUTO_FREE char *path = save(run, wrapped, err);
    AUTO_FREE char *plain = path && wants_json(settings) ? save(run, config, err) : NULL;
    if (!path || (wants_json(settings) && !plain))
        return error_wrap(err, "cannot hand the parameters to the program");
    env_set(env, WANDB_CONFIG_VARIABLE, path);
    return 0;
}
