#include "plugins/search/gp.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What is expected before any value is seen: the logarithm of each, and how far off that may be. */
static const double usual_sharpness = 1.6;
static const double sharpness_doubt = 1.1;
static const double usual_noise = -6;
static const double noise_doubt = 4;
static const double joint_doubt = 1.2;
static const double least_noise = 1e-8;

enum {
    FIT_STEPS = 12
};

struct gp gp_new(const struct space *space, size_t capacity)
{
    return (struct gp){space,
                       .sharpness = xcalloc(space->count, sizeof(double)),
                       .capacity = capacity,
                       .points = xcalloc(capacity * space->count, sizeof(double)),
                       .factor = xcalloc(capacity * capacity, sizeof(double)),
                       .surprises = xcalloc(capacity, sizeof(double)),
                       .scratch = xcalloc(capacity, sizeof(double))};
}

void gp_free(struct gp *gp)
{
    free(gp->sharpness);
    free(gp->points);
    free(gp->factor);
    free(gp->surprises);
    free(gp->scratch);
}

void gp_units(const struct space *space, const double *point, double *units)
{
    for (size_t i = 0; i < space->count; i++)
        units[i] = isnan(point[i]) || !space_uses(space, point, i)
                       ? NAN
                       : fmin(fmax(dimension_to_unit(&space->dimensions[i], point[i]), -0.5), 1.5);
}

/* Four sums at once, since each addition has to wait for the last. */
static double dot(const double *a, const double *b, size_t count)
{
    double sums[4] = {0};
    size_t i = 0;

    for (; i + 4 <= count; i += 4) {
        sums[0] += a[i] * b[i];
        sums[1] += a[i + 1] * b[i + 1];
        sums[2] += a[i + 2] * b[i + 2];
        sums[3] += a[i + 3] * b[i + 3];
    }
    for (; i < count; i++)
        sums[0] += a[i] * b[i];
    return sums[0] + sums[1] + sums[2] + sums[3];
}

/* Cauchy's kernel in one dimension. NaN unless both have it. */
static inline double likeness(const struct gp *gp, size_t dimension, double a, double b)
{
    double square = (a - b) * (a - b);

    if (gp->space->dimensions[dimension].scale == SCALE_CHOICE && square > 0)
        square = 0.5;
    return 1 / (1 + gp->sharpness[dimension] * square);
}

struct kernel {
    double together;
    double apart;
};

static inline struct kernel kernel_of(const struct gp *gp, const double *a, const double *b)
{
    struct kernel kernel = {gp->joint, 0};

    for (size_t i = 0; i < gp->space->count; i++) {
        double like = likeness(gp, i, a[i], b[i]);
        if (!isnan(like)) {
            kernel.together *= like;
            kernel.apart += like;
        } else if (!isnan(a[i]) || !isnan(b[i])) {
            kernel.together = 0;
        }
    }
    kernel.apart *= (1 - gp->joint) / (double)gp->space->count;
    return kernel;
}

/* The 1 lets the level of all values differ from `mean`. */
static double covariance(const struct gp *gp, const double *a, const double *b)
{
    struct kernel kernel = kernel_of(gp, a, b);

    return 1 + kernel.together + kernel.apart;
}

/* Fills the row that the point would have in the factor. Gives the variance that is left. */
static double project(const struct gp *gp, const double *point, double *row)
{
    for (size_t i = 0; i < gp->count; i++)
        row[i] = covariance(gp, point, gp->points + i * gp->space->count);
    for (size_t i = 0; i < gp->count; i++) {
        const double *above = gp->factor + i * gp->capacity;
        row[i] = (row[i] - dot(row, above, i)) / above[i];
    }
    return fmax(covariance(gp, point, point) - dot(row, row, gp->count), 0);
}

void gp_add(struct gp *gp, const double *point, double value)
{
    size_t last = gp->count;
    double *row = gp->factor + last * gp->capacity;

    row[last] = sqrt(project(gp, point, row) + gp->noise);
    gp->surprises[last] = (value - gp->mean - dot(row, gp->surprises, last)) / row[last];
    memcpy(gp->points + gp->count++ * gp->space->count, point, gp->space->count * sizeof *point);
}

struct forecast gp_forecast(const struct gp *gp, const double *point)
{
    double left = project(gp, point, gp->scratch);

    return (struct forecast){gp->mean + dot(gp->scratch, gp->surprises, gp->count),
                             sqrt(gp->variance * (left + least_noise))};
}

