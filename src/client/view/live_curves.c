#include "client/view/live_curves.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "os/clock.h"

enum {
    FEWEST_BUCKETS = 16,
    MOST_BUCKETS = 2048,
    KEPT_SECONDS = 60
};

struct live_curve {
    json_t *key;
    struct curves *curves;
    double kept_until;
};

static struct curve_request request_of(const json_t *question, bool is_live)
{
    const json_t *zoom = json_object_get(question, "zoom");
    long buckets = MIN(MAX(json_get_long(question, "buckets"), FEWEST_BUCKETS), MOST_BUCKETS);
    int along = words_find(WORDS("step", "epoch", "time"), json_get_text_or(question, "axis", ""));

    return (struct curve_request){(size_t)buckets / 2 * 2,
                                  {.is_last = !is_live, .is_live = is_live},
                                  .along = (enum curve_axis)MAX(along, 0),
                                  .zoom = {json_string_value(json_array_get(zoom, 0)),
                                           json_number_value(json_array_get(zoom, 1)),
                                           json_number_value(json_array_get(zoom, 2))}};
}

struct curves *live_curves_read(struct live_curves *self, const struct submission *sub,
                                const struct run *run, const json_t *question)
{
    struct metric_run origin = run_metric_origin(sub, run);
    bool is_live = state_is_live(run->state);
    AUTO_JSON *key =
        json_pack("{sIsb}", "attempts", (json_int_t)run->attempts.count, "live", is_live);
    struct live_curve *item = NULL;

    for (const char *const *name = WORDS("id", "buckets", "axis", "zoom"); *name; name++)
        json_object_set(key, *name, json_object_get(question, *name));
    for (size_t i = 0; !item && i < self->count; i++)
        item = json_equal(self->items[i].key, key) ? &self->items[i] : NULL;
    if (!item) {
        struct curve_request request = request_of(key, is_live);
        item = APPEND(self->items, self->count);
        *item = (struct live_curve){json_incref(key), .curves = curves_open(&request)};
    }
    item->kept_until = is_live ? clock_steady() + KEPT_SECONDS : 0;
    curves_read_on(item->curves, &origin);
    return item->curves;
}

static void drop_due(struct live_curves *self, double time)
{
    for (size_t i = self->count; i-- > 0;) {
        if (self->items[i].kept_until >= time)
            continue;
        curves_close(self->items[i].curves);
        json_decref(self->items[i].key);
        self->items[i] = self->items[--self->count];
    }
}

void live_curves_tidy(struct live_curves *self)
{
    drop_due(self, clock_steady());
}

void live_curves_free(struct live_curves *self)
{
    drop_due(self, INFINITY);
    free(self->items);
}
