/*
 * The real run source of each of many worker nodes, on a virtual clock, over records that are in
 * memory. It prints what they read, for each run. Usage: many_nodes STINT_HOME ID NODES
 *
 * The nodes keep the times of exec/worker/worker.c and node_worker.c. A claim takes no time, so
 * none is lost.
 */
#include <stdio.h>
#include <stdlib.h>

#include "exec/worker/pool.h"
#include "exec/worker/source.h"
#include "store/journal_file.h"
#include "store/pool_ends.h"

#define WRAP(type, name, ...)                                                                      \
    type __wrap_##name(__VA_ARGS__);                                                               \
    type __wrap_##name(__VA_ARGS__)

enum {
    SLOTS = 8,
    SHORTEST_RUN = 30,
    LONGEST_RUN = 90
};

struct node {
    struct run_source *source; /* NULL once it has left. */
    long runs[SLOTS];
    long look_at;
    long share_at;
};

static long now;
static long *ends_at; /* By run; 0 until it is taken. */
static struct pool_ends shared;
static struct {
    long records, look_ups, shared_files, shared_bytes, taken;
} counts;

WRAP(enum pool_status, pool_status_of, const struct order *order, long index)
{
    (void)order;
    counts.records++;
    return !ends_at[index] ? POOL_UNTOUCHED : ends_at[index] > now ? POOL_CARRIED : POOL_COMPLETED;
}

WRAP(bool, pool_was_taken, const struct order *order, long index)
{
    (void)order;
    counts.look_ups++;
    return ends_at[index];
}

static struct pool_ends copy_of(const struct pool_ends *ends)
{
    counts.shared_files++;
    counts.shared_bytes += (long)(ends->completed.count * strlen("123456-123456,"));
    return (struct pool_ends){ends->entries,
                              .completed =
                                  ranges_slice(&ends->completed, 0, ranges_size(&ends->completed))};
}

WRAP(struct pool_ends, pool_ends_read, const struct plan *plan)
{
    (void)plan;
    return copy_of(&shared);
}

WRAP(void, pool_ends_publish, const struct plan *plan, const struct pool_ends *ends)
{
    (void)plan;
    pool_ends_free(&shared);
    shared = copy_of(ends);
}

static bool wants_all(void *context, long index)
{
    return (void)context, index;
}

/* Gives how many of its slots are busy. */
static long fill(struct node *node)
{
    bool is_spent = false;
    long busy = 0;

    for (long *run = node->runs; run < node->runs + SLOTS; run++) {
        if (*run && ends_at[*run] <= now)
            source_ended(node->source, *run, 0), *run = 0;
        if (!*run && !is_spent && (*run = source_peek(node->source))) {
            source_take(node->source, *run);
            ends_at[*run] = now + SHORTEST_RUN + random() % (LONGEST_RUN - SHORTEST_RUN + 1);
            counts.taken++;
        }
        is_spent = is_spent || !*run;
        busy += *run != 0;
    }
    return busy;
}

/* One second of its life. False once it has left. */
static bool tick(struct node *node)
{
    long busy = fill(node);

    if (!busy || now >= node->look_at + (busy == SLOTS ? 10 : 0)) {
        source_look_around(node->source, busy == SLOTS ? LOOK_WHILE_FULL
                                         : busy        ? LOOK_WITH_ROOM
                                                       : LOOK_AT_ALL);
        node->look_at = now + 1;
        busy = fill(node);
    }
    if (!busy || now >= node->share_at) {
        source_share_ends(node->source);
        node->share_at = now + MIN(10 + now / 20, 100);
    }
    if (!busy)
        source_close(TAKE(node->source));
    return busy;
}

int main(int argc, char **argv)
{
    struct store store = {0};
    AUTO_PLAN plan = {0};
    CLEANUP(journal_free) struct journal journal = {0};
    struct order order = {&store, &plan, &journal, .pool = ""};

    if (argc != 4 || store_open(&store, argv[1], NULL) < 0 ||
        store_load_plan(&store, strtol(argv[2], NULL, 10), &plan, NULL) < 0 ||
        journal_load(&store, plan.id, &journal, NULL) < 0)
        return 2;
    long count = strtol(argv[3], NULL, 10);
    AUTO_FREE struct node *nodes = xcalloc((size_t)count, sizeof *nodes);
    ends_at = xcalloc((size_t)plan.run_count + 1, sizeof *ends_at);
    for (long i = 0; i < count; i++) {
        nodes[i] = (struct node){source_open(&order), .share_at = i % 10};
        source_filter(nodes[i].source, wants_all, NULL);
    }
    for (bool any_works = true; any_works; now++) {
        any_works = false;
        for (struct node *node = nodes; node < nodes + count; node++)
            any_works |= node->source && tick(node);
    }
    double runs = (double)plan.run_count;
    printf("%f %f %f %f\n", (double)counts.records / runs, (double)counts.look_ups / runs,
           (double)counts.shared_files / runs, (double)counts.shared_bytes / runs);
    return counts.taken != plan.run_count;
}
