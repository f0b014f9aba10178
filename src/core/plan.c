#include "core/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "core/framework.h"
#include "core/script.h"
#include "core/search.h"
#include "core/settings.h"
#include "core/space.h"
#include "core/sweep.h"
#include "core/template.h"
#include "core/varied.h"
#include "os/path.h"

static char *filled_name(const json_t *settings, const json_t *params)
{
    AUTO_FREE char *name = template_fill(spec_job_name(settings) ?: "", params);

    return text_printable(name);
}

json_t *stage_common_params(const struct stage *stage)
{
    json_t *params = json_object();
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(stage->settings), name, items) {
        AUTO_FREE char *only =
            parameter_varies(stage->settings, name, items) ? NULL : sweep_value_at(items, 0);
        json_set_text(params, name, only);
    }
    return params;
}

char *stage_name(const struct stage *stage)
{
    bool names_params = strchr(spec_job_name(stage->settings) ?: "", '{');
    AUTO_JSON *common = names_params ? stage_common_params(stage) : NULL;

    return filled_name(stage->settings, common);
}

static void forget_index(struct plan *plan)
{
    for (size_t i = 0; i < plan->stage_count; i++) {
        json_decref(plan->stages[i].settings);
        free(plan->stages[i].name);
        ranges_free(&plan->stages[i].runs);
    }
    run_table_free(&plan->table);
    free(plan->stages);
    free(plan->job_offsets);
    json_decref(plan->points);
    *plan = (struct plan){.id = plan->id, .head = plan->head, .jobs = plan->jobs};
}

void plan_free(struct plan *plan)
{
    forget_index(plan);
    json_decref(plan->head);
    strbuf_free(&plan->jobs);
    *plan = (struct plan){0};
}

json_t *layers_merge(const json_t *layers, const json_t *job)
{
    json_t *settings = json_object();

    settings_merge(settings, json_object_get(layers, "defaults"));
    settings_merge(settings, json_object_get(layers, "profile"));
    settings_merge(settings, json_object_get(layers, "task"));
    settings_merge(settings, job);
    settings_merge(settings, json_object_get(layers, "flags"));
    settings_merge(settings, json_object_get(layers, "resolved"));
    json_object_update(settings, json_object_get(layers, "flow"));
    /* A layer may unset it, but a run must have one. */
    if (!SPEC_HAS(settings, job_name))
        json_set_text(settings, KEY(job_name), spec_job_name(json_object_get(layers, "defaults")));
    framework_add_defaults(settings);
    return settings;
}

json_t *layers_declared(const json_t *layers)
{
    AUTO_JSON *written = json_copy((json_t *)layers);

    json_object_set_new(
        written, "flags",
        json_pack("{sO*}", KEY(cases), spec_cases(json_object_get(layers, "flags"))));
    json_object_del(written, "flow");
    return layers_merge(written, NULL);
}

static int add_block(struct plan *plan, size_t number, const json_t *grid, struct error *err)
{
    if (number >= plan->stage_count)
        return error_set(err, "its plan is damaged");
    if (!run_table_add(&plan->table, number, grid, (long)MAX(plan->job_count, 1)))
        return error_usage(err,
                           "this sweep has more than %d runs; narrow its ranges, or pair "
                           "parameters with --zip",
                           SWEEP_MAX_RUNS);
    struct stage *stage = &plan->stages[number];
    ranges_add_span(&stage->runs, plan->run_count + 1, plan->table.size);
    stage->current =
        plan->table.size - plan->run_count + (json_get_bool(grid, "afresh") ? 0 : stage->current);
    plan->run_count = plan->table.size;
    return 0;
}

static int add_blocks(struct plan *plan, const json_t *holder, struct error *err)
{
    size_t i;
    json_t *grid;

    json_array_foreach (json_object_get(holder, "blocks"), i, grid)
        if (add_block(plan, (size_t)json_get_long(grid, "stage"), grid, err) < 0)
            return -1;
    return 0;
}

int plan_grow(struct plan *plan, json_t *growth, struct error *err)
{
    long first = json_get_long(growth, "first");

    if (first <= plan->run_count)
        return 0;
    if (first > plan->run_count + 1)
        return error_set(err, "the journal entry that added run %ld is damaged",
                         plan->run_count + 1);
    if (!json_is_array(json_object_get(plan->head, "grown")))
        json_object_set_new(plan->head, "grown", json_array());
    json_array_append(json_object_get(plan->head, "grown"), growth);
    int result = add_blocks(plan, growth, err);
    json_set_long(plan->head, "runs", plan->run_count);
    return result;
}

