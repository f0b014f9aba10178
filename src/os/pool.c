#include "os/pool.h"

#include <pthread.h>
#include <stdatomic.h>
#include <time.h>

#include "base/memory.h"
#include "os/clock.h"
#include "os/process.h"

enum {
    MOST_AT_FIRST = 8,
    TICK_NANOSECONDS = 5000000,
    SLOW_ITEMS_PER_SECOND = 1000,
};

struct worker {
    struct pool *pool;
    pthread_t thread;
};

struct pool {
    size_t count;
    atomic_size_t next;
    pool_task *task;
    void *context;
    struct worker workers[POOL_MOST_WORKERS];
    size_t started;
};

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct pool *pool = worker->pool;

    for (size_t item; (item = pool->next++) < pool->count;)
        pool->task(item, (size_t)(worker - pool->workers), pool->context);
    return NULL;
}

static void grow_to(struct pool *pool, size_t wanted)
{
    while (pool->started < wanted) {
        struct worker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        if (pthread_create(&worker->thread, NULL, work, worker) != 0)
            return;
        pool->started++;
    }
}

static bool ends_within_tick(pthread_t thread)
{
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += TICK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

/* Returns once the first worker has ended, when every item has been taken. */
static void grow_while_waiting(struct pool *pool, size_t cpus, size_t most)
{
    while (pool->started < most) {
        size_t taken = pool->next;
        double began = clock_steady();
        double cpu = clock_cpu();
        if (ends_within_tick(pool->workers[0].thread))
            return;
        double elapsed = clock_steady() - began;
        bool slow =
            (double)(pool->next - taken) < elapsed * SLOW_ITEMS_PER_SECOND * (double)pool->started;
        bool idle = clock_cpu() - cpu < elapsed * (double)MIN(pool->started, cpus) / 2;
        if (slow && idle)
            grow_to(pool, MIN(pool->started * 2, most));
    }
    pthread_join(pool->workers[0].thread, NULL);
}

void pool_run(size_t count, size_t most_workers, pool_task *task, void *context)
{
    struct pool pool = {.count = count, .task = task, .context = context};
    size_t most = MIN(MIN(most_workers, POOL_MOST_WORKERS), count);
    size_t cpus = (size_t)cpu_count();

    if (most > 1)
        grow_to(&pool, MIN(most, MIN(MAX(cpus, 2), MOST_AT_FIRST)));
    if (!pool.started) {
        pool.workers[0].pool = &pool;
        work(&pool.workers[0]);
        return;
    }
    grow_while_waiting(&pool, cpus, most);
    for (size_t i = 1; i < pool.started; i++)
        pthread_join(pool.workers[i].thread, NULL);
}
