#include "config/resolve.h"

#include <string.h>

#include "base/text.h"
#include "config/cases.h"
#include "config/check.h"
#include "config/hydra_params.h"
#include "config/job_list.h"
#include "config/narrow.h"
#include "config/other_schedulers.h"
#include "config/passing.h"
#include "config/script.h"
#include "config/search_check.h"
#include "config/stages.h"
#include "config/varied_check.h"
#include "config/wandb_sweep.h"
#include "core/layout.h"
#include "core/pipeline.h"
#include "core/script.h"
#include "core/search.h"
#include "core/settings.h"
#include "core/template.h"
#include "core/varied.h"
#include "os/environment.h"
#include "os/path.h"

/* One stage while it is put together. */
struct draft {
    json_t *layers;
    json_t *places;
    bool is_local_by_default; /* Nothing but the lack of a scheduler has made its profile local. */
};

static void draft_free(struct draft *draft)
{
    json_decref(draft->layers);
    json_decref(draft->places);
}

/* NULL leaves paths as they are. */
static const char *paths_base(const struct config *config, const char *folder)
{
    return config->is_for_a_host ? NULL : folder;
}

/* Makes the layer's paths absolute now, so that they mean the same on a node and in a year. */
static int expand_paths(json_t *values, const json_t *places, const char *base, struct error *err)
{
    for (const struct setting *setting = setting_table; base && setting->name; setting++) {
        const char *written =
            setting->type == VALUE_PATH ? json_get_text(values, setting->name) : NULL;
        if (!written)
            continue;
        AUTO_FREE char *expanded = template_expand_here(written, setting->name, err);
        if (!expanded)
            return error_wrap(err, "%s", json_get_text(places, setting->name));
        AUTO_FREE char *absolute = path_absolute(base, expanded);
        json_set_text(values, setting->name, absolute);
    }
    return 0;
}

static int draft_add(struct draft *draft, const char *name, const struct layer *layer,
                     const char *base, struct error *err)
{
    json_t *values = layer && layer->values ? json_copy(layer->values) : json_object();

    json_object_set_new(draft->layers, name, values);
    if (!layer)
        return 0;
    json_object_update(draft->places, layer->places);
    return expand_paths(values, layer->places, base, err);
}

/* NULL if nothing names one. */
static const char *choose_profile(const struct config *config, const json_t *task,
                                  const json_t *flags)
{
    const char *choices[] = {spec_profile(flags),
                             platform_chosen_by(flags),
                             spec_profile(task),
                             env_own("STINT_PROFILE"),
                             spec_profile(config->defaults.values),
                             spec_backend(flags),
                             spec_backend(task),
                             spec_backend(config->defaults.values),
                             platform_chosen_by(task),
                             platform_chosen_by(config->defaults.values)};

    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (choices[i])
            return choices[i];
    return NULL;
}

/* For a profile that names none. NULL leaves it to this machine. */
static const char *backend_by_profile(const struct config *config, const char *chosen,
                                      const json_t *values)
{
    /* A profile that names a partition must never run on the login node by accident. */
    bool needs_cluster = spec_partition(values) || spec_account(values) || spec_qos(values);

    return platform_named(chosen)       ? chosen
           : platform_chosen_by(values) ? platform_chosen_by(values)
           : needs_cluster              ? platform_usual_cluster()->name
                                        : spec_backend(config->defaults.values);
}

json_t *settings_of_profile(struct config *config, const char *name)
{
    config_load(config, NULL);
    name = name ?: choose_profile(config, NULL, NULL) ?: platform_at_hand()->name;
    const struct layer *profile = named_layers_find(&config->profiles, name);
    json_t *settings = json_copy(config->defaults.values) ?: json_object();

    json_object_update(settings, profile ? profile->values : NULL);
    json_set_text(settings, KEY(backend),
                  (profile ? spec_backend(profile->values) : NULL)
                      ?: backend_by_profile(config, name, profile ? profile->values : NULL)
                      ?: platform_at_hand()->name);
    return settings;
}

/* NULL where a file or a command takes its place. */
static const char *task_of(const struct arguments *args)
{
    return args->has_script || args->has_sweep_file ? NULL : strvec_words(&args->words)[0];
}

