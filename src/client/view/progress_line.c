#include "client/view/progress_line.h"

#include <math.h>

#include "base/units.h"
#include "client/view/words.h"

enum {
    BAR_WIDTH = 20,
    MOST_TIMED = 100
};

/* As if each run took as long as those so far, and as many ran at a time as now. NaN if unknown. */
static double seconds_left(const struct submission *sub, const struct ranges *runs)
{
    struct tally tally = submission_tally(sub, runs);
    double total = 0;
    double work = 0;
    double longest = 0;
    long timed = 0;

    if (sub->plan.stage_count > 1 || !tally.counts[STATE_RUNNING] || !tally.counts[STATE_COMPLETED])
        return NAN;
    RANGES_FOREACH (runs, index) {
        if (state_is_success(sub->runs[index - 1].state) && timed < MOST_TIMED) {
            total += run_elapsed(&sub->runs[index - 1]);
            timed++;
        }
    }
    RANGES_FOREACH (runs, index) {
        const struct run *run = &sub->runs[index - 1];
        double left = state_is_live(run->state) ? total / (double)timed - run_elapsed(run) : 0;
        work += MAX(left, 0);
        longest = MAX(longest, left);
    }
    return MAX(work / (double)tally.counts[STATE_RUNNING], longest);
}

char *progress_in_words(const struct submission *sub, const struct ranges *runs)
{
    struct tally tally = submission_tally(sub, runs);
    long ended = ranges_size(runs) - tally.counts[STATE_PENDING] - tally.counts[STATE_RUNNING];
    double left = seconds_left(sub, runs);
    AUTO_FREE char *duration = duration_format(left < 120 ? left : 60 * round(left / 60));
    struct strbuf text = {0};

    if (ended)
        strbuf_format(&text, "; %ld of %ld ended", ended, ranges_size(runs));
    if (left >= 1)
        strbuf_format(&text, ", about %s left", duration);
    return strbuf_take(&text);
}

char *progress_bar(const struct tally *tally)
{
    struct strbuf bar = {0};
    long total = 0;

    for (size_t state = 0; state < STATE_COUNT; state++)
        total += tally->counts[state];
    long begun = total - tally->counts[STATE_PENDING];
    long ended = begun - tally->counts[STATE_RUNNING];
    strbuf_add_char(&bar, '[');
    for (long cell = 0; cell < BAR_WIDTH; cell++)
        strbuf_add_text(&bar, (cell + 1) * total <= ended * BAR_WIDTH ? "#"
                              : cell * total < begun * BAR_WIDTH      ? ">"
                                                                      : " ");
    strbuf_add_char(&bar, ']');
    return strbuf_take(&bar);
}
