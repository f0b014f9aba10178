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

struct pool {
    size_t count;
    atomic_size_t next;
    atomic_size_t next_worker;
    pool_task *task;
    void *context;
    pthread_t threads[POOL_MOST_WORKERS];
    size_t started;
    pthread_mutex_t lock;
    pthread_cond_t ended;
    bool one_has_ended;
};

static void *work(void *argument)
{
    struct pool *pool = argument;
    size_t worker = pool->next_worker++;

    for (size_t item; (item = pool->next++) < pool->count;)
        pool->task(item, worker, pool->context);
    pthread_mutex_lock(&pool->lock);
    pool->one_has_ended = true;
    pthread_cond_signal(&pool->ended);
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static void grow_to(struct pool *pool, size_t wanted)
{
    while (pool->started < wanted &&
           pthread_create(&pool->threads[pool->started], NULL, work, pool) == 0)
        pool->started++;
}

static bool one_ends_within_tick(struct pool *pool)
{
    struct timespec until;

    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += TICK_NANOSECONDS;
    until.tv_sec += until.tv_nsec / 1000000000;
    until.tv_nsec %= 1000000000;
    pthread_mutex_lock(&pool->lock);
    if (!pool->one_has_ended)
        pthread_cond_timedwait(&pool->ended, &pool->lock, &until);
    bool has_ended = pool->one_has_ended;
    pthread_mutex_unlock(&pool->lock);
    return has_ended;
}

/* Returns once it is full, or a worker has ended, when every item has been taken. */
static void grow_while_waiting(struct pool *pool, size_t cpus, size_t most)
{
    while (pool->started < most) {
        size_t taken = pool->next;
        double began = clock_steady();
        double cpu = clock_cpu();
        if (one_ends_within_tick(pool))
            return;
        double elapsed = clock_steady() - began;
        bool slow =
            (double)(pool->next - taken) < elapsed * SLOW_ITEMS_PER_SECOND * (double)pool->started;
        bool idle = clock_cpu() - cpu < elapsed * (double)MIN(pool->started, cpus) / 2;
        if (slow && idle)
            grow_to(pool, MIN(pool->started * 2, most));
    }
}

void pool_run(size_t count, size_t most_workers, pool_task *task, void *context)
{
    struct pool pool = {.count = count,
                        .task = task,
                        .context = context,
                        .lock = PTHREAD_MUTEX_INITIALIZER,
                        .ended = PTHREAD_COND_INITIALIZER};
    size_t most = MIN(MIN(most_workers, POOL_MOST_WORKERS), count);
    size_t cpus = (size_t)cpu_count();

    if (most > 1)
        grow_to(&pool, MIN(most, MIN(MAX(cpus, 2), MOST_AT_FIRST)));
    if (pool.started)
        grow_while_waiting(&pool, cpus, most);
    else
        work(&pool);
    for (size_t i = 0; i < pool.started; i++)
        pthread_join(pool.threads[i], NULL);
}

struct trial {
    pool_attempt *attempt;
    void *context;
    atomic_bool has_failed;
    struct error *err;
};

static void try_item(size_t item, size_t worker, void *context)
{
    struct trial *trial = context;
    AUTO_ERROR err = {0};

    (void)worker;
    if (!trial->has_failed && trial->attempt(item, trial->context, &err) < 0 &&
        !atomic_exchange(&trial->has_failed, true))
        error_set(trial->err, "%s", err.message);
}

int pool_try(size_t count, size_t most_workers, pool_attempt *attempt, void *context,
             struct error *err)
{
    struct trial trial = {attempt, context, .err = err};

    pool_run(count, most_workers, try_item, &trial);
    return trial.has_failed ? -1 : 0;
}
