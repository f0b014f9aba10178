#include "client/cli/selection.h"

#include <stdlib.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/cli/catalogue.h"
#include "core/search.h"

void selection_free(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        target_free(&selection->targets[i]);
    free(selection->targets);
    comparison_free(&selection->comparison);
}

static void join_targets(struct target *kept, const struct target *more)
{
    struct ranges both = {0};

    for (long index = 1; index <= kept->sub.plan.run_count; index++)
        if (ranges_has(&kept->runs, index) || ranges_has(&more->runs, index))
            ranges_add(&both, index);
    ranges_free(&kept->runs);
    kept->runs = both;
    kept->whole = kept->whole || more->whole;
}

static int add_target(struct selection *selection, struct invocation *call, const char *word,
                      struct error *err)
{
    AUTO_TARGET target = {0};

    if (target_open(&target, call, word, TARGET_OR_LATEST, err) < 0)
        return -1;
    for (size_t i = 0; call->args.words.count && i < selection->count; i++)
        if (selection->targets[i].sub.plan.id == target.sub.plan.id)
            return join_targets(&selection->targets[i], &target), 0;
    *APPEND(selection->targets, selection->count) = target;
    target = (struct target){0};
    return 0;
}

int selection_open(struct selection *selection, struct invocation *call, const struct query *query,
                   struct error *err)
{
    const struct strvec *words = &call->args.words;
    AUTO_DIGESTS found = {0};

    if (words->count || option_is_set(&call->args, "job") ||
        !(query->by_label || option_is_set(&call->args, "runs") ||
          option_is_set(&call->args, "all"))) {
        for (size_t i = 0; i < MAX(words->count, 1); i++)
            if (add_target(selection, call, strvec_words(words)[i], err) < 0)
                return -1;
        return 0;
    }
    if (catalogue_search(call, query, &found, err) < 0)
        return -1;
    for (size_t i = 0; i < found.count; i++)
        if (add_target(selection, call, text_after(found.items[i].id, ids_prefix()), err) < 0)
            return -1;
    return 0;
}

static void add_best_values(const struct plan *plan, struct strvec *names)
{
    for (size_t i = 0; i < plan->stage_count; i++) {
        struct search search = search_of(plan->stages[i].settings);
        for (size_t j = 0; j < search.objective_count; j++)
            if (search.objectives[j].pick != PICK_LAST)
                strvec_add_unique(names, search.objectives[j].name);
    }
}

void selection_list(struct selection *selection, const struct query *query, struct row_list *rows)
{
    bool compares = selection->count > 1 && !selection->is_unrelated;

    comparison_free(&selection->comparison);
    for (size_t i = 0; compares && i < selection->count; i++) {
        comparison_add(&selection->comparison, &selection->targets[i].sub);
        add_best_values(&selection->targets[i].sub.plan, &rows->best_values);
    }
    rows->comparison = compares ? &selection->comparison : NULL;
    rows->order = query->sort;
    rows->style = query->style;
    for (size_t i = 0; i < selection->count; i++)
        query_add_runs(query, &selection->targets[i], rows);
}
