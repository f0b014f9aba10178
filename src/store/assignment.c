#include "store/assignment.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "core/command.h"
#include "core/framework.h"
#include "core/pipeline.h"
#include "core/template.h"
#include "core/wandb_config.h"
#include "os/environment.h"
#include "os/folder.h"
#include "os/path.h"
#include "os/process.h"
#include "store/records.h"
#include "store/run_load.h"

static void learn_point(const struct assignment *run, long index)
{
    if (!plan_lacks_point(run->plan, index))
        return;
    AUTO_FREE char *records = records_folder(run->plan, index);
    CLEANUP(attempts_free) struct attempts attempts = {0};

    folder_look_afresh(records);
    attempts_load(&attempts, run->store, run->plan, &(struct journal){0}, index, NULL);
    plan_learn_point(run->plan, index, &attempts);
}

/* As "train.dir", so that {train.dir} is filled in like any parameter. */
static void add_needed_folder(struct assignment *run, long index)
{
    learn_point(run, index);
    AUTO_FREE char *name = xformat("%s.dir", stage_task(plan_stage_of(run->plan, index)));
    AUTO_FREE char *folder = run_folder(run->plan, index);

    json_set_text(run->params, name, folder);
}

static void add_needed_folders(struct assignment *run, long follower)
{
    AUTO_RANGES followed = pipeline_followed(run->plan, follower);
    const json_t *chosen = json_object_get(plan_point(run->plan, follower), "follows");

    RANGES_FOREACH (&followed, index)
        add_needed_folder(run, index);
    for (size_t i = 0; i < json_array_size(chosen); i++) {
        long index = (long)json_integer_value(json_array_get(chosen, i));
        if (index < 1 || index >= follower)
            continue;
        add_needed_folder(run, index);
        add_needed_folders(run, index);
    }
}

/* All that depends on the run's parameters. */
static void place_run(struct assignment *run)
{
    const struct plan *plan = run->plan;

    json_decref(run->params);
    run->params = plan_run_params(plan, run->index);
    add_needed_folders(run, run->index);
    string_replace(&run->folder, run_folder(plan, run->index));
    string_replace(&run->cwd, spec_script(run->settings)
                                  ? xstrdup(json_get_text(spec_script(run->settings), "chdir"))
                                  : path_join(run->frozen ? run->folder : plan_project(plan),
                                              plan_subfolder(plan)));
}

struct assignment assignment_new(const struct store *store, const struct plan *plan,
                                 const struct journal *journal, long round, long index)
{
    struct assignment run = {
        .store = store,
        .plan = plan,
        .index = index,
        .round = round,
        .id = xformat("%ld.%ld", plan->id, index),
        .settings = plan_run_settings(plan, index),
        .records = records_folder(plan, index),
    };

    journal_apply_overrides(journal, round, index, run.settings);
    framework_add_defaults(run.settings);
    run.shape = settings_shape(run.settings);
    run.frozen = plan_snapshot(plan) && spec_snapshot(run.settings);
    learn_point(&run, index);
    place_run(&run);
    return run;
}

void assignment_take_point(struct assignment *run, json_t *point)
{
    plan_set_point(run->plan, run->index, point);
    AUTO_JSON *settings = plan_run_settings(run->plan, run->index);

    json_object_set(run->settings, KEY(job_name), json_object_get(settings, KEY(job_name)));
    place_run(run);
}

void assignment_free(struct assignment *run)
{
    json_decref(run->settings);
    json_decref(run->params);
    free(run->id);
    free(run->folder);
    free(run->records);
    free(run->cwd);
    free(run->lease);
    *run = (struct assignment){0};
}

char *assignment_path(const struct assignment *run, const char *key)
{
    const char *written = json_get_text(run->settings, key);
    AUTO_STRVEC env = {0};

    if (!written)
        return NULL;
    env_inherit(&env);
    assignment_export(run, &env);
    AUTO_FREE char *filled = template_expand(written, run->params, &env, NULL);
    return path_absolute(run->cwd, filled);
}

char *assignment_continue_file(const struct assignment *run)
{
    char *chosen = assignment_path(run, KEY(continue_file));

    return chosen ? chosen : path_join(run->folder, "continue");
}

void assignment_words(const struct assignment *run, const char *role, struct strvec *words)
{
    strvec_add_all(words, WORDS(own_program(), role, run->store->home));
    strvec_format(words, "%ld", run->plan->id);
    strvec_format(words, "%ld", run->round);
    strvec_format(words, "%ld", run->index);
}

char *assignment_gather_file(const struct assignment *run, const char *task)
{
    return xformat("%s/" RUN_GATHERED, run->records, task);
}

static void export_need(struct strvec *env, const char *task, size_t length, const char *value)
{
    AUTO_FREE char *name = needs_variable(task, length);

    env_set(env, name, value);
}

void assignment_export(const struct assignment *run, struct strvec *env)
{
    const char *name;
    json_t *value;
    size_t i;

    json_object_foreach (run->params, name, value) {
        if (names_needed_folder(run->settings, name))
            export_need(env, name, strlen(name) - strlen(".dir"), json_string_value(value));
        else if (is_identifier(name))
            env_set(env, name, json_string_value(value));
    }
    json_array_foreach (spec_gather(run->settings), i, value) {
        AUTO_FREE char *list = assignment_gather_file(run, json_string_value(value));
        if (!json_equal(value, json_object_get(run->settings, KEY(best_from))))
            export_need(env, json_string_value(value), json_string_length(value), list);
    }
    env_set(env, "STINT_HOME", run->store->home);
    env_set(env, "STINT_RUN_ID", run->id);
    env_set(env, "STINT_NAME", spec_job_name(run->settings));
    env_set(env, "STINT_COMMIT",
            json_get_text_or(json_object_get(run->plan->head, "code"), "commit", ""));
    env_set(env, "STINT_RUN_DIR", run->folder);
    env_set(env, "STINT_PROJECT_DIR", plan_project(run->plan));
}

void env_forget_outer_run(struct strvec *env)
{
    if (env_get(env, "STINT_RUN_ID"))
        env_remove(env,
                   WORDS("STINT_*", "RANK", "LOCAL_RANK", "GROUP_RANK", "NODE_RANK", "WORLD_SIZE",
                         "LOCAL_WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT", "JAX_COORDINATOR_PORT",
                         WANDB_CONFIG_VARIABLE),
                   WORDS("STINT_HOME", "STINT_PROFILE", "STINT_LOCAL_CPUS"));
}
