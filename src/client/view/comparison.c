#include "client/view/comparison.h"

#include <string.h>

#include "base/text.h"
#include "client/submit/identity.h"
#include "config/value.h"
#include "core/sweep.h"

json_t *settings_flatten(const json_t *settings)
{
    json_t *flat = json_object();
    const char *key;
    const char *name;
    json_t *value;
    json_t *member;

    json_object_foreach ((json_t *)settings, key, value) {
        json_object_foreach (value, name, member) {
            /* The rest of a script follows from its text. */
            if (text_equal(key, KEY(script)) && !text_equal(name, "text"))
                continue;
            AUTO_FREE char *full = xformat("%s.%s", key, name);
            AUTO_FREE char *text = text_equal(key, KEY(params)) && json_is_array(member)
                                       ? sweep_format(member)
                                       : value_format(member);
            json_set_text(flat, full, text);
        }
        AUTO_FREE char *text = json_is_object(value) ? NULL : value_format(value);
        json_set_text(flat, key, text);
    }
    return flat;
}

bool difference_matters(const char *name)
{
    AUTO_FREE char *setting = xstrndup(name, strcspn(name, "."));

    return can_change_result(setting);
}

/* A table shows some of these anyway. The address in `notify` is often a secret. */
static json_t *comparable(const json_t *settings)
{
    AUTO_JSON *rest = json_copy((json_t *)settings);
    AUTO_STRVEC words = {0};

    for (const char *const *key =
             WORDS("params", "zip", "cases", "without", "inherited", "job_name", "task", "help",
                   "needs", "gather", "ref", "tag", "note", "notify");
         *key; key++)
        json_object_del(rest, *key);
    for (const char *const *key = WORDS(KEY(run), KEY(args)); *key; key++, strvec_free(&words)) {
        json_add_to_strvec(json_object_get(rest, *key), &words);
        AUTO_FREE char *line = words.count ? shell_join(strvec_words(&words)) : NULL;
        json_set_text(rest, *key, line);
    }
    return settings_flatten(rest);
}

/* Snapshots of the same code, as --skip-done sees it, go by the name of the first. */
static const char *code_label(struct comparison *comparison, const struct submission *sub)
{
    const json_t *code = json_object_get(sub->plan.head, "code");
    const char *commit = json_get_text(code, "commit");
    const char *snapshot = plan_snapshot(&sub->plan);
    json_t *labels = comparison->labels;

    if (!snapshot)
        return "not frozen";
    const char *identity = plan_code_identity(&sub->plan) ?: snapshot;
    if (!json_object_get(labels, identity)) {
        AUTO_FREE char *label = xformat("%.8s", commit ?: snapshot);
        if (commit && (json_get_bool(code, "edited") || json_object_get(labels, label)))
            string_replace(&label, xformat("%s+%.6s", label, snapshot));
        json_set_text(labels, identity, label);
        json_set_bool(labels, label, true);
    }
    return json_get_text(labels, identity);
}

/* `all` has the set of values for each name. */
static void collect(json_t *all, const json_t *settings)
{
    AUTO_JSON *flat = comparable(settings);
    const char *name;
    json_t *value;

    json_object_foreach (flat, name, value)
        json_set_bool(json_ensure_object(all, name), json_string_value(value), true);
}

void comparison_add(struct comparison *comparison, const struct submission *sub)
{
    AUTO_JSON *all = json_object();
    const char *name;
    json_t *values;

    comparison->labels = comparison->labels ?: json_object();
    json_set_bool(json_ensure_object(all, "code"), code_label(comparison, sub), true);
    for (size_t i = 0; i < sub->plan.stage_count; i++)
        collect(all, sub->plan.stages[i].settings);
    for (size_t i = 0; i < sub->journal.count; i++)
        if (sub->journal.entries[i].overrides)
            collect(all, sub->journal.entries[i].overrides);
    if (!comparison->count++) {
        comparison->seen = TAKE(all);
        return;
    }
    json_object_foreach (all, name, values)
        if (!json_object_get(comparison->seen, name))
            json_object_set_new_nocheck(comparison->seen, name, json_null());
    json_object_foreach (comparison->seen, name, values)
        if (!json_equal(values, json_object_get(all, name)))
            json_object_set_new_nocheck(comparison->seen, name, json_null());
}

void comparison_free(struct comparison *comparison)
{
    json_decref(comparison->seen);
    json_decref(comparison->labels);
    json_decref(comparison->settings);
    json_decref(comparison->values);
    *comparison = (struct comparison){0};
}

json_t *comparison_of_run(struct comparison *comparison, const struct submission *sub, long index)
{
    if (comparison->count < 2)
        return NULL;
    AUTO_JSON *settings = submission_run_settings(sub, index);
    const char *name;
    json_t *seen;

    if (comparison->plan == &sub->plan && json_equal(settings, comparison->settings))
        return json_incref(comparison->values);
    AUTO_JSON *flat = comparable(settings);
    json_set_text(flat, "code", code_label(comparison, sub));
    json_decref(comparison->settings);
    json_decref(comparison->values);
    comparison->plan = &sub->plan;
    comparison->settings = TAKE(settings);
    comparison->values = json_object();
    json_object_foreach (comparison->seen, name, seen)
        if (json_is_null(seen))
            json_object_set_nocheck(comparison->values, name,
                                    json_object_get(flat, name) ?: json_null());
    return json_incref(comparison->values);
}
