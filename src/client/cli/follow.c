#include "client/cli/follow.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "client/cli/pace.h"
#include "client/submit/cancel_resume.h"
#include "client/view/progress_line.h"
#include "client/view/ranking.h"
#include "client/view/terminal.h"
#include "client/view/words.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/process.h"
#include "os/signals.h"

enum {
    FAILURES_NAMED = 5
};

struct follower {
    struct target *target;
    struct pace pace;
    const struct follow_options *options;
    struct log_view **views; /* By run, while it has output to come. */
    bool *finished;
    size_t count; /* Of both. */
    char *progress;
    double progress_at;
    size_t attempts_told;
    long live; /* At the last look. */
    double looked_at;
    bool has_bar;
    bool bar_is_shown;
};

bool target_may_go_on(const struct target *target)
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
    /* Of a run that starts from now on, nothing is old. */
    follower->options->logs->tail.is_set = false;
    fflush(stdout);
}

static char *progress_text(const struct target *target)
{
    const struct run *single = target_single(target);
    struct tally tally = submission_tally(&target->sub, &target->runs);
    AUTO_FREE char *text = single ? run_outcome(single) : tally_in_words(&tally);

    return text_printable(text);
}

/* A run can go from one attempt to the next between two looks. */
static void print_ended_attempts(struct follower *follower)
{
    const struct run *run = target_single(follower->target);

    for (; run && follower->attempts_told < run->attempts.count; follower->attempts_told++) {
        const struct attempt *attempt = &run->attempts.items[follower->attempts_told];
        if (attempt == attempts_last(&run->attempts) &&
            (!attempt->verdict || verdict_is_final(attempt->verdict)))
            return;
        AUTO_FACTS facts = attempt_facts(attempt);
        AUTO_FREE char *outcome = attempt_outcome(&facts);
        AUTO_FREE char *text = text_printable(outcome ?: "ended without a record");
        note("run %ld.%ld, attempt %ld: %s", follower->target->sub.plan.id, run->index,
             attempt->number, text);
    }
}

/* A line when something has changed, but ever more rarely, so that a long wait stays readable. */
static void print_progress(struct follower *follower, double now)
{
    const struct target *target = follower->target;
    const struct run *single = target_single(target);
    AUTO_FREE char *text = now < follower->progress_at ? NULL : progress_text(target);

    if (!text || text_equal(text, follower->progress) ||
        (single && single->state == STATE_RUNNING && !single->stale))
        return;
    if (single) {
        note("run %ld.%ld %s", target->sub.plan.id, single->index, text);
    } else {
        AUTO_FREE char *share = progress_in_words(&target->sub, &target->runs);
        note("submission %ld: %s%s", target->sub.plan.id, text, share);
    }
    string_replace(&follower->progress, TAKE(text));
    follower->progress_at = now + MIN(2 + (now - follower->pace.began) / 10, 60);
}

/* On a terminal, a sweep has one line that stays below the output. */
static void draw_bar(struct follower *follower)
{
    const struct target *target = follower->target;
    struct tally tally = submission_tally(&target->sub, &target->runs);
    AUTO_FREE char *bar = progress_bar(&tally);
    AUTO_FREE char *counts = progress_text(target);
    AUTO_FREE char *share = progress_in_words(&target->sub, &target->runs);
    AUTO_FREE char *line = xformat("%s %s%s", bar, counts, share);
    size_t room = terminal_on(STDERR_FILENO).columns - 1;
    AUTO_FREE char *fitted =
        text_fit(text_width(line) <= room ? line : line + strlen(bar) + 1, room);

    /* A job that was put in the background must not draw over the prompt. */
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    follower->bar_is_shown = foreground < 0 || foreground == getpgrp();
    if (follower->bar_is_shown)
        fprintf(stderr, "\r\033[K%s", fitted);
}

static void erase_bar(struct follower *follower)
{
    if (follower->bar_is_shown)
        fputs("\r\033[K", stderr);
    follower->bar_is_shown = false;
}

/* Output that goes through a pipe may reach the same terminal at any moment. */
static bool suits_bar(const struct target *target, const struct follow_options *options)
{
    return !target_single(target) && terminal_on(STDERR_FILENO).can_redraw &&
           (!options->logs || isatty(STDOUT_FILENO));
}

static int cancel_at_interrupt(struct follower *follower, struct error *err)
{
    AUTO_RANGES cancelled = {0};

    erase_bar(follower);
    note("cancelling; press Ctrl-C again to stop waiting for that");
    pace_hurry(&follower->pace);
    return submission_cancel(&follower->target->sub, &follower->target->runs,
                             follower->pace.answers, &cancelled, err);
}

/* After TERM, nothing may start in the place of a run that has left. */
static int pass_on_signal(struct follower *follower, int number, struct error *err)
{
    struct submission *sub = &follower->target->sub;
    AUTO_RANGES waiting = {0};
    AUTO_RANGES cancelled = {0};
    int status = submission_refresh(sub, err);

    RANGES_FOREACH (&follower->target->runs, index)
        if (number == SIGTERM && sub->runs[index - 1].state == STATE_PENDING &&
            !run_current_attempt(&sub->runs[index - 1]))
            ranges_add(&waiting, index);
    if (waiting.count)
        status = submission_cancel(sub, &waiting, follower->pace.answers, &cancelled, err);
    RANGES_FOREACH (&follower->target->runs, index) {
        const struct run *run = &sub->runs[index - 1];
        AUTO_FACTS facts =
            attempt_facts(state_is_live(run->state) ? run_current_attempt(run) : NULL);
        if (facts.job.process)
            process_signal(facts.job.process, number);
    }
    pace_hurry(&follower->pace);
    return status;
}

