#include "client/view/ranking.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"
#include "client/view/describe.h"
#include "client/view/scores.h"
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
    const char *names = list->count ? list->columns[goal_of(list)].first : NULL;
    AUTO_FREE char *name =
        names ? xformat("%s%.*s", list->columns[ROW_MEAN_OVER].filled ? MEAN_PREFIX : "",
                        (int)strcspn(names, "\n"), names)
              : NULL;

    return name ? row_list_find(list, ROW_METRICS, name) : -1;
}

bool ranking_goes_by(const struct row_list *list, size_t column)
{
    const char *name = list->columns[column].name;
    AUTO_STRVEC names = {0};

    for (enum row_field field = ROW_MINIMIZE; field <= ROW_MAXIMIZE; field++)
        if (list->columns[field].first)
            strvec_split(&names, list->columns[field].first, '\n');
    return strvec_has(&names, text_after(name, MEAN_PREFIX) ?: name);
}

/* What judges the first row that is judged. */
struct judge {
    json_t *settings;
    struct search search;
    char *fields[ROW_FIELD_COUNT];
    long own[MOST_OBJECTIVES]; /* Columns, or -1. */
    long means[MOST_OBJECTIVES];
};

static void judge_free(struct judge *judge)
{
    json_decref(judge->settings);
    for (size_t i = 0; i < ROW_FIELD_COUNT; i++)
        free(judge->fields[i]);
}

static struct judge judge_of(const struct row_list *list)
{
    struct judge judge = {.settings = json_object()};
    AUTO_ROW row = {.list = list};

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        if (row_cell(&row, goal_of(list)).text)
            break;
    }
    for (enum row_field field = ROW_MINIMIZE; field <= ROW_MEAN_OVER; field++) {
        AUTO_STRVEC names = {0};
        if (!row_cell(&row, field).text)
            continue;
        judge.fields[field] = xstrdup(row_cell(&row, field).text);
        strvec_split(&names, judge.fields[field], '\n');
        json_object_set_new(judge.settings, list->columns[field].name,
                            json_words(strvec_words(&names)));
    }
    judge.search = search_of(judge.settings);
    for (size_t i = 0; i < judge.search.objective_count; i++) {
        AUTO_FREE char *mean = xformat(MEAN_PREFIX "%s", judge.search.objectives[i].name);
        judge.own[i] = row_list_find(list, ROW_METRICS, judge.search.objectives[i].name);
        judge.means[i] = row_list_find(list, ROW_METRICS, mean);
    }
    return judge;
}

static bool is_judged_by(const struct judge *judge, const struct row *row)
{
    for (enum row_field field = ROW_MINIMIZE; field <= ROW_MEAN_OVER; field++)
        if (!text_equal(row_cell(row, field).text ?: "", judge->fields[field] ?: ""))
            return false;
    return true;
}

static struct standing standing_in(const struct judge *judge, const struct row *row,
                                   const long *columns, size_t position, enum showing showing)
{
    double values[MOST_OBJECTIVES] = {0};

    for (size_t i = 0; i < judge->search.objective_count; i++) {
        struct row_cell cell = row_cell(row, (size_t)columns[i]);
        values[i] = cell.is_number ? strtod(cell.text, NULL) : NAN;
    }
    return standing_by(&judge->search, (long)position, showing, 0, values);
}

/* Until its point has a mean, a run stands among those that have not completed. */
static struct standing standing_of(const struct judge *judge, const struct row *row,
                                   size_t position)
{
    bool is_whole = !judge->search.takes_means &&
                    text_equal(row_cell(row, ROW_STATE).text, state_names[STATE_COMPLETED]);
    struct standing own =
        standing_in(judge, row, judge->own, position, is_whole ? SHOWING_WHOLE : SHOWING_PARTIAL);

    if (!judge->search.takes_means)
        return own;
    struct standing mean = standing_in(judge, row, judge->means, position, SHOWING_WHOLE);
    const struct submission *sub = row->source->sub;
    AUTO_RANGES peers = sub ? plan_peers(&sub->plan, row->source->index) : (struct ranges){0};
    mean.point = sub ? sub->plan.id << 32 | ranges_at(&peers, 0) : 0;
    mean.own_loss = own.losses[0];
    return mean.showing == SHOWING_WHOLE ? mean : own;
}

static bool is_one_submission(const struct row_list *list)
{
    const struct row_column *ids = &list->columns[ROW_ID];

    return ids->first && !strchr(ids->first + ids->shared, '.');
}

