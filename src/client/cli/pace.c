#include "client/cli/pace.h"

#include "jobs/settle.h"
#include "os/clock.h"
#include "store/results.h"

enum {
    QUICKEST_QUERY = 2,
    FIRST_QUERY = 10,
    SLOWEST_QUERY = 60,
    SAVE_SECONDS = 300
};

struct pace pace_begin(struct scheduler_cache *answers)
{
    double now = clock_steady();

    return (struct pace){answers, .began = now, .query_at = now + 1, .saved_at = now};
}

void pace_hurry(struct pace *pace)
{
    pace->began = pace->query_at = clock_steady();
    pace->has_asked = true;
}

/* While the records show that the jobs have started, a short one needs no query at all. */
static bool can_wait(const struct pace *pace, struct submission *const *subs, size_t count,
                     double now)
{
    if (pace->has_asked || now > pace->began + FIRST_QUERY)
        return false;
    for (size_t i = 0; i < count; i++)
        for (const struct run *run = subs[i]->runs; run < subs[i]->runs + subs[i]->plan.run_count;
             run++)
            if (run->state != STATE_RUNNING || !run->job_id)
                return false;
    return true;
}

int pace_refresh(struct pace *pace, struct submission *const *subs, size_t count, struct error *err)
{
    double now = clock_steady();

    for (size_t i = 0; i < count; i++)
        if (submission_refresh(subs[i], err) < 0)
            return -1;
    if (now >= pace->query_at && !can_wait(pace, subs, count, now)) {
        pace->has_asked = true;
        bool asks_scheduler = pace->answers->jobs;
        scheduler_cache_forget_jobs(pace->answers);
        for (size_t i = 0; i < count; i++) {
            submission_observe(subs[i], pace->answers);
            submission_give_notices(subs[i]);
        }
        asks_scheduler = asks_scheduler || pace->answers->jobs;
        pace->query_at =
            clock_steady() +
            (asks_scheduler ? MIN(QUICKEST_QUERY + (now - pace->began) / 4, SLOWEST_QUERY) : 0.5);
    }
    if (now > pace->saved_at + SAVE_SECONDS) {
        for (size_t i = 0; i < count; i++)
            results_save(subs[i]);
        pace->saved_at = now;
    }
    return 0;
}