/* Row i is column i of the factor's inverse. */
static double *invert_factor(const struct gp *gp)
{
    size_t count = gp->count;
    double *inverse = xcalloc(count * count, sizeof *inverse);

    for (size_t j = 0; j < count; j++) {
        const double *row = gp->factor + j * gp->capacity;
        for (size_t i = 0; i <= j; i++)
            inverse[i * count + j] =
                ((i == j) - dot(row + i, inverse + i * count + i, j - i)) / row[j];
    }
    return inverse;
}

double *gp_weights(const struct gp *gp, double *misses)
{
    size_t count = gp->count;
    AUTO_FREE double *inverse = invert_factor(gp);
    double *weights = xcalloc(count, sizeof *weights);

    for (size_t i = 0; i < count; i++) {
        const double *own = inverse + i * count + i;
        weights[i] = dot(own, gp->surprises + i, count - i);
        misses[i] = weights[i] / dot(own, own, count - i);
    }
    return weights;
}

double gp_mean(const struct gp *gp, const double *weights, const double *point)
{
    double mean = gp->mean;

    for (size_t i = 0; i < gp->count; i++)
        mean += weights[i] * covariance(gp, point, gp->points + i * gp->space->count);
    return mean;
}

/* Adds the slopes of the log likelihood: by each log sharpness, logit `joint` and log noise. */
static void add_slopes(const struct gp *gp, double *slopes)
{
    size_t count = gp->count;
    size_t width = gp->space->count;
    AUTO_FREE double *inverse = invert_factor(gp);
    double *weights = gp->scratch;
    double each_apart = (1 - gp->joint) / (double)width;

    for (size_t i = 0; i < count; i++) {
        const double *own = inverse + i * count + i;
        const double *a = gp->points + i * width;
        weights[i] = dot(own, gp->surprises + i, count - i);
        for (size_t j = 0; j <= i; j++) {
            const double *b = gp->points + j * width;
            struct kernel kernel = kernel_of(gp, a, b);
            double pull = (weights[i] * weights[j] / gp->variance -
                           dot(own, inverse + j * count + i, count - i)) /
                          (i == j ? 2 : 1);
            for (size_t k = 0; k < width; k++) {
                double like = likeness(gp, k, a[k], b[k]);
                if (!isnan(like))
                    slopes[k] -= pull * (1 - like) * (kernel.together + each_apart * like);
            }
            slopes[width] += pull * ((1 - gp->joint) * kernel.together - gp->joint * kernel.apart);
            slopes[width + 1] += i == j ? pull * gp->noise : 0;
        }
    }
}

static void take_knobs(struct gp *gp, const double *knobs)
{
    size_t width = gp->space->count;

    for (size_t i = 0; i < width; i++)
        gp->sharpness[i] = exp(knobs[i]);
    gp->joint = 1 / (1 + exp(-knobs[width]));
    gp->noise = exp(knobs[width + 1]) + least_noise;
}

/* By Rprop: each knob moves by a stride of its own, which shrinks when its slope turns. */
void gp_fit(struct gp *gp, const double *points, const double *values, size_t count)
{
    size_t width = gp->space->count;
    AUTO_FREE double *knobs = xcalloc(width + 2, sizeof *knobs);
    AUTO_FREE double *strides = xcalloc(width + 2, sizeof *strides);
    AUTO_FREE double *slopes = xcalloc(width + 2, sizeof *slopes);
    /* Points lie further apart in more dimensions. */
    double sharpness = usual_sharpness - log((double)width / 4);

    gp->mean = 0;
    for (size_t i = 0; i < count; i++)
        gp->mean += values[i] / (double)count;
    for (size_t i = 0; i < width; i++)
        knobs[i] = sharpness;
    knobs[width + 1] = usual_noise;
    for (int step = 0;; step++) {
        take_knobs(gp, knobs);
        for (size_t i = 0; i < count; i++)
            gp_add(gp, points + i * width, values[i]);
        gp->variance = fmax(dot(gp->surprises, gp->surprises, count) / (double)count, 1e-12);
        if (step >= FIT_STEPS)
            break;
        for (size_t i = 0; i < width; i++)
            slopes[i] = (sharpness - knobs[i]) / (sharpness_doubt * sharpness_doubt);
        slopes[width] = -knobs[width] / (joint_doubt * joint_doubt);
        slopes[width + 1] = (usual_noise - knobs[width + 1]) / (noise_doubt * noise_doubt);
        add_slopes(gp, slopes);
        for (size_t i = 0; i < width + 2; i++) {
            double first = i == width + 1 ? 1.5 : 0.6;
            double change = strides[i] * slopes[i] > 0 ? 1.2 : 0.5;
            knobs[i] += strides[i] = copysign(step ? strides[i] * change : first, slopes[i]);
        }
        gp->count = 0;
    }
    gp->count = 0;
}
