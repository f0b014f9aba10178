#include "client/view/ranking.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "client/view/describe.h"
#include "client/view/words.h"
#include "core/search.h"
#include "core/space.h"
#include "core/spec.h"
#include "core/sweep.h"

static enum row_field goal_of(const struct row_list *list)
{
    return list->columns[ROW_MINIMIZE].filled ? ROW_MINIMIZE : ROW_MAXIMIZE;
}

long ranking_column(const struct row_list *list)
{
    const char *metric = list->count ? list->columns[goal_of(list)].first : NULL;

    return metric ? row_list_find(list, ROW_METRICS, metric) : -1;
}

static struct standing standing_of(const struct row *row, size_t position, size_t column)
{
    struct row_cell cell = row_cell(row, column);
    bool is_whole = text_equal(row_cell(row, ROW_STATE).text, state_names[STATE_COMPLETED]);
    double value = cell.is_number ? strtod(cell.text, NULL) : NAN;

    return standing_new((long)position, is_whole ? SHOWING_WHOLE : SHOWING_PARTIAL, 0,
                        goal_of(row->list) == ROW_MINIMIZE ? value : -value);
}

static bool is_one_submission(const struct row_list *list)
{
    const struct row_column *ids = &list->columns[ROW_ID];

    return ids->first && !strchr(ids->first + ids->shared, '.');
}

void ranking_apply(struct row_list *list)
{
    long column = ranking_column(list);

    if (column < 0)
        return;
    AUTO_FREE struct standing *standings = xcalloc(list->count, sizeof *standings);
    AUTO_FREE size_t *places = xcalloc(list->count, sizeof *places);
    AUTO_ROW row = {.list = list};
    size_t count = 0;
    bool has_outsiders = false;

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        if (!text_equal(row_cell(&row, goal_of(list)).text, list->columns[column].name)) {
            has_outsiders = has_outsiders || row_cell(&row, ROW_MINIMIZE).text ||
                            row_cell(&row, ROW_MAXIMIZE).text ||
                            row_cell(&row, (size_t)column).text;
            continue;
        }
        places[count] = i;
        standings[count++] = standing_of(&row, i, (size_t)column);
    }
    /* Within one submission they are other tasks of its pipeline, and no rivals. */
    if (has_outsiders && !is_one_submission(list))
        return;
    standings_sort(standings, count);
    if (count > 1 && standings[0].showing == SHOWING_WHOLE)
        list->best = list->sources[standings[0].index];
    AUTO_FREE struct row_source *ranked = xcalloc(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = list->sources[standings[i].index];
    for (size_t i = 0; !list->order && i < count; i++)
        list->sources[places[i]] = ranked[i];
}

static void add_space(struct strbuf *text, const json_t *settings)
{
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(settings), name, items) {
        AUTO_FREE char *values = sweep_format(items);
        if (space_takes(items))
            strbuf_format(text, " %s=%s", name, values);
    }
}

char *search_in_words(const json_t *settings)
{
    struct search search = search_of(settings);
    AUTO_STRBUF text = {0};

    if (search.metric)
        strbuf_format(&text, "%s %s", search.sign > 0 ? "minimize" : "maximize", search.metric);
    if (search.samples) {
        strbuf_separate(&text, "; ");
        strbuf_add_text(&text, search.is_random ? "draw at random" : "draw by tpe");
        if (SPEC_HAS(settings, sample_seed))
            strbuf_format(&text, " with seed %ld", search.seed);
        strbuf_add_text(&text, " from");
        add_space(&text, settings);
    }
    if (search.first_rung)
        strbuf_format(&text, "; compare from step %ld on", search.first_rung);
    return text.length ? text_printable(text.data) : NULL;
}

char *ranking_best_in_words(const struct submission *sub, const struct ranges *runs)
{
    AUTO_ROW_LIST list = {0};

    RANGES_FOREACH (runs, index)
        if (search_of(plan_stage_of(&sub->plan, index)->settings).metric)
            row_list_add_run(&list, sub, &sub->runs[index - 1]);
    ranking_apply(&list);
    if (!list.best.sub)
        return NULL;
    const char *metric = list.columns[ranking_column(&list)].name;
    AUTO_JSON *run = describe_run(sub, &sub->runs[list.best.index - 1]);
    AUTO_FREE char *value =
        metric_in_words(json_object_get(json_object_get(run, "metrics"), metric));
    AUTO_FREE char *params = params_in_words(json_object_get(run, "params"));
    AUTO_FREE char *words = xformat("run %s has %s %s%s%s", json_get_text(run, "id"), metric, value,
                                    *params ? ", with " : "", params);
    return text_printable(words);
}
