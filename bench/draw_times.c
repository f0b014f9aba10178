/*
 * Draws from the study of a submission as a supervisor does: each time from nothing, through the
 * store, up to the claimed entry. Prints the seconds of each. Usage: draw_times STINT_HOME ID COUNT
 */
#include <stdio.h>
#include <stdlib.h>

#include "os/clock.h"
#include "plugins/search/study_file.h"

static json_t *start_next(const struct study *study, void *context)
{
    long run = (long)study->count + 1;
    AUTO_JSON *point = study_draw(study, run);

    (void)context;
    return study_entry_write(&(struct study_entry){STUDY_START, run, .attempt = 1, .point = point});
}

int main(int argc, char **argv)
{
    struct store store = {0};
    AUTO_PLAN plan = {0};

    if (argc != 4 || store_open(&store, argv[1], NULL) < 0 ||
        store_load_plan(&store, strtol(argv[2], NULL, 10), &plan, NULL) < 0)
        return 2;
    AUTO_ASSIGNMENT run = assignment_new(&store, &plan, &(struct journal){0}, 1, 1);
    for (long left = strtol(argv[3], NULL, 10); left > 0; left--) {
        double began = clock_steady();
        AUTO_STUDY study = study_of(&run);
        if (study_add(&study, &run, start_next, NULL, NULL) < 0)
            return 1;
        printf("%f\n", clock_steady() - began);
    }
    return 0;
}
