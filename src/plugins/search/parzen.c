#include "plugins/search/parzen.h"

#include <math.h>
#include <stdlib.h>

/* So many widths from an edge, a kernel loses nothing that matters. */
static const double reach = 5;

static double share_beyond(double distance)
{
    return distance < reach ? erfc(distance * M_SQRT1_2) / 2 : 0;
}

static double log_volume(const struct parzen *parzen, const double *centre)
{
    double sum = 0;

    for (size_t i = 0; i < parzen->space->count; i++) {
        double width = parzen->widths[i];
        if (parzen->space->dimensions[i].scale != SCALE_CHOICE)
            sum +=
                log(width * sqrt(2 * M_PI) *
                    (1 - share_beyond(centre[i] / width) - share_beyond((1 - centre[i]) / width)));
    }
    return sum;
}

struct parzen parzen_new(const struct space *space, const double *centres, size_t count,
                         const double *widths, const double *weights)
{
    struct parzen parzen = {space,
                            centres,
                            count,
                            widths,
                            xcalloc(count + 1, sizeof(double)),
                            xcalloc(count, sizeof(double))};
    double prior = parzen.shares[count] = 1 / ((double)count + 1);
    double total = 0;

    for (size_t i = 0; i < count; i++)
        total += weights ? weights[i] : 1;
    for (size_t i = 0; i < count; i++) {
        parzen.shares[i] = (1 - prior) * (weights ? weights[i] : 1) / total;
        parzen.log_scales[i] =
            log(parzen.shares[i]) - log_volume(&parzen, centres + i * space->count);
    }
    return parzen;
}

void parzen_free(struct parzen *parzen)
{
    free(parzen->shares);
    free(parzen->log_scales);
}

static double draw_near(double centre, double width, struct dice *dice)
{
    for (;;) {
        double unit = centre + width * dice_normal(dice);
        if (unit >= 0 && unit <= 1)
            return unit;
    }
}

void parzen_draw(const struct parzen *parzen, struct dice *dice, double *units)
{
    const struct space *space = parzen->space;
    double left = dice_uniform(dice);
    size_t kernel = 0;

    while (kernel < parzen->count && (left -= parzen->shares[kernel]) > 0)
        kernel++;
    for (size_t i = 0; i < space->count; i++) {
        bool is_choice = space->dimensions[i].scale == SCALE_CHOICE;
        if (kernel == parzen->count || (is_choice && dice_uniform(dice) < parzen->widths[i]))
            units[i] = dice_uniform(dice);
        else if (is_choice)
            units[i] = parzen->centres[kernel * space->count + i];
        else
            units[i] =
                draw_near(parzen->centres[kernel * space->count + i], parzen->widths[i], dice);
    }
}

double parzen_log_density(const struct parzen *parzen, const double *units)
{
    const struct space *space = parzen->space;
    AUTO_FREE double *if_same = xcalloc(space->count, sizeof *if_same);
    AUTO_FREE double *if_other = xcalloc(space->count, sizeof *if_other);
    /* The sum is kept as a multiple of its largest term, so that nothing overflows. */
    double largest = log(parzen->shares[parzen->count]);
    double multiple = 1;

    for (size_t i = 0; i < space->count; i++) {
        double afresh = parzen->widths[i];
        if_same[i] = log(afresh + (1 - afresh) * dimension_count(&space->dimensions[i]));
        if_other[i] = log(afresh);
    }
    for (size_t kernel = 0; kernel < parzen->count; kernel++) {
        const double *centre = parzen->centres + kernel * space->count;
        double term = parzen->log_scales[kernel];
        for (size_t i = 0; i < space->count; i++) {
            double distance = (units[i] - centre[i]) / parzen->widths[i];
            if (space->dimensions[i].scale == SCALE_CHOICE)
                term += distance == 0 ? if_same[i] : if_other[i];
            else
                term -= distance * distance / 2;
        }
        multiple =
            term > largest ? multiple * exp(largest - term) + 1 : multiple + exp(term - largest);
        largest = MAX(largest, term);
    }
    return largest + log(multiple);
}
