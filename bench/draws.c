/*
 * stint's sampler with no runs behind it. Usage: draws SEED VALUES...
 * The line "draw" is answered with a point; "NUMBER LOSS" gives a point's result, counted from 0.
 */
#include <stdio.h>
#include <stdlib.h>

#include "plugins/search/sampler.h"

int main(int argc, char **argv)
{
    struct search search = {.seed = strtol(argv[1], NULL, 10)};
    AUTO_JSON *params = json_object();
    AUTO_SPACE space = {0};
    AUTO_FREE double *points = NULL;
    AUTO_FREE struct standing *standings = NULL;
    AUTO_FREE char *line = NULL;
    size_t capacity = 0;
    size_t count = 0;

    for (int i = 2; i < argc; i++) {
        AUTO_FREE char *name = xformat("x%d", i);
        AUTO_JSON *whole = json_pack("[s]", argv[i]);
        AUTO_STRVEC choices = {0};
        strvec_split(&choices, argv[i], ',');
        json_object_set_new(params, name,
                            space_takes(whole) ? TAKE(whole) : json_words(strvec_words(&choices)));
    }
    if (space_read(&space, params, NULL) < 0)
        return 2;
    while (getline(&line, &capacity, stdin) > 0) {
        char *rest;
        long number = strtol(line, &rest, 10);
        for (size_t i = 0; rest != line && i < count; i++)
            if (standings[i].index == number)
                standings[i] = standing_new(number, SHOWING_WHOLE, 0, strtod(rest, NULL));
        if (rest != line)
            continue;
        standings_sort(standings, count);
        points = xrealloc(points, (count + 1) * space.count * sizeof *points);
        double *point = points + count * space.count;
        sampler_draw(&search, &space, &(struct evidence){points, standings, count}, (long)count + 1,
                     point);
        struct standing open = standing_new((long)count, SHOWING_NONE, 0, 0);
        *APPEND(standings, count) = open;
        AUTO_JSON *drawn = space_params(&space, point);
        for (size_t i = 0; i < space.count; i++)
            printf("%s ", json_get_text(drawn, space.dimensions[i].name));
        printf("\n");
        fflush(stdout);
    }
    return 0;
}
