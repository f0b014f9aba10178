#include "view/trial_story.h"

#include "base/text.h"
#include "view/table.h"

void trial_story_print(const struct attempt_facts *facts)
{
    const json_t *stats = facts->trial_stats;
    size_t i;
    json_t *trial;

    json_array_foreach (facts->trials, i, trial) {
        AUTO_FREE char *failure =
            xformat(", failed with status %ld", json_get_long(trial, "exit_code"));
        print_line("  trial %ld: %.3f s%s%s", json_get_long(trial, "number"),
                   json_get_double(trial, "seconds"),
                   text_equal(json_get_text(trial, "timed_by"), "mllog")
                       ? " from run_start to run_stop"
                       : "",
                   json_get_long(trial, "exit_code") ? failure : "");
    }
    if (json_is_number(json_object_get(stats, "stdev")))
        print_line("  spread: %.3f to %.3f s, mean %.3f s, standard deviation %.3f s",
                   json_get_double(stats, "min"), json_get_double(stats, "max"),
                   json_get_double(stats, "mean"), json_get_double(stats, "stdev"));
    if (json_is_number(json_object_get(stats, "score")))
        print_line("  score: %.3f s, the mean without the fastest and the slowest",
                   json_get_double(stats, "score"));
    else if (json_get_long(stats, "failed") > 1)
        print_line("  score: void, since more than one trial failed");
}
