#include "client/view/best_runs.h"

#include <math.h>

#include "client/view/ranking.h"
#include "client/view/rows.h"
#include "core/search.h"
#include "plugins/metrics/number.h"

bool run_is_ranked(const struct plan *plan, long index)
{
    return search_of(plan_stage_of(plan, index)->settings).metric;
}

static bool has_number(const struct row *row, long column)
{
    const char *text = row_cell(row, (size_t)column).text;
    char *end;

    return text && isfinite(number_read(text, &end)) && end > text;
}

struct ranges choose_best_runs(const struct submission *sub, const struct ranges *runs,
                               const char *order, long most)
{
    AUTO_FREE bool *is_best = xcalloc((size_t)sub->plan.run_count + 1, sizeof *is_best);
    AUTO_ROW_LIST list = {.order = order};
    AUTO_ROW row = {.list = &list};
    struct ranges best = {0};

    RANGES_FOREACH (runs, index)
        if (order || run_is_ranked(&sub->plan, index))
            row_list_add_run(&list, sub, &sub->runs[index - 1]);
    if (!order)
        ranking_apply(&list);
    else if (row_list_sort(&list, NULL) < 0)
        return best;
    long column = order ? row_list_order_column(&list) : ranking_column(&list);
    for (size_t i = 0; column >= 0 && i < list.count && (most > 0 || list.sources[i].is_on_front);
         i++) {
        long index = list.sources[i].index;
        row_read(&row, i);
        is_best[index] = sub->runs[index - 1].state == STATE_COMPLETED && has_number(&row, column);
        most -= is_best[index];
    }
    RANGES_FOREACH (runs, index)
        if (is_best[index])
            ranges_add(&best, index);
    return best;
}
