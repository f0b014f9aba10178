#include "client/cli/launch.h"

#include <signal.h>
#include <stdio.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/cli/follow.h"
#include "client/cli/panes.h"
#include "client/submit/create.h"
#include "client/submit/job_request.h"
#include "client/submit/reuse.h"
#include "client/view/ranking.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "config/resolve.h"
#include "core/command.h"
#include "core/pipeline.h"
#include "core/search.h"
#include "core/settings.h"
#include "exec/worker/assigned.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"

static json_t *planned_runs(const struct plan *plan, const struct ranges *indexes)
{
    json_t *runs = json_array();

    RANGES_FOREACH (indexes, index) {
        AUTO_JSON *settings = plan_run_settings(plan, index);
        json_t *params = pipeline_shown_params(plan, index, plan_run_params(plan, index));
        AUTO_FREE char *command = run_command_text(settings, params);
        json_array_append_new(runs, json_pack("{sIsosososO}", "index", (json_int_t)index, "name",
                                              json_text(spec_job_name(settings)), "params", params,
                                              "command", json_text(command), "settings", settings));
        AUTO_FREE char *key = xformat("%ld", index);
        json_object_set(json_array_get(runs, json_array_size(runs) - 1), "not_done",
                        json_object_get(json_object_get(plan->head, "not_done"), key));
    }
    return runs;
}

static void print_runs(const struct plan *plan, const struct ranges *indexes, FILE *out)
{
    RANGES_FOREACH (indexes, index) {
        AUTO_JSON *settings = plan_run_settings(plan, index);
        AUTO_JSON *params = pipeline_shown_params(plan, index, plan_example_params(plan, index));
        AUTO_FREE char *command = run_command_text(settings, params);
        AUTO_FREE char *words = params_in_words(params);
        const struct run_block *block = run_table_block(&plan->table, index);
        AUTO_FREE char *search = index == block->first ? search_in_words(settings) : NULL;
        if (search)
            fprintf(out, "runs %ld-%ld: %s%s\n", index, index + block->count - 1, search,
                    search_of(settings).samples ? ", such as:" : "");
        else if (search_of(settings).samples)
            continue;
        AUTO_FREE char *line = xformat("run %ld (%s%s%s): %s", index, spec_job_name(settings),
                                       *words ? " " : "", words, command);
        AUTO_FREE char *printable = text_printable(line);
        fprintf(out, "%s\n", printable);
    }
}

void print_planned(const struct plan *plan, const struct ranges *runs, bool as_json)
{
    AUTO_JSON *rows = as_json ? planned_runs(plan, runs) : NULL;

    if (rows)
        print_json(rows);
    else
        print_runs(plan, runs, stdout);
}

static void print_requests(const struct preparation *prepared)
{
    for (size_t i = 0; i < prepared->groups.count; i++) {
        const struct group *group = &prepared->groups.items[i];
        AUTO_FREE char *list = ranges_format(&group->runs);
        AUTO_STRVEC words = {0};
        job_request_words(group->settings, &words);
        if (!words.count)
            continue;
        AUTO_FREE char *line = shell_join(strvec_words(&words));
        print_line("run%s %s: %s %s", plural(ranges_size(&group->runs)), list,
                   platform_of(group->settings)->submit_command, line);
    }
}

/* Runs on this machine share our fate in an enclosing job or pod, and so get its signals. */
static int open_interrupts(const struct plan *plan)
{
    bool is_local = !platform_of(plan->stages[plan->stage_count - 1].settings)->is_cluster;

    return signals_open((const int[]){SIGINT, is_local ? SIGTERM : 0, SIGUSR1, 0});
}

static int attend(struct invocation *call, struct preparation *prepared, int interrupts,
                  struct error *err)
{
    AUTO_TARGET target = {.sub = prepared->sub};
    struct log_options logs = {.rank = ALL_RANKS,
                               .as_streams = true,
                               .follow = true,
                               .name_runs = target.sub.plan.run_count > 1};
    struct follow_options options = {
        .logs = &logs, .show_progress = true, .interrupts = interrupts};

    prepared->sub = (struct submission){0};
    ranges_add_span(&target.runs, 1, target.sub.plan.run_count);
    if (call->answers.in_foreground) {
        if (submission_refresh(&target.sub, err) < 0)
            return -1;
        int status = worker_run_on_terminal(&(struct order){
            &call->store, &target.sub.plan, &target.sub.journal, 1, target.runs, NULL});
        /* Like make, it has nothing to add to a success. */
        if (submission_refresh(&target.sub, err) < 0)
            return -1;
        results_save(&target.sub);
        return status ? report_outcome(&target) : 0;
    }
    int ended = follow_runs(&target, &call->answers, &options, err);
    if (ended == 0)
        note("no longer watching; see: stint show %ld", target.sub.plan.id);
    return ended < 0 ? -1 : ended ? report_outcome(&target) : 1;
}

/* A housekeeping task that asks for nothing which only a supervised run can have. */
static bool wants_terminal(const struct plan *plan)
{
    const struct stage *stage = &plan->stages[0];
    bool plain = plan->run_count == 1 && stage_is_housekeeping(stage);

    for (const char *const *key =
             WORDS(KEY(time), KEY(stdin), KEY(stall), KEY(trials), KEY(preflight), KEY(drop_caches),
                   KEY(tmux), KEY(nodes), KEY(nproc_per_node));
         *key; key++)
        plain = plain && !json_object_get(stage->settings, *key);
    return plain;
}

