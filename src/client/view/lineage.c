#include "client/view/lineage.h"

#include <math.h>

#include "base/ids.h"
#include "base/text.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/reader.h"
#include "store/results.h"

struct steps {
    int axis; /* The finest that it has. */
    double first;
    double last;
};

static void take_step(const struct metric *metric, size_t position, void *context)
{
    struct steps *steps = context;

    (void)position;
    if (metric->axis == NO_AXIS || metric->axis > steps->axis ||
        metric_axis_of(metric->latest.name.data) != NO_AXIS)
        return;
    if (metric->axis < steps->axis)
        *steps = (struct steps){metric->axis, metric->step, metric->step};
    steps->first = fmin(steps->first, metric->step);
    steps->last = fmax(steps->last, metric->step);
}

/* `sub` is NULL for one that the history has forgotten. */
static json_t *describe_part(const char *id, const struct submission *sub, long index)
{
    struct steps steps = {.axis = AXIS_COUNT};
    AUTO_METRIC_READER reader = {
        {.is_last = true}, .on_value = take_step, .context = &steps, .only_own = true};
    AUTO_FREE char *code = sub ? plan_describe_code(&sub->plan) : NULL;
    AUTO_FREE char *name = xformat("%s%s", ids_prefix(), id);

    if (sub)
        metric_reader_read(&reader,
                           &(struct metric_run){.store = sub->store,
                                                .plan = &sub->plan,
                                                .index = index,
                                                .attempts = &sub->runs[index - 1].attempts});
    bool has_steps = steps.axis < AXIS_COUNT;
    return json_pack("{sssoss?so?so?}", "id", name, "code", json_text(code), "axis",
                     has_steps ? metric_axes[steps.axis] : NULL, "first",
                     has_steps ? metric_number(steps.first) : NULL, "last",
                     has_steps ? metric_number(steps.last) : NULL);
}

json_t *lineage_describe(const struct submission *sub, const struct run *run)
{
    AUTO_JSON *origin = json_incref((json_t *)plan_continued(&sub->plan, run->index));
    AUTO_FREE char *own = xformat("%ld.%ld", sub->plan.id, run->index);
    json_t *parts = json_array();

    if (origin)
        json_array_append_new(parts, describe_part(own, sub, run->index));
    for (long later = sub->plan.id; origin;) {
        AUTO_JSON *reference = TAKE(origin);
        AUTO_SUBMISSION old = {0};
        long id = reference_submission(reference);
        long index = json_get_long(reference, "index");
        bool is_known = id < later && store_has(sub->store, id) &&
                        submission_load(&old, sub->store, id, NULL) == 0 && index >= 1 &&
                        index <= old.plan.run_count;
        json_array_insert_new(
            parts, 0,
            describe_part(json_get_text_or(reference, "id", ""), is_known ? &old : NULL, index));
        origin = is_known ? json_incref((json_t *)plan_continued(&old.plan, index)) : NULL;
        later = id;
    }
    return parts;
}

static bool starts_over(const json_t *earlier, const json_t *part)
{
    return json_get_text(part, "axis") &&
           text_equal(json_get_text(earlier, "axis"), json_get_text(part, "axis")) &&
           json_get_double(part, "first") <= json_get_double(earlier, "first");
}

char *lineage_in_words(const json_t *lineage)
{
    struct strbuf text = {0};
    size_t i;
    json_t *part;

    json_array_foreach (lineage, i, part) {
        strbuf_separate(&text, "\n");
        strbuf_format(&text, "run %s", json_get_text(part, "id"));
        if (json_get_text(part, "axis"))
            strbuf_format(&text, ", %s %.15g to %.15g", json_get_text(part, "axis"),
                          json_get_double(part, "first"), json_get_double(part, "last"));
        strbuf_format(&text, ": %s", json_get_text_or(part, "code", "no longer in the history"));
        if (i && starts_over(json_array_get(lineage, i - 1), part))
            strbuf_add_text(
                &text, "\nits steps start over, so the program may not have loaded the checkpoint");
    }
    return strbuf_take(&text);
}
