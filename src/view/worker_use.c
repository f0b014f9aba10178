#include "view/worker_use.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "store/crew.h"
#include "store/records.h"
#include "view/table.h"

enum {
    WORKERS_SHOWN = 12
};

struct use {
    long workers;
    double busy;
    double slot_seconds;
};

static struct crew read_crew(const struct plan *plan)
{
    AUTO_FREE char *records = records_folder(plan, 0);
    struct crew crew = crew_of(records);

    crew_read(&crew, NULL);
    return crew;
}

static bool is_idle_standby(const struct member *member)
{
    return member->follows && member->started == 0;
}

static struct use use_of(const struct member *members, size_t count)
{
    struct use use = {0};

    for (size_t i = 0; i < count; i++) {
        use.workers += !members[i].job.refusal && !is_idle_standby(&members[i]);
        use.busy += members[i].load.busy;
        use.slot_seconds += members[i].slot_seconds;
    }
    return use;
}

static double fullness(struct use use)
{
    return round(100 * MIN(use.busy / use.slot_seconds, 1)) / 100;
}

void worker_use_describe(json_t *object, long id, const json_t *head)
{
    AUTO_CREW crew =
        head ? read_crew(&(struct plan){.id = id, .head = (json_t *)head}) : (struct crew){0};
    struct use use = use_of(crew.members, crew.count);

    json_object_set_new(object, "workers", use.workers ? json_integer(use.workers) : json_null());
    json_object_set_new(object, "workers_full",
                        use.slot_seconds > 0 ? json_real(fullness(use)) : json_null());
}

static char *summary_of(const struct crew *crew)
{
    struct use use = use_of(crew->members, crew->count);
    struct strbuf text = {0};

    if (use.workers)
        strbuf_format(&text, "%ld worker%s", use.workers, plural(use.workers));
    if (use.slot_seconds > 0)
        strbuf_format(&text, ", %.0f%% full", 100 * fullness(use));
    return text.data;
}

char *worker_use_summary(const struct plan *plan)
{
    AUTO_CREW crew = read_crew(plan);

    return summary_of(&crew);
}

static void print_member(const struct member *member)
{
    struct use use = use_of(member, 1);
    AUTO_FREE char *time = duration_format(use.slot_seconds);
    AUTO_STRBUF text = {0};

    if (member->job.job_id)
        strbuf_format(&text, "job %s: ", member->job.job_id);
    if (member->job.refusal || member->reason)
        strbuf_add_text(&text, member->job.refusal ?: member->reason);
    else if (use.slot_seconds > 0)
        strbuf_format(&text, "%ld run%s in %s of slots, %.0f%% full", member->load.runs,
                      plural(member->load.runs), time, 100 * fullness(use));
    else
        strbuf_add_text(&text, member->started > 0 ? "started" : "not started");
    if (member->ended_by)
        strbuf_format(&text, "; ended by: %s", ended_by_names[member->ended_by]);
    print_line("  %-10s %s", "", text.data);
}

void worker_use_print(const struct plan *plan)
{
    AUTO_CREW crew = read_crew(plan);
    AUTO_FREE char *summary = summary_of(&crew);

    if (!summary)
        return;
    print_line("  %-10s %s%s", "workers", summary,
               crew.count > WORKERS_SHOWN ? "; the latest:" : "");
    for (size_t i = crew.count - MIN(crew.count, WORKERS_SHOWN); i < crew.count; i++)
        if (!is_idle_standby(&crew.members[i]))
            print_member(&crew.members[i]);
}