const char *host_from_arguments(const struct config *config, const struct arguments *args)
{
    const struct layer *task = named_layers_find(&config->tasks, task_of(args));
    const char *name = option_text(args, "profile");
    const char *chosen = choose_profile(config, task ? task->values : NULL, args->settings.values);
    const struct layer *profile =
        named_layers_find(&config->profiles, name ?: chosen ?: platform_at_hand()->name);
    const struct layer *layers[] = {&args->settings, task, profile, &config->defaults};

    for (size_t i = 0; i < COUNT_OF(layers); i++)
        if (layers[i] && SPEC_HAS(layers[i]->values, host))
            return settings_host(layers[i]->values);
    return NULL;
}

static int draft_add_profile(struct draft *draft, const struct config *config, const char *chosen,
                             struct error *err)
{
    const char *name = chosen ?: platform_at_hand()->name;
    const struct layer *profile = named_layers_find(&config->profiles, name);
    AUTO_STRVEC names = {0};

    bool built_in = platform_named(name);
    if (!profile && !built_in) {
        EACH_PLATFORM (platform)
            strvec_add(&names, platform->name);
        named_layers_names(&config->profiles, &names);
        AUTO_FREE char *advice = suggestion(name, strvec_words(&names));
        AUTO_FREE char *all = strvec_join(&names, ", ");
        return error_usage(err, "unknown profile '%s'%s%s", name,
                           *advice ? advice : "; the profiles are ", *advice ? "" : all);
    }
    if (draft_add(draft, "profile", profile, paths_base(config, config_root(config)), err) < 0)
        return -1;
    json_t *values = json_object_get(draft->layers, "profile");
    json_set_text(json_ensure_object(draft->layers, "resolved"), KEY(profile), name);
    if (spec_backend(values))
        return 0;
    const char *named = backend_by_profile(config, chosen, values);
    json_set_text(values, KEY(backend), named ?: platform_at_hand()->name);
    draft->is_local_by_default = !named && !platform_at_hand()->is_cluster;
    return 0;
}

static int draft_check_machine(const struct draft *draft, const struct config *config,
                               struct error *err)
{
    bool is_chosen = !draft->is_local_by_default ||
                     spec_backend(json_object_get(draft->layers, "task")) ||
                     spec_backend(json_object_get(draft->layers, "flags"));

    return is_chosen || config->is_for_a_host ? 0 : other_schedulers_check_machine(err);
}

/* "train" for `python -u train.py`: the first script among the words, else the program. */
static char *name_of_command(const struct strvec *words)
{
    const char *name = path_name(words->items[0]);

    for (size_t i = words->count; i-- > 0;)
        if (!strchr(words->items[i], ' ') &&
            (text_ends_with(words->items[i], ".py") || text_ends_with(words->items[i], ".sh")))
            name = path_name(words->items[i]);
    AUTO_FREE char *stem = xstrndup(name, *name ? 1 + strcspn(name + 1, ".") : 0);
    return *stem ? text_printable(stem) : xstrdup("run");
}

static void name_by_default(json_t *layers, const char *name)
{
    json_t *defaults = json_ensure_object(layers, "defaults");

    if (!spec_job_name(defaults))
        json_set_text(defaults, KEY(job_name), name);
}

static int draft_begin(struct draft *draft, const struct config *config, const struct layer *task,
                       const struct layer *flags, struct error *err)
{
    const char *profile = choose_profile(config, task ? task->values : NULL, flags->values);

    draft->layers = json_object();
    draft->places = json_object();
    if (draft_add(draft, "defaults", &config->defaults, paths_base(config, config_root(config)),
                  err) < 0 ||
        draft_add_profile(draft, config, profile, err) < 0 ||
        draft_add(draft, "task", task, paths_base(config, config_root(config)), err) < 0)
        return -1;
    if (spec_profile(flags->values))
        script_move_to_profile(draft->layers);
    if (draft_add(draft, "flags", flags, paths_base(config, config->cwd), err) < 0)
        return -1;
    return script_fit_layers(draft->layers, draft->places, err);
}

static int refuse_unknown_task(const struct config *config, const char *word, struct error *err)
{
    AUTO_STRVEC names = {0};

    named_layers_names(&config->tasks, &names);
    AUTO_FREE char *advice = suggestion(word, strvec_words(&names));
    if (!*advice && strpbrk(word, "./"))
        return error_usage(err, "there is no task and no script '%s'", word);
    if (*advice)
        return error_usage(err, "unknown task '%s'%s", word, advice);
    return error_usage(err, "unknown task '%s'; %sto run a program, put -- before it", word,
                       config->has_file ? "'stint tasks' lists them; "
                                        : "there is no " CONFIG_NAME " here; ");
}

