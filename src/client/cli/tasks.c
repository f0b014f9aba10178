#include "client/cli/cli.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "core/sweep.h"

static json_t *describe_task(const struct named_layer *task)
{
    json_t *row = json_pack("{sosos{}}", "name", json_text(task->name), "help",
                            json_text(spec_help(task->layer.values)), "params");
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(task->layer.values), name, items) {
        AUTO_FREE char *values = sweep_format(items);
        json_set_text(json_object_get(row, "params"), name, values);
    }
    json_object_set(row, "run", spec_run(task->layer.values));
    return row;
}

static int tasks_main(struct invocation *call, struct error *err)
{
    AUTO_JSON *rows = json_array();
    AUTO_TABLE table = {0};

    if (config_load(&call->config, err) < 0)
        return -1;
    for (size_t i = 0; i < call->config.tasks.count; i++) {
        json_t *row = describe_task(&call->config.tasks.items[i]);
        json_array_append_new(rows, row);
        table_begin_row(&table);
        table_add(&table, "TASK", FIT_CUT, json_get_text(row, "name"));
        table_add(&table, "DESCRIPTION", FIT_CUT, json_get_text(row, "help"));
        table_add_owned(&table, "PARAMETERS", FIT_CUT,
                        params_in_words(json_object_get(row, "params")));
    }
    if (option_is_set(&call->args, "json"))
        print_json(rows);
    else if (call->config.tasks.count)
        table_print(&table);
    else
        note(call->config.has_file ? CONFIG_NAME " has no tasks"
                                   : "there is no " CONFIG_NAME
                                     " here or above; 'stint init' writes one");
    return 0;
}

const struct subcommand tasks_command = {
    .name = "tasks",
    .purpose = TO_START,
    .usage = "[--json]",
    .summary = "List the project's tasks.",
    .details = "It also checks " CONFIG_NAME " and your own configuration.",
    .examples = "stint tasks\nstint tasks --json",
    .options = OPTIONS(OPTION_JSON),
    .reach = REACH_NOWHERE,
    .main = tasks_main,
};