int plan_index(struct plan *plan, struct error *err)
{
    const json_t *stages = json_object_get(plan->head, "stages");
    const json_t *grown = json_object_get(plan->head, "grown");
    const char *jobs = strbuf_text(&plan->jobs);

    forget_index(plan);
    plan->table.is_scattered = json_get_bool(plan->head, "scattered");
    for (const char *line = jobs, *end; (end = strchr(line, '\n')); line = end + 1)
        *APPEND(plan->job_offsets, plan->job_count) = (size_t)(line - jobs);
    for (size_t i = 0; i < json_array_size(stages); i++) {
        struct stage *stage = APPEND(plan->stages, plan->stage_count);
        stage->layers = json_array_get(stages, i);
        stage->settings = layers_merge(stage->layers, NULL);
        stage->name = stage_name(stage);
        if (!plan->points && search_gives_points(stage->settings))
            plan->points = json_object();
        if (!json_object_get(plan->head, "blocks") && add_block(plan, i, stage->settings, err) < 0)
            return -1;
    }
    if (add_blocks(plan, plan->head, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(grown); i++)
        if (add_blocks(plan, json_array_get(grown, i), err) < 0)
            return -1;
    for (struct stage *stage = plan->stages; stage && stage < plan->stages + plan->stage_count;
         stage++) {
        stage->varies = stage->runs.count && settings_varied(stage->settings);
        AUTO_JSON *params =
            stage->varies ? plan_run_params(plan, ranges_at(&stage->runs, 0)) : NULL;
        if (params)
            settings_fill_varied(stage->settings, params);
    }
    return 0;
}

int plan_parse(struct plan *plan, const char *text, size_t length, struct error *err)
{
    const char *newline = memchr(text, '\n', length);
    size_t head_length = newline ? (size_t)(newline + 1 - text) : length;

    plan->head = json_read(text, head_length);
    if (json_get_long(plan->head, "format") > STORE_FORMAT)
        return error_set(err, "it was written by a newer stint; upgrade to read it");
    strbuf_add(&plan->jobs, text + head_length, length - head_length);
    if (plan_index(plan, NULL) < 0 || plan->run_count == 0 ||
        plan->run_count != json_get_long(plan->head, "runs") ||
        !json_get_text(plan->head, "runs_dir") || !json_get_text(plan->head, "token"))
        return error_set(err, "its plan is damaged");
    return 0;
}

void plan_write(const struct plan *plan, struct strbuf *out)
{
    json_write_line(out, plan->head);
    strbuf_add(out, plan->jobs.data, plan->jobs.length);
}

const struct stage *plan_stage_of(const struct plan *plan, long index)
{
    return &plan->stages[run_table_block(&plan->table, index)->stage];
}

json_t *plan_job_at(const struct plan *plan, size_t position)
{
    if (position >= plan->job_count)
        return NULL;
    const char *line = plan->jobs.data + plan->job_offsets[position];
    return json_read(line, strcspn(line, "\n"));
}

size_t plan_job_of(const struct plan *plan, long index)
{
    return run_table_job(&plan->table, index);
}

json_t *plan_run_settings(const struct plan *plan, long index)
{
    const struct stage *stage = plan_stage_of(plan, index);
    const json_t *grid = run_table_block(&plan->table, index)->grid;
    AUTO_JSON *job = plan_job_at(plan, plan_job_of(plan, index));
    json_t *settings =
        job || stage->varies ? layers_merge(stage->layers, job) : json_copy(stage->settings);
    bool names_params = strchr(spec_job_name(settings) ?: "", '{');
    AUTO_JSON *params = stage->varies || names_params ? plan_run_params(plan, index) : NULL;
    AUTO_FREE char *name = names_params ? filled_name(settings, params) : NULL;

    if (stage->varies)
        settings_fill_varied(settings, params);
    json_set_text(settings, KEY(job_name), name);
    /* A search may have gone on with other ranges. */
    if (spec_samples(grid))
        for (const char *const *key = WORDS(KEY(params), KEY(cases)); *key; key++)
            json_object_set(settings, *key, json_object_get(grid, *key));
    return settings;
}

struct ranges plan_peers(const struct plan *plan, long index)
{
    return run_table_peers(&plan->table, index,
                           spec_mean_over(plan_stage_of(plan, index)->settings));
}

static const json_t *flag_map(const struct stage *stage, const char *key)
{
    return json_object_get(json_object_get(stage->layers, "flags"), key);
}

/* Takes a layer's single-valued parameters, except those that the command line set. */
static void override_params(const struct stage *stage, const json_t *layer, json_t *params)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(layer), name, items) {
        AUTO_FREE char *value = sweep_value_at(items, 0);
        if (!json_object_get(flag_map(stage, KEY(params)), name))
            json_set_text(params, name, value);
    }
}