struct job_collector {
    struct plan *plan;
    const struct draft *draft;
    const char *base;
};

static int check_merged(const struct draft *draft, const json_t *job, const json_t *places,
                        struct error *err)
{
    AUTO_JSON *settings = layers_merge(draft->layers, job);

    /* What varies is checked once the runs are known. */
    return settings_varied(settings) ? 0 : settings_check(settings, places, err);
}

static int collect_job(const struct layer *job, void *context, struct error *err)
{
    const struct job_collector *collector = context;
    AUTO_JSON *places = json_copy(collector->draft->places);

    json_object_update(places, job->places);
    if (varied_forbid(job, err) < 0 ||
        expand_paths(job->values, job->places, collector->base, err) < 0 ||
        check_merged(collector->draft, job->values, places, err) < 0)
        return -1;
    json_write_line(&collector->plan->jobs, job->values);
    return 0;
}

static int add_job_list(struct plan *plan, const struct draft *draft, const struct config *config,
                        const struct arguments *args, struct error *err)
{
    const char *path = option_text(args, "commands");
    struct job_collector collector = {plan, draft, paths_base(config, config->cwd)};
    AUTO_STRBUF text = {0};

    name_by_default(draft->layers, "commands");
    if (args->jobs)
        strbuf_add(&text, args->jobs->data, args->jobs->length);
    else if (source_read(path, JOB_LIST_MAX_BYTES, &text, err) < 0)
        return -1;
    return job_list_read(text_equal(path, "-") ? "standard input" : path, &text, collect_job,
                         &collector, err);
}

/* `given` is the command line's own layer. */
static int plan_finish(struct plan *plan, json_t *stages, const json_t *places, const json_t *given,
                       struct error *err)
{
    json_set_long(plan->head, "format", STORE_FORMAT);
    json_object_set(plan->head, "stages", stages);
    for (size_t i = 0; i < json_array_size(stages); i++)
        if (params_read_for_hydra(json_array_get(stages, i), stages, json_array_get(places, i),
                                  plan_project(plan), err) < 0)
            return -1;
    search_choose_order(plan->head);
    if (stages_check_declared(stages, given, err) < 0)
        return -1;
    stages_place_cases(stages);
    if (search_link_stages(stages, places, err) < 0 || stages_flow(stages, err) < 0 ||
        cases_collect(plan->head, places, err) < 0 || plan_lay_out(plan, err) < 0 ||
        plan_index(plan, err) < 0)
        return -1;
    json_set_long(plan->head, "runs", plan->run_count);
    for (size_t i = 0; i < plan->stage_count; i++) {
        if (search_check(plan->stages[i].settings, json_array_get(places, i), err) < 0 ||
            varied_check_stage(plan, &plan->stages[i], 1, json_array_get(places, i), err) < 0)
            return -1;
        if (!plan->job_count &&
            settings_check(plan->stages[i].settings, json_array_get(places, i), err) < 0)
            return -1;
    }
    passing_note_unused(plan);
    return search_check_plan(plan, err);
}

/* The tasks that `task` needs, in order. They take only the flags about the whole submission. */
static int add_earlier_stages(json_t *stages, json_t *places, const struct config *config,
                              const char *task, const struct layer *flags, struct error *err)
{
    AUTO_STRVEC order = {0};

    if (stages_order(config, task, &order, err) < 0)
        return -1;
    for (size_t i = 0; i + 1 < order.count; i++) {
        const struct layer *earlier = named_layers_find(&config->tasks, order.items[i]);
        AUTO_LAYER shared = {stages_shared_flags(flags->values, earlier->values),
                             json_copy(flags->places)};
        CLEANUP(draft_free) struct draft draft = {0};
        if (draft_begin(&draft, config, earlier, &shared, err) < 0 ||
            draft_check_machine(&draft, config, err) < 0)
            return -1;
        json_set_text(draft.layers, "name", order.items[i]);
        name_by_default(draft.layers, order.items[i]);
        json_object_set_new(json_object_get(draft.layers, "flags"), KEY(args), json_array());
        json_array_append(stages, draft.layers);
        json_array_append(places, draft.places);
    }
    return 0;
}

