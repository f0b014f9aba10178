#include <string.h>

#include "base/text.h"
#include "client/cli/cli.h"
#include "client/cli/starter.h"
#include "client/view/cluster_view.h"
#include "config/resolve.h"
#include "config/schema.h"
#include "core/template.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/publish.h"

extern const char asset_starter_yaml[];

static const char example_profile[] = "# profiles:\n"
                                      "#   %s:\n"
                                      "#     partition: gpu\n"
                                      "#     account: my-account\n"
                                      "#     runs_dir: $SCRATCH/stint\n"
                                      "#   lab:\n"
                                      "#     machines: [gpu1, gpu2]\n";

/* Names come from the site, so any that YAML might misread is quoted. */
static void add_setting(struct strbuf *text, const char *key, const char *value)
{
    AUTO_JSON *quoted = json_text(value);

    if (!value || !*value)
        return;
    strbuf_format(text, "    %s: ", key);
    if (is_identifier(value) && strcasecmp(value, "null") != 0)
        strbuf_add_text(text, value);
    else
        json_write(text, quoted);
    strbuf_add_char(text, '\n');
}

/* The site's default, if it is open to this user. */
static const json_t *choose_partition(const json_t *partitions)
{
    const json_t *chosen = NULL;
    size_t i;
    json_t *partition;

    json_array_foreach (partitions, i, partition)
        if (json_get_bool(partition, "usable") && (!chosen || json_get_bool(partition, "default")))
            chosen = partition;
    return chosen;
}

static char *profile_from(const json_t *info)
{
    const json_t *partitions = json_object_get(info, "partitions");
    const json_t *chosen = choose_partition(partitions);
    const json_t *access = json_array_get(json_object_get(chosen, "access"), 0);
    struct strbuf text = {0};
    size_t i;
    json_t *partition;

    strbuf_format(&text, "profiles:\n  %s:\n", json_get_text(info, "backend"));
    json_array_foreach (partitions, i, partition) {
        AUTO_FREE char *words = partition_in_words(partition);
        AUTO_FREE char *line = xformat("%s: %s", json_get_text(partition, "name"), words);
        AUTO_FREE char *printable = text_printable(line);
        if (json_get_bool(partition, "usable"))
            strbuf_format(&text, "    # %s\n", printable);
    }
    add_setting(&text, "partition", json_get_text(chosen, "name"));
    add_setting(&text, "account", json_get_text(access, "account"));
    add_setting(&text, "qos", json_text_at(json_object_get(access, "qos"), 0));
    strbuf_format(&text, "    %sruns_dir: $SCRATCH/stint\n", env_own("SCRATCH") ? "" : "# ");
    return strbuf_take(&text);
}

static char *find_profile(struct invocation *call)
{
    AUTO_JSON *settings = settings_of_profile(&call->config, NULL);
    const struct platform *platform = platform_of(settings);
    AUTO_ERROR err = {0};
    AUTO_JSON *info = !IS_CLIENT && platform->is_cluster && !platform->is_shared
                          ? platform->info(&call->answers, settings, &err)
                          : NULL;

    if (!info && err.message)
        note("writing no profile: %s", err.message);
    return info ? profile_from(info) : xformat(example_profile, platform_usual_cluster()->name);
}

static int init_main(struct invocation *call, struct error *err)
{
    if (file_exists(CONFIG_NAME))
        return error_usage(err, CONFIG_NAME " already exists here; edit it, or remove it first");
    AUTO_FREE char *profiles = find_profile(call);
    AUTO_JSON *blanks = starter_blanks();
    json_set_text(blanks, "profiles", profiles);
    json_set_text(blanks, "schema", SCHEMA_NAME);
    AUTO_FREE char *filled = template_fill(asset_starter_yaml, blanks);
    AUTO_STRBUF text = {0};
    AUTO_STRBUF schema = {0};

    strbuf_add_text(&text, filled);
    schema_write(&schema);
    if (file_publish(SCHEMA_NAME, &schema, 0666, DURABLE, err) < 0 ||
        file_publish(CONFIG_NAME, &text, 0666, DURABLE, err) < 0)
        return -1;
    note("wrote " CONFIG_NAME ", and " SCHEMA_NAME
         " for editors; check the command, then try: stint run train");
    return 0;
}

const struct subcommand init_command = {
    .name = "init",
    .purpose = TO_START,
    .usage = "",
    .summary = "Write a starter " CONFIG_NAME " in this folder.",
    .details = "It recognises uv, pixi, Hydra and the usual trainers. On a cluster it includes a "
               "profile, from what 'stint info' finds. Beside it goes " SCHEMA_NAME
               ", by which editors complete and check it. It never replaces a " CONFIG_NAME ".",
    .examples = "stint init\nstint init && stint check train",
    .options = (const struct option[]){{0}},
    .reach = REACH_NOWHERE,
    .main = init_main,
};
