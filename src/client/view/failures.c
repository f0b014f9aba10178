#include "client/view/failures.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/view/table.h"
#include "client/view/words.h"

enum {
    MOST_CAUSES = 10,
    LONGEST_LIST = 40
};

struct cause {
    struct ranges runs;
    long size;
};

struct causes {
    struct cause *items;
    size_t count;
    json_t *positions; /* By key, counted from 1. */
};

static void causes_free(struct causes *causes)
{
    for (size_t i = 0; i < causes->count; i++)
        ranges_free(&causes->items[i].runs);
    free(causes->items);
    json_decref(causes->positions);
}

/* Ranks, sizes, nodes and addresses differ from run to run, so words with digits are left out. */
static void write_key(struct strbuf *key, const struct run *run)
{
    strbuf_set_length(key, 0);
    strbuf_add_text(key, state_names[run->state]);
    strbuf_add_number(key, run->exit_code);
    for (const char *word = run->reason ?: "", *end; *word; word = end + (end == word)) {
        bool has_digit = false;
        for (end = word; isalnum((unsigned char)*end); end++)
            has_digit = has_digit || isdigit((unsigned char)*end);
        strbuf_add(key, word, has_digit ? 0 : (size_t)(end - word));
    }
}

static void add_run(struct causes *causes, const struct run *run, struct strbuf *key)
{
    write_key(key, run);
    size_t position = (size_t)json_get_long(causes->positions, key->data);

    if (!position || position > causes->count) {
        *APPEND(causes->items, causes->count) = (struct cause){0};
        json_set_long(causes->positions, key->data, (long)(position = causes->count));
    }
    ranges_add(&causes->items[position - 1].runs, run->index);
    causes->items[position - 1].size++;
}

static int compare_causes(const void *a, const void *b)
{
    const struct cause *left = a;
    const struct cause *right = b;

    if (left->size != right->size)
        return left->size > right->size ? -1 : 1;
    return left->runs.spans[0].first < right->runs.spans[0].first ? -1 : 1;
}

static void print_cause(const struct submission *sub, const struct cause *cause,
                        const struct tally *all)
{
    const struct run *first = &sub->runs[cause->runs.spans[0].first - 1];
    struct ranges some = {cause->runs.spans, MIN(cause->runs.count, LONGEST_LIST)};
    AUTO_FREE char *list = ranges_format(&some);

    while (strlen(list) > LONGEST_LIST) {
        some.count--;
        string_replace(&list, ranges_format(&some));
    }
    bool is_cut = some.count < cause->runs.count;
    AUTO_FREE char *outcome = run_outcome(first);
    AUTO_FREE char *named = xformat("%s%ld.%s", ids_prefix(), sub->plan.id, list);
    AUTO_FREE char *by_state =
        xformat("%s%ld --state %s", ids_prefix(), sub->plan.id, state_names[first->state]);
    bool is_all_in_state = cause->size == all->counts[first->state];
    AUTO_FREE char *next = run_next_step(sub, first, is_cut && is_all_in_state ? by_state : named);

    print_line("%ld %s", cause->size, outcome);
    print_line("  run%s %s%s", plural(cause->size), named, is_cut ? " and more" : "");
    if (next)
        print_line("  try: %s", next);
}

void failures_print(const struct submission *sub, const struct ranges *runs)
{
    CLEANUP(causes_free) struct causes causes = {.positions = json_object()};
    struct tally all = submission_tally(sub, NULL);
    AUTO_STRBUF key = {0};
    long untold = 0;

    RANGES_FOREACH (runs, index) {
        const struct run *run = &sub->runs[index - 1];
        if (!state_is_live(run->state) && !state_is_success(run->state))
            add_run(&causes, run, &key);
    }
    if (!causes.count)
        return;
    qsort(causes.items, causes.count, sizeof *causes.items, compare_causes);
    for (size_t i = 0; i < MIN(causes.count, MOST_CAUSES); i++) {
        putchar('\n');
        print_cause(sub, &causes.items[i], &all);
    }
    for (size_t i = MOST_CAUSES; i < causes.count; i++)
        untold += causes.items[i].size;
    if (untold) {
        putchar('\n');
        print_line("%ld more with other causes; see: stint ls %s%ld --sort reason", untold,
                   ids_prefix(), sub->plan.id);
    }
}