static int check_request(const struct config *config, const struct arguments *args,
                         struct error *err)
{
    const char *word = strvec_words(&args->words)[0];
    bool listed = option_is_set(args, "commands");

    if (task_of(args) && !named_layers_find(&config->tasks, word))
        return refuse_unknown_task(config, word, err);
    if (args->words.count > 1)
        return error_usage(err, "unexpected '%s'; a task's extra arguments go after --",
                           args->words.items[1]);
    if (listed && args->has_sweep_file)
        return error_usage(err, "%s has its own command, so drop --commands", word);
    if (listed && args->has_rest)
        return error_usage(
            err, "--commands takes the place of a command after --; give one or the other");
    if (!word && !listed && !args->rest.count)
        return error_usage(err, "nothing to run; name a task, or put a command after --");
    return 0;
}

/* Where a script goes decides how it is read, and nothing in it decides where it goes. */
static int read_script(struct layer *script, const struct config *config,
                       const struct arguments *args, struct error *err)
{
    CLEANUP(draft_free) struct draft draft = {0};

    if (draft_begin(&draft, config, NULL, &args->settings, err) < 0)
        return -1;
    AUTO_JSON *settings = layers_merge(draft.layers, NULL);
    return script_to_layer(script, platform_of(settings), args->words.items[0], config->cwd,
                           &args->script_flags, err);
}

int plan_from_arguments(struct plan *plan, const struct config *config,
                        const struct arguments *args, struct error *err)
{
    const char *word = strvec_words(&args->words)[0];
    const char *task = task_of(args);
    const char *list = option_text(args, "commands");
    CLEANUP(draft_free) struct draft draft = {0};
    AUTO_LAYER from_file = {0};

    if (check_request(config, args, err) < 0 ||
        (args->has_script && read_script(&from_file, config, args, err) < 0) ||
        (args->has_sweep_file &&
         wandb_sweep_read(&from_file, word, json_get_text(args->files, word), args->settings.values,
                          &args->rest, err) < 0) ||
        draft_begin(&draft, config,
                    from_file.values ? &from_file : named_layers_find(&config->tasks, task),
                    &args->settings, err) < 0 ||
        draft_check_machine(&draft, config, err) < 0)
        return -1;
    json_set_text(draft.layers, "name", task);
    json_t *flags = json_object_get(draft.layers, "flags");
    if (args->has_sweep_file) {
        AUTO_STRVEC command = {0};
        json_add_to_strvec(spec_run(from_file.values), &command);
        AUTO_FREE char *name = name_of_command(&command);
        name_by_default(draft.layers, name);
    } else if (word) {
        AUTO_FREE char *name = text_printable(task ? task : path_name(word));
        name_by_default(draft.layers, name);
        json_object_set_new(flags, KEY(args), json_words(strvec_words(&args->rest)));
    } else if (!list) {
        AUTO_FREE char *name = name_of_command(&args->rest);
        name_by_default(draft.layers, name);
        json_object_set_new(flags, KEY(run), json_words(strvec_words(&args->rest)));
    }
    AUTO_JSON *stages = json_array();
    AUTO_JSON *places = json_array();
    if ((task && add_earlier_stages(stages, places, config, task, &args->settings, err) < 0) ||
        (list && add_job_list(plan, &draft, config, args, err) < 0))
        return -1;
    if (list && json_array_size(stages))
        return error_usage(err, "--commands cannot be combined with a task that needs others");
    json_array_append(stages, draft.layers);
    json_array_append(places, draft.places);

    plan->head = json_object();
    json_set_text(plan->head, "project", config_root(config));
    json_set_text(plan->head, "subfolder", path_below(config_root(config), config->cwd));
    if (!config->project) {
        if (spec_ref(flags))
            return error_usage(err, "--ref needs a git repository, and %s is not in one",
                               config->cwd);
        for (size_t i = 0; i < json_array_size(stages); i++)
            json_set_bool(json_ensure_object(json_array_get(stages, i), "resolved"), "snapshot",
                          false);
    }
    return plan_finish(plan, stages, places, flags, err);
}

static int override_stage(struct draft *draft, const json_t *given, const struct config *config,
                          struct error *err)
{
    const char *profile = spec_profile(given);
    json_t *flags = json_ensure_object(draft->layers, "flags");

