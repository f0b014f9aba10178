#include "core/trials.h"

#include <math.h>
#include <string.h>

#include "base/text.h"

static size_t count_failed(const json_t *trials)
{
    size_t failed = 0;

    for (size_t i = 0; i < json_array_size(trials); i++)
        failed += json_get_long(json_array_get(trials, i), "exit_code") != 0;
    return failed;
}

bool trials_are_void(const json_t *trials)
{
    return count_failed(trials) > (json_array_size(trials) < 3 ? 0U : 1U);
}

json_t *trials_statistics(const json_t *trials)
{
    size_t count = json_array_size(trials);
    size_t failed = count_failed(trials);
    double passed = (double)(count - failed);
    double sum = 0;
    double squares = 0;
    double fastest = INFINITY;
    double slowest = -INFINITY;
    json_t *stats = json_pack("{sIsI}", "count", (json_int_t)count, "failed", (json_int_t)failed);

    for (size_t i = 0; i < count; i++) {
        double seconds = json_get_double(json_array_get(trials, i), "seconds");
        if (json_get_long(json_array_get(trials, i), "exit_code"))
            continue;
        sum += seconds;
        squares += seconds * seconds;
        fastest = MIN(fastest, seconds);
        slowest = MAX(slowest, seconds);
    }
    json_set_double(stats, "mean", passed > 0 ? sum / passed : NAN);
    json_set_double(stats, "stdev",
                    passed > 1 ? sqrt(MAX(squares - sum * sum / passed, 0) / (passed - 1)) : NAN);
    json_set_double(stats, "min", fastest);
    json_set_double(stats, "max", slowest);
    json_set_double(stats, "score",
                    count < 3 || failed > 1
                        ? NAN
                        : (sum - fastest - (failed ? 0 : slowest)) / (double)(count - 2));
    return stats;
}

void mllog_take_line(struct mllog *log, const char *line)
{
    const char *marker = strstr(line, ":::MLLOG");
    const char *object = marker ? strchr(marker, '{') : NULL;
    AUTO_JSON *event = object ? json_read(object, strlen(object)) : NULL;
    const char *key = json_get_text(event, "key");
    double time = json_get_double(event, "time_ms");

    if (text_equal(key, "run_start") && (log->run_start == 0 || time < log->run_start))
        log->run_start = time;
    if (text_equal(key, "run_stop")) {
        log->run_stop = MAX(log->run_stop, time);
        log->aborted =
            log->aborted ||
            !text_equal(json_get_text_or(json_object_get(event, "metadata"), "status", "success"),
                        "success");
    }
}
