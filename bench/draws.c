/*
 * stint's sampler with no runs behind it. Usage: draws SEED OBJECTIVES SETTINGS, the last as JSON.
 * The line "draw" is answered with parameters; "NUMBER LOSS..." gives a result, counted from 0.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "plugins/search/sampler.h"

int main(int argc, char **argv)
{
    AUTO_JSON *settings = argc == 4 ? json_read(argv[3], strlen(argv[3])) : NULL;
    AUTO_SPACE space = {0};
    AUTO_FREE struct known_run *runs = NULL;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    size_t count = 0;

    if (!settings || space_of(&space, settings, NULL) < 0)
        return 2;
    size_t objectives = strtoul(argv[2], NULL, 10);
    while (getline(&line, &capacity, stdin) > 0) {
        char *rest;
        size_t number = strtoul(line, &rest, 10);
        if (rest != line && number < count) {
            double *losses = xcalloc(objectives, sizeof *losses);
            for (size_t i = 0; i < objectives; i++)
                losses[i] = strtod(rest, &rest);
            runs[number] = (struct known_run){runs[number].point, SHOWING_WHOLE, .losses = losses};
            continue;
        }
        double *point = xcalloc(space.count, sizeof *point);
        sampler_draw(strtol(argv[1], NULL, 10), (long)count + 1, &space,
                     &(struct evidence){runs, count, objectives}, point);
        *APPEND(runs, count) = (struct known_run){point, SHOWING_NONE, .is_pending = true};
        AUTO_JSON *drawn = space_params(&space, point);
        AUTO_STRBUF answer = {0};
        json_write_line(&answer, drawn);
        fputs(answer.data, stdout);
        fflush(stdout);
    }
    return 0;
}