    if (profile && draft_add_profile(draft, config, profile, err) < 0)
        return -1;
    if (profile) {
        json_object_del(flags, KEY(backend));
        script_move_to_profile(draft->layers);
    }
    settings_merge_flags(flags, given);
    json_object_del(draft->layers, "flow");
    return script_fit_layers(draft->layers, draft->places, err);
}

/* A rerun has the runs that were added too, except where it gives their parameters new values. */
static void keep_extensions(struct plan *plan, const struct plan *old, const json_t *given)
{
    AUTO_JSON *all = plan_extensions(old);
    AUTO_JSON *kept = json_array();
    const char *name;
    json_t *items;

    for (size_t i = 0; i < json_array_size(all); i++) {
        AUTO_JSON *values = json_copy(json_array_get(all, i));
        json_object_foreach (spec_params(given), name, items)
            json_object_del(values, name);
        if (json_object_size(values))
            json_array_append(kept, values);
    }
    if (json_array_size(kept))
        json_object_set(json_ensure_object(plan->head, "sweep"), "extensions", kept);
}

/* The submissions that it has learnt from may be forgotten by now. */
static void keep_lessons(struct plan *plan, const struct plan *old, const json_t *given)
{
    for (const char *const *key =
             WORDS(KEY(learn_from), KEY(minimize), KEY(maximize), KEY(mean_over));
         *key; key++)
        if (json_object_get(given, *key))
            return;
    json_object_set(plan->head, "learnt", json_object_get(old->head, "learnt"));
}

/* What was built from the old code, and the flags that chose it. */
static void forget_code(json_t *layers)
{
    json_object_del(json_object_get(layers, "resolved"), KEY(container));
    json_object_del(json_object_get(layers, "flags"), KEY(ref));
    json_object_del(json_object_get(layers, "flags"), KEY(with_edits));
}

static void copy_jobs(struct plan *plan, const struct plan *old, const struct ranges *runs)
{
    AUTO_RANGES jobs = runs && old->job_count ? jobs_of_runs(old, runs) : (struct ranges){0};

    if (!runs)
        strbuf_add(&plan->jobs, old->jobs.data, old->jobs.length);
    RANGES_FOREACH (&jobs, position) {
        AUTO_JSON *job = plan_job_at(old, (size_t)position);
        json_write_line(&plan->jobs, job);
    }
}

static json_t *head_like(const struct plan *old, bool has_new_code)
{
    json_t *head = json_object();

    for (const char *const *key = WORDS("project", "subfolder", has_new_code ? NULL : "code"); *key;
         key++)
        json_object_set(head, *key, json_object_get(old->head, *key));
    return head;
}