static void take_in_new_runs(struct follower *follower)
{
    target_catch_up(follower->target);
    for (size_t known = follower->count; known < (size_t)follower->target->sub.plan.run_count;) {
        *APPEND(follower->views, known) = NULL;
        *APPEND(follower->finished, follower->count) = false;
    }
}

/* At the pace since the last look, so that a long pause does not outlast a quick sweep. */
static double time_to_end(struct follower *follower, double now)
{
    struct tally tally = submission_tally(&follower->target->sub, &follower->target->runs);
    long live = tally.counts[STATE_PENDING] + tally.counts[STATE_RUNNING];
    long ended = follower->live - live;
    double seconds = now - follower->looked_at;

    follower->live = live;
    follower->looked_at = now;
    return ended > 0 ? seconds * (double)live / (double)ended : INFINITY;
}

static int follow(struct follower *follower, struct error *err)
{
    const struct follow_options *options = follower->options;
    struct submission *sub = &follower->target->sub;
    const struct delivery *delivery = follower->pace.answers->delivery;
    bool interrupted = false;

    for (double started = follower->pace.began, cost = 0;;) {
        take_in_new_runs(follower);
        if (options->logs && follower->count) {
            erase_bar(follower);
            print_logs(follower);
        }
        if (!target_may_go_on(follower->target))
            return 1;
        double now = clock_steady();
        if (ferror(stdout) || (delivery && fd_await(delivery->lifeline, 0)) ||
            (options->patience > 0 && now > started + options->patience))
            return 0;
        if (options->show_progress && !options->logs)
            print_ended_attempts(follower);
        if (follower->has_bar)
            draw_bar(follower);
        else if (options->show_progress)
            print_progress(follower, now);
        /* Quick for a short run, and never more than a tenth of a CPU for a large sweep. */
        double pause = MAX(MIN(0.002 + (now - follower->pace.began) / 20, options->logs ? 0.25 : 1),
                           MIN(10 * cost, 5));
        pause = fmin(pause, time_to_end(follower, now));
        int number = signals_wait(options->interrupts ? options->interrupts : -1, pause);
        if (number && number != SIGINT && pass_on_signal(follower, number, err) < 0)
            return -1;
        if (number == SIGINT) {
            if (interrupted || cancel_at_interrupt(follower, err) < 0)
                return interrupted ? 0 : -1;
            interrupted = true;
        }
        cost = -clock_cpu();
        if (pace_refresh(&follower->pace, &sub, 1, err) < 0)
            return -1;
        cost += clock_cpu();
    }
}

/* Whoever follows the logs has seen them there. */
static void report_notices(const struct target *target)
{
    long told = 0;

    RANGES_FOREACH (&target->runs, index) {
        const struct attempts *attempts = &target->sub.runs[index - 1].attempts;
        for (size_t i = attempts->count; i-- > 0 && told < FAILURES_NAMED;) {
            AUTO_FACTS facts =
                attempt_facts(attempts->items[i].has_remarks ? &attempts->items[i] : NULL);
            for (size_t j = 0; j < facts.notices.count; j++, told++)
                note("run %ld.%ld: warning: %s", target->sub.plan.id, index,
                     facts.notices.items[j]);
            if (facts.notices.count)
                break;
        }
    }
}

int follow_runs(struct target *target, struct scheduler_cache *answers,
                const struct follow_options *options, struct error *err)
{
    struct follower follower = {.target = target,
                                .pace = pace_begin(answers),
                                .options = options,
                                .progress_at = clock_steady() + 2,
                                .has_bar = options->show_progress && suits_bar(target, options)};
    int result = submission_refresh(&target->sub, err);

    if (target_single(target))
        follower.attempts_told = MAX(target_single(target)->attempts.count, 1) - 1;
    result = result < 0 ? -1 : follow(&follower, err);
    erase_bar(&follower);
    for (size_t i = 0; i < follower.count; i++)
        log_view_close(follower.views[i]);
    free(follower.views);
    free(follower.finished);
    free(follower.progress);
    if (result > 0 && !options->logs && options->patience == 0)
        report_notices(target);
    if (result > 0)
        submission_give_notices(&target->sub);
    results_save(&target->sub);
    return result;
}

static void report_run(const struct submission *sub, const struct run *run, bool with_advice)
{
    AUTO_FREE char *outcome = run_outcome(run);
    AUTO_FREE char *printable = text_printable(outcome);
    AUTO_FREE char *next = with_advice ? run_next_step(sub, run, NULL) : NULL;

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
        if ((!state_is_success(run->state) || run_has_caveat(run)) &&
            run->state != STATE_CANCELLED && named++ < FAILURES_NAMED)
            report_run(&target->sub, run, false);
    }
    AUTO_FREE char *name = target_name(target);
    AUTO_FREE char *best = ranking_best_in_words(&target->sub, &target->runs);
    if (best)
        note("the best: %s", best);
    note("%s: %s", name, summary);
    return tally.counts[STATE_COMPLETED] + tally.counts[STATE_STOPPED] !=
           ranges_size(&target->runs);
}
