#include "client/submit/identity.h"

#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "config/config.h"
#include "config/table.h"
#include "core/pipeline.h"
#include "core/settings.h"
#include "core/sweep.h"
#include "os/path.h"

bool is_stints_own(const char *path)
{
    return text_equal(path, CONFIG_NAME) || fnmatch("report-[0-9]*.html", path_name(path), 0) == 0;
}

/* Links to data and empty folders are no code either. */
static uint64_t item_key(const struct item *item)
{
    if (!item || is_stints_own(item->path) ||
        !(item_has_content(item) || item->kind == ITEM_SYMLINK))
        return 0;
    return hash_number(item->target ?: item->hash.hex, hash_number(item->path, item->kind));
}

void code_differences(const struct manifest *one, const struct manifest *other,
                      struct strvec *paths)
{
    for (const struct item *item = one->items; item && item < one->items + one->count; item++)
        if (item_key(item) != item_key(manifest_find(other, item->path)))
            strvec_add(paths, item->path);
    for (const struct item *item = other->items; item && item < other->items + other->count; item++)
        if (item_key(item) && !manifest_find(one, item->path))
            strvec_add(paths, item->path);
}

void plan_note_code(struct plan *plan, const struct manifest *code)
{
    uint64_t key = 0;

    for (size_t i = 0; i < code->count; i++)
        key += item_key(&code->items[i]);
    AUTO_FREE char *text = xformat("%016llx", (unsigned long long)key);
    json_set_text(plan->head, "code_identity", plan_snapshot(plan) ? text : NULL);
}

const char *plan_code_identity(const struct plan *plan)
{
    return json_get_text(plan->head, "code_identity");
}

/* Keys that are not in the table, such as `args`, are what stint has worked out, and they count. */
bool can_change_result(const char *name)
{
    const struct setting *setting = setting_find(name);

    return !setting || !(setting->traits & NEUTRAL);
}

/* A word such as --lr=0.01 has a value in it. */
static uint64_t text_key(const char *text)
{
    const char *equals = strrchr(text, '=');
    AUTO_FREE char *name = xstrndup(text, equals ? (size_t)(equals + 1 - text) : 0);
    AUTO_FREE char *meaning = value_meaning(equals ? equals + 1 : text);

    return hash_number(meaning, hash_number(name, 0));
}

/* 0 for what is as good as unset. The order of a map's names does not count. */
static uint64_t value_key(const json_t *value)
{
    uint64_t key = json_is_true(value) + 2 * (uint64_t)json_integer_value(value);
    const char *name;
    json_t *member;

    for (size_t i = 0; i < json_array_size(value); i++)
        key = hash_number("", key) + value_key(json_array_get(value, i));
    json_object_foreach ((json_t *)value, name, member) {
        uint64_t own = value_key(member);
        key += own ? hash_number(name, own) : 0;
    }
    return json_is_string(value) ? text_key(json_string_value(value)) : key;
}

/* How many processes and GPUs a program has can change what it computes, but not which they are. */
json_t *work_of(const json_t *settings)
{
    struct shape shape = settings_shape(settings);
    json_t *work = json_object();
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)settings, name, value)
        if (can_change_result(name))
            json_object_set(work, name, value);
    json_object_del(work, KEY(params));
    json_object_del(work, KEY(gpus_per_node));
    json_set_long(work, KEY(nodes), shape.nodes);
    json_set_long(work, KEY(nproc_per_node), shape.ranks_per_node);
    json_set_long(work, KEY(gpus), MAX(shape.gpus_per_node, 0));
    return work;
}

void work_differences(const json_t *one, const json_t *other, struct strvec *names)
{
    AUTO_JSON *ours = work_of(one);
    AUTO_JSON *theirs = work_of(other);
    AUTO_JSON *both = json_copy(ours);
    const char *name;
    json_t *value;

    json_object_update(both, theirs);
    json_object_foreach (both, name, value)
        if (value_key(json_object_get(ours, name)) != value_key(json_object_get(theirs, name)))
            strvec_add(names, name);
}

const char *run_lacks_identity(const struct plan *plan, long index)
{
    const json_t *settings = plan_stage_of(plan, index)->settings;
    const json_t *reused = plan_reused(plan, index);

    if (!plan_snapshot(plan) || !spec_snapshot(settings))
        return "it is not frozen, so there is no telling whether its code is the same";
    if (SPEC_HAS(settings, samples) || SPEC_HAS(settings, best))
        return "it is of a search, which gives it its parameters only when it starts";
    return reused && !json_get_bool(reused, "same") ? "it is reused with --from" : NULL;
}

/* 0 if one of them has no identity. */
static uint64_t with_inputs(const struct plan *plan, long index, uint64_t own, const uint64_t *keys)
{
    AUTO_RANGES needs = pipeline_needs(plan, index);
    const char *continued = json_get_text(plan_continued(plan, index), "id");
    uint64_t attempt = (uint64_t)json_get_long(plan_continued(plan, index), "attempt");

    RANGES_FOREACH (&needs, needed) {
        if (!keys[needed])
            return 0;
        own += hash_number(stage_task(plan_stage_of(plan, needed)), keys[needed]);
    }
    return own + (continued ? hash_number(continued, attempt) : 0);
}

static void identify_block(const struct plan *plan, const struct run_block *block, uint64_t code,
                           uint64_t *keys)
{
    AUTO_FREE uint64_t *points = run_block_keys(block);
    uint64_t work = 0;

    for (long index = block->first; index < block->first + block->count; index++) {
        long point = (index - block->first) % block->points;
        if (!point || plan->stages[block->stage].varies) {
            AUTO_JSON *settings = plan_run_settings(plan, index);
            AUTO_JSON *part = work_of(settings);
            work = hash_number("", code + value_key(part));
        }
        /* A listed job may have parameters of its own. */
        AUTO_JSON *params = plan->job_count ? plan_run_params(plan, index) : NULL;
        bool is_plain = point && keys[index - 1] && !plan_reused(plan, index);
        if (is_plain || !run_lacks_identity(plan, index))
            keys[index] = with_inputs(plan, index,
                                      work + (params ? params_key(params) : points[point]), keys);
    }
}

uint64_t *plan_identities(const struct plan *plan)
{
    uint64_t *keys = xcalloc((size_t)plan->run_count + 1, sizeof *keys);
    const char *code = plan_code_identity(plan);
    uint64_t place = hash_number(plan_subfolder(plan), hash_number(plan_project(plan), 0));

    for (size_t i = 0; code && i < plan->table.block_count; i++)
        identify_block(plan, &plan->table.blocks[i], hash_number(code, place), keys);
    return keys;
}
