#include "client/cli/watched.h"

#include <math.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/view/best_runs.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"

enum {
    TICK_SECONDS = 2, /* On some disks, two changes this close leave the same time. */
    KEPT_SECONDS = 90
};

/* The questions of one page come together, and share a reading. */
#define FRESH_SECONDS 0.4

long submission_last_change(const struct store *store, long id)
{
    AUTO_FREE char *folder = store_submission_path(store, id, "");
    struct stat info;

    return file_status(folder, &info) < 0 ||
                   (double)info.st_ctim.tv_sec > clock_now() - TICK_SECONDS
               ? 0
               : info.st_ctim.tv_sec * 1000000 + info.st_ctim.tv_nsec / 1000;
}

static void take_stock(struct watched_submission *item)
{
    item->read_at = clock_steady();
    item->may_go_on = false;
    for (long i = 0; !item->may_go_on && i < item->sub.plan.run_count; i++)
        item->may_go_on = run_may_go_on(&item->sub.runs[i]);
}

static int read_on(struct watched_submission *item, struct error *err)
{
    struct submission *sub = &item->sub;
    long changed = submission_last_change(sub->store, sub->plan.id);
    bool is_as_it_was = changed && changed == item->changed;

    if (is_as_it_was && (!item->may_go_on || clock_steady() < item->read_at + FRESH_SECONDS))
        return 0;
    if (!is_as_it_was) {
        labels_free(&sub->labels);
        sub->labels = (struct labels){0};
        labels_load(&sub->labels, sub->store, sub->plan.id, sub->plan.head);
    }
    if (submission_refresh(sub, err) < 0)
        return -1;
    item->changed = changed;
    take_stock(item);
    return 0;
}

static struct watched_submission *open_item(struct watched *self, long id, struct error *err)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->items[i]->sub.plan.id == id)
            return read_on(self->items[i], err) < 0 ? NULL : self->items[i];

    AUTO_FREE struct watched_submission *item = xcalloc(1, sizeof *item);
    item->changed = submission_last_change(&self->call->store, id);
    if (submission_load(&item->sub, &self->call->store, id, err) < 0)
        return submission_free(&item->sub), NULL;
    take_stock(item);
    return *APPEND(self->items, self->count) = TAKE(item);
}

struct watched_submission *watched_find(struct watched *self, const char *word, struct ranges *runs,
                                        struct error *err)
{
    long id = id_parse(&self->call->store, text_after(word, ids_prefix()) ?: word, runs, err);
    struct watched_submission *item = id < 0 ? NULL : open_item(self, id, err);

    if (!item)
        return NULL;
    item->used_at = clock_steady();
    if (text_ends_with(word, ID_BEST))
        return error_usage(err, "for %s, start the page with: stint ui %s", word, word), NULL;
    if (!runs->count)
        ranges_add_span(runs, 1, item->sub.plan.run_count);
    return runs_check(&item->sub, runs, word, err) < 0 ? NULL : item;
}

int watched_observe(struct watched *self, bool should_hurry, struct error *err)
{
    AUTO_FREE struct submission **subs = xcalloc(self->count, sizeof *subs);
    size_t count = 0;

    for (size_t i = 0; i < self->count; i++)
        if (self->items[i]->may_go_on)
            subs[count++] = &self->items[i]->sub;
    /* After a time with nothing live, it is like a new `ls --watch`. */
    if (!count) {
        self->pace = (struct pace){0};
        return 0;
    }
    if (!self->pace.answers || should_hurry) {
        self->pace = pace_begin(&self->call->answers);
        pace_hurry(&self->pace);
    }
    if (clock_steady() < self->pace.query_at)
        return 0;
    if (pace_refresh(&self->pace, subs, count, err) < 0)
        return -1;
    for (size_t i = 0; i < self->count; i++) {
        if (!self->items[i]->may_go_on)
            continue;
        take_stock(self->items[i]);
        if (!self->items[i]->may_go_on)
            results_save(&self->items[i]->sub);
    }
    return 0;
}

static void drop_unused_since(struct watched *self, double time)
{
    for (size_t i = self->count; i-- > 0;) {
        if (self->items[i]->used_at >= time)
            continue;
        submission_free(&self->items[i]->sub);
        free(self->items[i]);
        self->items[i] = self->items[--self->count];
    }
}

void watched_tidy(struct watched *self)
{
    drop_unused_since(self, clock_steady() - KEPT_SECONDS);
}

void watched_free(struct watched *self)
{
    drop_unused_since(self, INFINITY);
    free(self->items);
}
