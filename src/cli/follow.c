#include "cli/follow.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/signals.h"
#include "submit/reconcile.h"
#include "submit/steer.h"
#include "view/words.h"

enum {
    SLOWEST_QUERY = 60,
    SAVE_SECONDS = 300,
    FAILURES_NAMED = 5
};

struct follower {
    struct target *target;
    struct inquiry *inquiry;
    const struct follow_options *options;
    struct log_view **views; /* By run, while it has output to come. */
    bool *finished;
    char *progress;
    double progress_at;
    double began;
    double query_at;
    double saved_at;
};

static bool any_may_go_on(const struct target *target)
{
    RANGES_FOREACH (&target->runs, index)
        if (run_may_go_on(&target->sub.runs[index - 1]))
            return true;
    return false;
}

static void print_logs(struct follower *follower)
{
    const struct submission *sub = &follower->target->sub;

    RANGES_FOREACH (&follower->target->runs, index) {
        const struct run *run = &sub->runs[index - 1];
        struct log_view **view = &follower->views[index - 1];
        if (follower->finished[index - 1] || !run->attempts.count)
            continue;
        *view = *view ? *view : log_view_open(sub, run, follower->options->logs);
        log_view_update(*view);
        follower->finished[index - 1] = !run_may_go_on(run);
        if (follower->finished[index - 1])
            log_view_close(TAKE(*view));
    }
    fflush(stdout);
}

/* A line when something has changed, but ever more rarely, so that a long wait stays readable. */
static void print_progress(struct follower *follower, double now)
{
    const struct target *target = follower->target;
    const struct run *single = target_single(target);
    struct tally tally = submission_tally(&target->sub, &target->runs);
    AUTO_FREE char *text = single ? run_outcome(single) : tally_in_words(&tally);

    if (now < follower->progress_at || text_equal(text, follower->progress) ||
        (single && single->state == STATE_RUNNING && !single->stale))
        return;
    if (single)
        note("run %ld.%ld %s", target->sub.plan.id, single->index, text);
    else
        note("submission %ld: %s", target->sub.plan.id, text);
    string_replace(&follower->progress, TAKE(text));
    follower->progress_at = now + MIN(2 + (now - follower->began) / 10, 60);
}

/* The records are read often; Slurm is asked ever more rarely, since sites ban polling. */
static int look_again(struct follower *follower, struct error *err)
{
    struct submission *sub = &follower->target->sub;
    double now = clock_steady();

    if (submission_refresh(sub, err) < 0)
        return -1;
    if (now >= follower->query_at) {
        bool asks_slurm = follower->inquiry->queue;
        inquiry_forget_jobs(follower->inquiry);
        submission_reconcile(sub, follower->inquiry);
        asks_slurm = asks_slurm || follower->inquiry->queue;
        follower->query_at =
            clock_steady() +
            (asks_slurm ? MIN(2 + (now - follower->began) / 4, SLOWEST_QUERY) : 0.5);
    }
    if (now > follower->saved_at + SAVE_SECONDS) {
        results_save(sub);
        follower->saved_at = now;
    }
    return 0;
}

static int cancel_at_interrupt(struct follower *follower, struct error *err)
{
    AUTO_RANGES cancelled = {0};

    note("cancelling; press Ctrl-C again to stop waiting for that");
    follower->began = follower->query_at = clock_steady();
    return submission_cancel(&follower->target->sub, &follower->target->runs, follower->inquiry,
                             &cancelled, err);
}

static int follow(struct follower *follower, struct error *err)
{
    const struct follow_options *options = follower->options;
    bool interrupted = false;

    for (double started = follower->began, cost = 0;;) {
        if (options->logs)
            print_logs(follower);
        if (!any_may_go_on(follower->target))
            return 1;
        double now = clock_steady();
        if (ferror(stdout) || (options->patience > 0 && now > started + options->patience))
            return 0;
        if (options->show_progress)
            print_progress(follower, now);
        /* Quick for a short run, and never more than a tenth of a CPU for a large sweep. */
        double pause = MAX(MIN(0.002 + (now - follower->began) / 20, options->logs ? 0.25 : 1),
                           MIN(10 * cost, 5));
        if (signals_wait(options->interrupts ? options->interrupts : -1, pause)) {
            if (interrupted || cancel_at_interrupt(follower, err) < 0)
                return interrupted ? 0 : -1;
            interrupted = true;
        }
        cost = -clock_cpu();
        if (look_again(follower, err) < 0)
            return -1;
        cost += clock_cpu();
    }
}

int follow_runs(struct target *target, struct inquiry *inquiry,
                const struct follow_options *options, struct error *err)
{
    size_t count = (size_t)target->sub.plan.run_count;
    AUTO_FREE struct log_view **views = xcalloc(count, sizeof(struct log_view *));
    AUTO_FREE bool *finished = xcalloc(count, sizeof *finished);
    double now = clock_steady();
    struct follower follower = {target,         inquiry,
                                options,        views,
                                finished,       .progress_at = now + 2,
                                .began = now,   .query_at = now + 1,
                                .saved_at = now};
    int result = submission_refresh(&target->sub, err) < 0 ? -1 : follow(&follower, err);

    for (size_t i = 0; i < count; i++)
        log_view_close(views[i]);
    free(follower.progress);
    if (result > 0)
        submission_settle_notices(&target->sub);
    results_save(&target->sub);
    return result;
}

static void report_run(const struct submission *sub, const struct run *run, bool with_advice)
{
    AUTO_FREE char *outcome = run_outcome(run);
    AUTO_FREE char *printable = text_printable(outcome);
    AUTO_FREE char *next = with_advice ? run_next_step(sub, run) : NULL;

    note("run %ld.%ld %s%s%s", sub->plan.id, run->index, printable, next ? "; try: " : "",
         next ? next : "");
}

int report_outcome(const struct target *target)
{
    const struct run *single = target_single(target);
    struct tally tally = submission_tally(&target->sub, &target->runs);
    AUTO_FREE char *summary = tally_in_words(&tally);
    long named = 0;

    fflush(stdout);
    if (single) {
        const struct attempt *last = run_current_attempt(single);
        report_run(&target->sub, single, true);
        return run_exit_status(single->state, last ? last->ended_by : ENDED_NOT_YET,
                               single->exit_code);
    }
    RANGES_FOREACH (&target->runs, index) {
        const struct run *run = &target->sub.runs[index - 1];
        if (run->state != STATE_COMPLETED && run->state != STATE_CANCELLED &&
            named++ < FAILURES_NAMED)
            report_run(&target->sub, run, false);
    }
    note("submission %ld: %s", target->sub.plan.id, summary);
    return tally.counts[STATE_COMPLETED] != ranges_size(&target->runs);
}
