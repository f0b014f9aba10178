#include "exec/supervise/growth.h"

#include "base/text.h"
#include "base/units.h"
#include "os/clock.h"
#include "store/journal_file.h"

struct limit {
    const char *key; /* NULL if the attempt has not run out of anything. */
    const char *most_key;
    long now;
    long most;
};

static struct limit limit_reached(const struct supervisor *self, const struct findings *found)
{
    const json_t *settings = self->run->settings;
    const struct attempt_end *end = &found->end;
    enum ended_by cause = ended_by_of(end);
    struct limit memory = {.key = KEY(mem), .most_key = KEY(mem_max)};

    /* Only a scheduler limits memory. */
    if (cause == ENDED_OUT_OF_MEMORY && self->scheduler &&
        size_parse(spec_mem(settings) ?: "", &memory.now) &&
        size_parse(spec_mem_max(settings) ?: "", &memory.most))
        return memory;
    bool left_early = end->warned && !found->outside_signal &&
                      (cause == ENDED_TIME_LIMIT || cause == ENDED_EXIT || cause == ENDED_ASKED);
    if (!end->displaced && (left_early || (cause == ENDED_TIME_LIMIT && end->time_limit)))
        return (struct limit){KEY(time), KEY(time_max), spec_time(settings),
                              spec_time_max(settings)};
    return (struct limit){0};
}

bool growth_is_due(const struct supervisor *self, const struct findings *found, bool idle)
{
    struct limit limit = limit_reached(self, found);
    /* One that saves its progress needs another turn, not a longer one. */
    bool gets_on = (self->policy.resumable || found->end.asked) && !idle &&
                   !found->end.starts_over && !found->end.out_of_memory;

    /* Whoever closes a dead supervisor's attempt cannot give the run another job. */
    return found->began_at > 0 && !found->own_successor && !gets_on && limit.now > 0 &&
           limit.now < limit.most;
}

static char *doubled(const struct supervisor *self, struct limit limit)
{
    if (limit.now >= limit.most - limit.now)
        return xstrdup(json_get_text(self->run->settings, limit.most_key));
    bool is_time = text_equal(limit.key, KEY(time));
    static const struct unit {
        long size;
        char letter;
    } times[] = {{3600, 'h'}, {60, 'm'}, {1, 's'}},
      sizes[] = {{1 << 30, 'G'}, {1 << 20, 'M'}, {1 << 10, 'K'}};
    const struct unit *unit = is_time ? times : sizes;

    for (int smaller = 0; smaller < 2 && 2 * limit.now % unit->size; smaller++)
        unit++;
    return xformat("%ld%c", 2 * limit.now / unit->size, unit->letter);
}

static int override(struct supervisor *self, const char *key, const char *value, struct error *err)
{
    const struct assignment *run = self->run;
    AUTO_JSON *overrides = json_pack("{ss}", key, value);
    AUTO_RANGES runs = {0};
    int claimed = 0;

    ranges_add(&runs, run->index);
    struct entry entry = {
        .time = clock_now(), .overrides = overrides, .steers = true, .overridden = runs};
    while (!claimed) {
        if (journal_load(run->store, run->plan->id, self->journal, err) < 0)
            return -1;
        claimed = journal_claim(run->store, run->plan->id, self->journal->count + 1, &entry, err);
    }
    if (claimed < 0)
        return -1;
    journal_refresh(run->store, run->plan->id, self->journal);
    settings_merge(run->settings, overrides);
    self->policy = policy_from_settings(run->settings);
    return 0;
}

void growth_apply(struct supervisor *self, const struct findings *found,
                  struct attempt_facts *event)
{
    struct limit limit = limit_reached(self, found);
    AUTO_FREE char *reason = NULL;
    AUTO_ERROR err = {0};

    if (found->end.gets_more && event->verdict == VERDICT_CONTINUE) {
        AUTO_FREE char *value = doubled(self, limit);
        self->outgrown = override(self, limit.key, value, &err) == 0 ? limit.key : NULL;
        event->verdict = self->outgrown ? VERDICT_CONTINUE : VERDICT_FAILED;
        reason = xformat("%s, and %s %s %s%s%s", event->reason, limit.key,
                         self->outgrown ? "is raised to" : "could not be raised to", value,
                         err.message ? ": " : "", err.message ?: "");
    } else if (limit.most && limit.now >= limit.most && verdict_is_final(event->verdict)) {
        reason = xformat("%s, and %s is %s", event->reason, limit.most_key,
                         json_get_text(self->run->settings, limit.most_key));
    }
    if (reason) {
        json_t *text = json_text(reason);
        json_array_append_new(event->source, text);
        event->reason = json_string_value(text);
    }
}
