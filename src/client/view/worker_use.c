#include "client/view/worker_use.h"

#include <math.h>

#include "base/text.h"
#include "base/units.h"
#include "client/view/table.h"
#include "store/records.h"
#include "store/worker_jobs.h"

enum {
    WORKERS_SHOWN = 12
};

struct use {
    long workers;
    double busy;
    double slot_seconds;
};

static struct worker_jobs read_workers(const struct plan *plan)
{
    AUTO_FREE char *records = records_folder(plan, 0);
    struct worker_jobs workers = worker_jobs_of(records);

    worker_jobs_read(&workers, NULL);
    return workers;
}

static bool is_idle_standby(const struct worker_job *worker)
{
    return worker->follows && worker->started == 0;
}

static struct use use_of(const struct worker_job *items, size_t count)
{
    struct use use = {0};

    for (size_t i = 0; i < count; i++) {
        use.workers += !items[i].job.refusal && !is_idle_standby(&items[i]);
        use.busy += items[i].load.busy;
        use.slot_seconds += items[i].slot_seconds;
    }
    return use;
}

static double fullness(struct use use)
{
    return round(100 * MIN(use.busy / use.slot_seconds, 1)) / 100;
}

void worker_use_describe(json_t *object, long id, const json_t *head)
{
    AUTO_WORKER_JOBS workers = head ? read_workers(&(struct plan){.id = id, .head = (json_t *)head})
                                    : (struct worker_jobs){0};
    struct use use = use_of(workers.items, workers.count);

    json_object_set_new(object, "workers", use.workers ? json_integer(use.workers) : json_null());
    json_object_set_new(object, "workers_full",
                        use.slot_seconds > 0 ? json_real(fullness(use)) : json_null());
}

static char *summary_of(const struct worker_jobs *workers)
{
    struct use use = use_of(workers->items, workers->count);
    struct strbuf text = {0};

    if (use.workers)
        strbuf_format(&text, "%ld worker%s", use.workers, plural(use.workers));
    if (use.slot_seconds > 0)
        strbuf_format(&text, ", %.0f%% full", 100 * fullness(use));
    return text.data;
}

char *worker_use_summary(const struct plan *plan)
{
    AUTO_WORKER_JOBS workers = read_workers(plan);

    return summary_of(&workers);
}

static void print_worker(const struct worker_job *worker)
{
    struct use use = use_of(worker, 1);
    AUTO_FREE char *time = duration_format(use.slot_seconds);
    AUTO_STRBUF text = {0};

    if (worker->job.job_id)
        strbuf_format(&text, "job %s: ", worker->job.job_id);
    if (worker->job.refusal || worker->reason)
        strbuf_add_text(&text, worker->job.refusal ?: worker->reason);
    else if (use.slot_seconds > 0)
        strbuf_format(&text, "%ld run%s in %s of slots, %.0f%% full", worker->load.runs,
                      plural(worker->load.runs), time, 100 * fullness(use));
    else
        strbuf_add_text(&text, worker->started > 0 ? "started" : "not started");
    if (worker->ended_by)
        strbuf_format(&text, "; ended by: %s", ended_by_names[worker->ended_by]);
    print_line("  %-10s %s", "", text.data);
}

void worker_use_print(const struct plan *plan)
{
    AUTO_WORKER_JOBS workers = read_workers(plan);
    AUTO_FREE char *summary = summary_of(&workers);

    if (!summary)
        return;
    print_line("  %-10s %s%s", "workers", summary,
               workers.count > WORKERS_SHOWN ? "; the latest:" : "");
    for (size_t i = workers.count - MIN(workers.count, WORKERS_SHOWN); i < workers.count; i++)
        if (!is_idle_standby(&workers.items[i]))
            print_worker(&workers.items[i]);
}