int plan_from_earlier(struct plan *plan, const struct plan *old, const struct ranges *runs,
                      const struct config *config, const struct arguments *args, struct error *err)
{
    bool has_new_code = option_is_set(args, "new-code");
    AUTO_JSON *stages = json_deep_copy(json_object_get(old->head, "stages"));
    AUTO_JSON *places = json_array();
    AUTO_JSON *given = json_copy(args->settings.values);
    size_t count = json_array_size(stages);
    struct draft last = {json_array_get(stages, count - 1), .places = args->settings.places};

    if (runs && layers_narrow(last.layers, old, runs, err) < 0)
        return -1;
    copy_jobs(plan, old, runs);
    if (expand_paths(given, last.places, config->cwd, err) < 0)
        return -1;
    if (args->has_rest)
        json_object_set_new(given, KEY(args), json_words(strvec_words(&args->rest)));
    for (size_t i = 0; i < count; i++) {
        struct draft draft = {json_array_get(stages, i), .places = last.places};
        AUTO_JSON *own = i + 1 == count
                             ? json_incref(given)
                             : stages_shared_flags(given, json_object_get(draft.layers, "task"));
        json_array_append(places, last.places);
        if (has_new_code)
            forget_code(draft.layers);
        if (override_stage(&draft, own, config, err) < 0 ||
            draft_check_machine(&draft, config, err) < 0)
            return -1;
    }

    plan->head = head_like(old, has_new_code);
    json_set_long(plan->head, "rerun_of", old->id);
    if (has_new_code)
        json_set_bool(plan->head, "new_code", true);
    if (!runs) {
        keep_extensions(plan, old, given);
        keep_lessons(plan, old, given);
    }
    if (plan_finish(plan, stages, places, given, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->job_count; i++) {
        AUTO_JSON *job = plan_job_at(plan, i);
        if (check_merged(&last, job, last.places, err) < 0)
            return -1;
    }
    return 0;
}

int plan_narrow(struct plan *plan, const struct plan *old, const struct ranges *runs,
                struct error *err)
{
    const char *task = stage_task(plan_stage_of(old, ranges_at(runs, 0)));
    AUTO_JSON *stages = json_deep_copy(json_object_get(plan->head, "stages"));
    json_t *last = json_array_get(stages, json_array_size(stages) - 1);
    json_t *layers = (json_t *)stages_find(stages, task);
    AUTO_JSON *head = plan->head;
    AUTO_JSON *own = NULL;
    const char *name;
    json_t *items;

    plan->head = json_copy(head);
    if (!layers || layers == last)
        return error_usage(err, "run %ld.%ld is of task '%s', which this one does not need",
                           old->id, ranges_at(runs, 0), *task ? task : plan_name(old));
    own = layers_merge(layers, NULL);
    if (layers_narrow(layers, old, runs, err) < 0)
        return -1;
    /* A name has one meaning in a submission, and the last stage's flags decide it. */
    json_t *flags = json_ensure_object(json_ensure_object(last, "flags"), KEY(params));
    json_object_foreach (spec_params(own), name, items)
        json_object_del(flags, name);
    json_object_update(flags, spec_params(json_object_get(layers, "task")));
    for (size_t i = 0; i < json_array_size(stages); i++)
        json_object_del(json_array_get(stages, i), "flow");
    json_object_del(plan->head, "sweep");
    json_object_del(plan->head, "blocks");
    return plan_finish(plan, stages, NULL, NULL, err);
}

int plan_override(struct plan *plan, long index, const struct config *config,
                  const struct arguments *args, struct error *err)
{
    json_t *layers = (json_t *)plan_stage_of(plan, index)->layers;
    AUTO_JSON *flow = json_incref(json_object_get(layers, "flow"));
    AUTO_JSON *given = json_copy(args->settings.values);
    struct draft draft = {layers, .places = args->settings.places};

    if (expand_paths(given, draft.places, config->cwd, err) < 0 ||
        override_stage(&draft, given, config, err) < 0)
        return -1;
    json_object_set(layers, "flow", flow);
    return check_merged(&draft, NULL, draft.places, err) < 0 ? -1 : plan_index(plan, err);
}

json_t *settings_today(const struct plan *old, const struct config *config, struct error *err)
{
    const json_t *layers = plan_stage_of(old, old->run_count)->layers;
    const char *name = json_get_text(layers, "name");
    const struct layer *task = named_layers_find(&config->tasks, name);
    const json_t *resolved = json_object_get(layers, "resolved");
    const json_t *earlier = spec_script(json_object_get(layers, "task"));
    const char *path = json_get_text(earlier, "path");
    AUTO_FREE char *cwd = plan_submit_folder(old);
    AUTO_LAYER flags = layer_new();
    AUTO_LAYER script = {0};
    CLEANUP(draft_free) struct draft draft = {0};

    if (path && script_to_layer(&script, script_platform(earlier), path, cwd,
                                &(struct directives){0}, err) < 0)
        return NULL;
    if (path)
        json_object_set(script.values, KEY(run), spec_run(json_object_get(layers, "task")));
    /* A sweep file is not read again. */
    if (spec_wandb(json_object_get(layers, "task")))
        script.values = json_copy(json_object_get(layers, "task"));
    if (name && !task)
        return error_usage(err, "task '%s' is no longer in " CONFIG_NAME, name), NULL;
    if (!path || SPEC_HAS(json_object_get(layers, "flags"), profile))
        json_set_text(flags.values, KEY(profile), spec_profile(resolved));
    if (draft_begin(&draft, config, script.values ? &script : task, &flags, err) < 0)
        return NULL;
    if (params_read_for_hydra(draft.layers, json_object_get(old->head, "stages"), draft.places,
                              plan_project(old), err) < 0)
        return NULL;
    name_by_default(draft.layers, name ? name : plan_name(old));
    json_object_set(draft.layers, "flags", json_object_get(layers, "flags"));
    json_object_set(draft.layers, "resolved", (json_t *)resolved);
    json_object_set(draft.layers, "flow", json_object_get(layers, "flow"));
    return layers_merge(draft.layers, NULL);
}