json_t *plan_run_params(const struct plan *plan, long index)
{
    const struct stage *stage = plan_stage_of(plan, index);
    json_t *params = run_table_params(&plan->table, index);
    AUTO_JSON *job = plan_job_at(plan, plan_job_of(plan, index));

    if (job)
        override_params(stage, job, params);
    json_object_update(params, json_object_get(plan_point(plan, index), "params"));
    return params;
}

json_t *plan_example_params(const struct plan *plan, long index)
{
    const json_t *settings = run_table_block(&plan->table, index)->grid;
    json_t *params = plan_run_params(plan, index);
    AUTO_SPACE space = {0};

    if (search_of(settings).samples && plan_lacks_point(plan, index) &&
        space_of(&space, settings, NULL) == 0)
        json_object_update_new(params, space_example(&space, index));
    return params;
}

json_t *plan_point(const struct plan *plan, long index)
{
    AUTO_FREE char *key = plan->points ? xformat("%ld", index) : NULL;

    return key ? json_object_get(plan->points, key) : NULL;
}

bool plan_lacks_point(const struct plan *plan, long index)
{
    return plan->points && search_gives_points(plan_stage_of(plan, index)->settings) &&
           !plan_point(plan, index);
}

void plan_set_point(const struct plan *plan, long index, json_t *point)
{
    AUTO_FREE char *key = xformat("%ld", index);

    json_object_set(plan->points, key, point);
}

void plan_learn_point(const struct plan *plan, long index, const struct attempts *attempts)
{
    for (size_t i = attempts->count; i-- > 0 && plan_lacks_point(plan, index);) {
        AUTO_FACTS facts = attempt_some_facts(&attempts->items[i], WORDS(FACT_KEY(point)));
        plan_set_point(plan, index, facts.point);
    }
}

long plan_run_element(const struct plan *plan, long index)
{
    const json_t *script = spec_script(plan_stage_of(plan, index)->settings);
    AUTO_JSON *params = script ? plan_run_params(plan, index) : NULL;
    const char *text =
        script ? json_get_text(params, script_platform(script)->scripts->array_parameter) : NULL;
    long element;

    return text && number_parse(text, &element) ? element : -1;
}

void plan_apply_host(const struct plan *plan, long index, const char *host, json_t *settings,
                     json_t *params)
{
    const struct stage *stage = plan_stage_of(plan, index);
    const char *hosts;
    json_t *layer;

    json_object_foreach (spec_per_host(settings), hosts, layer) {
        if (!hostlist_has(hosts, host))
            continue;
        override_params(stage, layer, params);
        json_t *env = json_object();
        json_object_update(env, spec_env(settings));
        json_object_update(env, spec_env(layer));
        json_object_update(env, (json_t *)flag_map(stage, KEY(env)));
        json_object_set_new(settings, KEY(env), env);
    }
}

static const json_t *earlier_run(const struct plan *plan, const char *kind, long index)
{
    const json_t *runs = json_object_get(plan->head, kind);
    AUTO_FREE char *key = runs ? xformat("%ld", index) : NULL;

    return runs ? json_object_get(runs, key) : NULL;
}

const json_t *plan_reused(const struct plan *plan, long index)
{
    return earlier_run(plan, "reused", index);
}

const json_t *plan_continued(const struct plan *plan, long index)
{
    return earlier_run(plan, "continues", index);
}

const char *plan_name(const struct plan *plan)
{
    return plan->stages[plan->stage_count - 1].name;
}

const char *plan_project(const struct plan *plan)
{
    return json_get_text_or(plan->head, "project", "/");
}

char *plan_submit_folder(const struct plan *plan)
{
    return path_join(plan_project(plan), plan_subfolder(plan));
}

const char *plan_subfolder(const struct plan *plan)
{
    return json_get_text_or(plan->head, "subfolder", "");
}

const char *plan_runs_dir(const struct plan *plan)
{
    return json_get_text(plan->head, "runs_dir");
}

long plan_rerun_of(const struct plan *plan)
{
    return json_get_long(plan->head, "rerun_of");
}

bool plan_has_old_code(const struct plan *plan)
{
    return plan_rerun_of(plan) && !json_get_bool(plan->head, "new_code");
}

const char *plan_snapshot(const struct plan *plan)
{
    return json_get_text(json_object_get(plan->head, "code"), "snapshot");
}

char *plan_describe_code(const struct plan *plan)
{
    const json_t *code = json_object_get(plan->head, "code");
    const char *commit = json_get_text(code, "commit");
    const char *branch = json_get_text(code, "branch");

    if (!plan_snapshot(plan))
        return xstrdup("not frozen");
    if (!commit)
        return xformat("snapshot %.8s", plan_snapshot(plan));
    return xformat("%.10s%s%s%s, snapshot %.8s", commit, branch ? " on " : "", branch ? branch : "",
                   json_get_bool(code, "edited") ? " with edits" : "", plan_snapshot(plan));
}
