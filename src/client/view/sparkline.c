#include "client/view/sparkline.h"

#include <math.h>

#include "client/view/run_metrics.h"
#include "client/view/terminal.h"
#include "os/clock.h"

enum {
    WIDTH = 10,
    LEVELS = 8,
    BUCKETS = 60,
    RECENT_BYTES = 128 << 10
};

static char *draw(const json_t *values)
{
    static const char *const blocks[LEVELS] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const signs[LEVELS] = {"_", ".", "-", "~", "=", "+", "*", "#"};
    size_t count = json_array_size(values);
    size_t width = count < 2 ? 0 : MIN(count, WIDTH);
    long double means[WIDTH] = {0};
    long double least = INFINITY;
    long double most = -INFINITY;
    struct strbuf line = {0};

    for (size_t cell = 0; cell < width; cell++) {
        size_t first = cell * count / width;
        size_t end = (cell + 1) * count / width;
        for (size_t i = first; i < end; i++)
            means[cell] += json_number_value(json_array_get(values, i));
        means[cell] /= end - first;
        least = MIN(least, means[cell]);
        most = MAX(most, means[cell]);
    }
    for (size_t cell = 0; cell < width; cell++) {
        long double share = most > least ? (means[cell] - least) / (most - least) : 0;
        strbuf_add_text(&line, (locale_is_utf8() ? blocks : signs)[lroundl(share * (LEVELS - 1))]);
    }
    return strbuf_take(&line);
}

char *sparkline_of(const struct submission *sub, const struct run *run, const char *metric)
{
    enum {
        RECENT_ATTEMPTS = 3
    };
    size_t skipped = MAX(run->attempts.count, RECENT_ATTEMPTS) - RECENT_ATTEMPTS;
    struct curve_request request = {
        BUCKETS, .limits = {true, clock_steady(), 0, RECENT_BYTES, .skipped_attempts = skipped},
        .is_glance = true};
    AUTO_JSON *curves = run_curves(sub, run, &request);

    return draw(json_object_get(json_object_get(curves, metric), "y"));
}
