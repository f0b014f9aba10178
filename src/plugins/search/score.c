#include "plugins/search/score.h"

#include <math.h>

#include "plugins/metrics/best_value.h"
#include "plugins/metrics/number.h"

void score_values(const struct search *search, const struct metric_run *run,
                  const struct attempt_facts *end, double *values)
{
    for (size_t i = 0; i < search->objective_count; i++) {
        const struct objective *objective = &search->objectives[i];
        json_t *last = json_object_get(end->metrics, objective->metric);
        AUTO_JSON *value =
            last && run && objective->pick != PICK_LAST
                ? metric_best_value(run, end, objective->metric, objective->pick == PICK_HIGHEST)
                : json_incref(last);
        if (!metric_as_number(value, &values[i]))
            values[i] = NAN;
    }
}

struct standing score_standing(const struct search *search, const struct metric_run *run,
                               long index)
{
    AUTO_FACTS end = attempt_facts(attempts_last(run->attempts));
    enum showing showing = showing_after(end.verdict);
    double values[MOST_OBJECTIVES] = {0};

    if (showing != SHOWING_NONE)
        score_values(search, run, &end, values);
    return standing_by(search, index, showing, end.stopped_at, values);
}