static int reuse_earlier_stages(struct invocation *call, struct plan *plan, struct error *err)
{
    const char *from = option_text(&call->args, "from");
    AUTO_TARGET earlier = {0};

    if (!from)
        return 0;
    if (target_open(&earlier, call, from, TARGET_NAMED, err) < 0)
        return error_wrap(err, "--from");
    if (!earlier.whole && json_object_get(plan->head, "continues"))
        return error_usage(err, "with --continue, --from takes a whole submission");
    if (json_object_get(plan->head, "reused"))
        return error_usage(err,
                           "this keeps the pipeline's other runs already, so leave --from out");
    return plan_reuse(plan, &earlier.sub, earlier.whole ? NULL : &earlier.runs,
                      spec_params(call->args.settings.values), err);
}

static void print_id(long id)
{
    printf("%s%ld\n", ids_prefix(), id);
    fflush(stdout);
}

/* The submission that this very request has made over an earlier connection, if it is positive. */
static long earlier_try(const struct invocation *call)
{
    const struct delivery *delivery = call->answers.delivery;

    return delivery ? receipt_read(&call->store, delivery->token) : RECEIPT_OPEN;
}

/* Goes on as if it had just been made. Its first submitter may still be at work. */
static int rejoin(struct invocation *call, bool attended, struct error *err)
{
    long id = earlier_try(call);
    AUTO_PREPARATION made = {0};
    AUTO_JSON *head = store_load_head(&call->store, id);
    AUTO_CLOSE interrupts = attended ? signals_open((const int[]){SIGINT, 0}) : -1;
    bool was_interrupted = false;

    for (double pause = 0.02;; pause = MIN(2 * pause, 1)) {
        submission_free(&made.sub);
        if (!store_has(&call->store, id))
            return error_usage(err, "the request was refused while the link was down, and nothing "
                                    "was submitted; give the command again to see why");
        if (submission_open(&made.sub, &call->answers, id, err) < 0)
            return -1;
        was_interrupted = submission_was_interrupted(&call->store, id, head);
        if (was_interrupted || fd_await(call->answers.delivery->lifeline, 0) ||
            (made.sub.journal.count && made.sub.journal.entries[0].finished))
            break;
        clock_sleep(pause);
    }
    if (was_interrupted)
        note("submission %ld was interrupted; 'stint resume %ld' sends what is missing, and "
             "nothing twice",
             id, id);
    if (attended)
        return attend(call, &made, interrupts, err);
    note("this had been submitted when the link dropped, so it was not submitted again");
    print_id(id);
    return was_interrupted;
}

long plan_expected_wait(const struct plan *plan, struct scheduler_cache *answers, struct error *err)
{
    AUTO_JSON *settings = plan_run_settings(plan, plan->run_count);
    const struct platform *platform = platform_of(settings);

    if (job_request_check(answers, settings, err) < 0)
        return -1;
    return platform->expected_wait ? platform->expected_wait(answers, settings, err) : 0;
}

int launch_plan(struct invocation *call, struct plan *plan, bool attended, struct error *err)
{
    AUTO_PREPARATION prepared = {.skips_done = option_is_set(&call->args, "skip-done")};
    AUTO_FREE char *command_line = shell_join(call->argv);
    bool dry_run = option_is_set(&call->args, "dry-run");
    bool verbose = option_is_set(&call->args, "verbose");

    call->answers.in_foreground = attended && !call->answers.delivery && wants_terminal(plan);
    if (earlier_try(call) > 0)
        return rejoin(call, attended, err);
    if (panes_check(plan, err) < 0 || reuse_earlier_stages(call, plan, err) < 0 ||
        submission_prepare(&prepared, plan, &call->answers, !dry_run, err) < 0)
        return -1;
    if (dry_run) {
        print_planned(&prepared.sub.plan, &prepared.runs, option_is_set(&call->args, "json"));
        if (!option_is_set(&call->args, "json"))
            print_requests(&prepared);
        return 0;
    }
    if (verbose)
        print_runs(&prepared.sub.plan, &prepared.runs, stderr);
    json_set_text(prepared.sub.plan.head, "command_line", command_line);

    /* From here on there is something to cancel, so Ctrl-C waits until we can do that. */
    AUTO_CLOSE interrupts = attended ? open_interrupts(&prepared.sub.plan) : -1;
    enum round_result result =
        submission_send(&prepared, &call->answers, verbose, attended ? NULL : print_id, err);
    if (result == ROUND_OVERTAKEN && earlier_try(call) > 0)
        return rejoin(call, attended, err);
    if (result != ROUND_SENT && result != ROUND_FULL)
        return -1;
    if (result == ROUND_FULL)
        note("%s", err->message);
    panes_open(&call->store, &prepared.sub.plan, attended);
    return attended ? attend(call, &prepared, interrupts, err) : result == ROUND_FULL;
}

int launch_from_arguments(struct invocation *call, bool attended, struct error *err)
{
    AUTO_PLAN plan = {0};

    if (config_load(&call->config, err) < 0 ||
        plan_from_arguments(&plan, &call->config, &call->args, err) < 0)
        return -1;
    if (!option_is_set(&call->args, OPTION_EXPECT))
        return launch_plan(call, &plan, attended, err);
    long seconds = plan_expected_wait(&plan, &call->answers, err);
    return seconds < 0 ? -1 : printf("%ld", seconds) < 0;
}