void ranking_apply(struct row_list *list)
{
    if (!list->count || !list->columns[goal_of(list)].filled)
        return;
    CLEANUP(judge_free) struct judge judge = judge_of(list);
    AUTO_FREE struct standing *standings = xcalloc(list->count, sizeof *standings);
    AUTO_FREE size_t *places = xcalloc(list->count, sizeof *places);
    AUTO_ROW row = {.list = list};
    size_t count = 0;
    bool has_outsiders = false;

    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        if (!is_judged_by(&judge, &row)) {
            has_outsiders =
                has_outsiders || row_cell(&row, ROW_MINIMIZE).text ||
                row_cell(&row, ROW_MAXIMIZE).text ||
                row_cell(&row, (size_t)row_list_find(list, ROW_METRICS, judge.search.metric)).text;
            continue;
        }
        places[count] = i;
        standings[count++] = standing_of(&judge, &row, i);
    }
    /* Within one submission they are other tasks of its pipeline, and no rivals. */
    if (has_outsiders && !is_one_submission(list))
        return;
    standings_sort(standings, count);
    for (size_t i = 0; judge.search.objective_count > 1 && count > 1 && i < count; i++)
        list->sources[standings[i].index].is_on_front = !standings[i].is_beaten;
    if (judge.search.objective_count == 1 && count > 1 && standings[0].showing == SHOWING_WHOLE)
        list->best = list->sources[standings[0].index];
    AUTO_FREE struct row_source *ranked = xcalloc(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++)
        ranked[i] = list->sources[standings[i].index];
    for (size_t i = 0; !list->order && i < count; i++)
        list->sources[places[i]] = ranked[i];
}

static void add_items(struct strbuf *text, const char *name, const json_t *items)
{
    AUTO_FREE char *values = sweep_format(items);

    strbuf_format(text, " %s=%s", name, values);
}

static void add_space(struct strbuf *text, const json_t *settings)
{
    const json_t *cases = spec_cases(settings);
    const char *name;
    json_t *items;

    json_object_foreach (spec_params(settings), name, items)
        if (parameter_is_drawn(settings, name, items) &&
            !json_object_get(json_array_get(cases, 0), name))
            add_items(text, name, items);
    for (size_t i = 0; i < json_array_size(cases); i++) {
        strbuf_add_text(text, i ? " or {" : " {");
        json_object_foreach (json_array_get(cases, i), name, items)
            if (!json_is_null(items))
                add_items(text, name, items);
        strbuf_add_text(text, " }");
    }
}

char *search_in_words(const json_t *settings)
{
    struct search search = search_of(settings);
    AUTO_FREE char *over = json_join(spec_mean_over(settings), ",");
    AUTO_FREE char *earlier = json_join(spec_learn_from(settings), ",");
    AUTO_STRBUF text = {0};

    for (size_t i = 0; i < search.objective_count; i++)
        strbuf_format(&text, "%s%s %s", i ? ", " : "",
                      search.objectives[i].sign > 0 ? "minimize" : "maximize",
                      search.objectives[i].name);
    if (search.takes_means)
        strbuf_format(&text, " in the mean over %s", over);
    if (search.samples) {
        strbuf_separate(&text, "; ");
        strbuf_add_text(&text, search.is_random ? "draw at random" : "draw by bayes");
        if (SPEC_HAS(settings, sample_seed))
            strbuf_format(&text, " with seed %ld", search.seed);
        strbuf_add_text(&text, " from");
        add_space(&text, settings);
    }
    if (*earlier)
        strbuf_format(&text, "; learn from %s", earlier);
    if (search.rungs.count)
        strbuf_format(&text, "; compare from %.*s %.0f on", RUNGS_AXIS(&search.rungs),
                      search.rungs.steps[0]);
    return text.length ? text_printable(text.data) : NULL;
}

static char *front_in_words(const struct row_list *list)
{
    const struct submission *sub = list->sources->sub;
    AUTO_FREE bool *is_on_front = xcalloc((size_t)sub->plan.run_count + 1, sizeof(bool));
    AUTO_RANGES front = {0};

    for (size_t i = 0; i < list->count; i++)
        is_on_front[list->sources[i].index] = list->sources[i].is_on_front;
    for (long index = 1; index <= sub->plan.run_count; index++)
        if (is_on_front[index])
            ranges_add(&front, index);
    AUTO_FREE char *named = runs_in_words(sub->plan.id, &front);
    return xformat("%s, which no other beats in every objective", named);
}

char *ranking_best_in_words(const struct submission *sub, const struct ranges *runs)
{
    AUTO_ROW_LIST list = {0};

    RANGES_FOREACH (runs, index)
        if (search_of(plan_stage_of(&sub->plan, index)->settings).metric)
            row_list_add_run(&list, sub, &sub->runs[index - 1]);
    ranking_apply(&list);
    if (list.count && list.sources->is_on_front)
        return front_in_words(&list);
    if (!list.best.sub)
        return NULL;
    const struct stage *stage = plan_stage_of(&sub->plan, list.best.index);
    const char *metric = list.columns[ranking_column(&list)].name;
    AUTO_JSON *run = describe_run(sub, &sub->runs[list.best.index - 1]);
    AUTO_RANGES peers = plan_peers(&sub->plan, list.best.index);
    AUTO_FREE char *named = runs_in_words(sub->plan.id, &peers);
    run_add_scores(json_object_get(run, "metrics"), sub, &sub->runs[list.best.index - 1],
                   list.means);
    for (size_t i = 0; i < json_array_size(spec_mean_over(stage->settings)); i++)
        json_object_del(json_object_get(run, "params"),
                        json_text_at(spec_mean_over(stage->settings), i));
    AUTO_FREE char *value =
        metric_in_words(json_object_get(json_object_get(run, "metrics"), metric));
    AUTO_FREE char *params = params_in_words(json_object_get(run, "params"));
    AUTO_FREE char *words =
        xformat("%s %s %s %s%s%s", named, ranges_size(&peers) > 1 ? "have" : "has", metric, value,
                *params ? ", with " : "", params);
    return text_printable(words);
}
