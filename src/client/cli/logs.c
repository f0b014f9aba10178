#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "client/cli/follow.h"
#include "core/settings.h"
#include "os/file.h"
#include "os/progress.h"
#include "store/records.h"

static int check_choice(const struct target *target, const struct log_options *options,
                        struct error *err)
{
    const struct run *run = target_single(target);
    const struct attempt *last = run ? attempts_last(&run->attempts) : NULL;

    if (!last)
        return 0;
    AUTO_FACTS facts = attempt_facts(last);
    AUTO_FREE char *records = records_folder(&target->sub.plan, run->index);
    long ranks = attempt_agent_count(&facts) * facts.ranks_per_node;
    if (options->attempt > last->number && !options->follow)
        return error_usage(err, "there is no attempt %ld; this run has had %ld", options->attempt,
                           last->number);
    if (options->rank >= ranks)
        return error_usage(err, "there is no rank %ld; this run has %ld, counted from 0",
                           options->rank, ranks);
    if (!file_exists(records))
        note("the logs are gone from %s", records);
    return 0;
}

static void print_once(const struct target *target, struct log_options *options)
{
    AUTO_PROGRESS progress = {progress_unless_printing("reading logs"),
                              .total = (size_t)ranges_size(&target->runs)};
    size_t started = 0;

    RANGES_FOREACH (&target->runs, index) {
        progress_step(&progress);
        struct log_view *view = log_view_open(&target->sub, &target->sub.runs[index - 1], options);
        log_view_update(view);
        log_view_close(view);
        started += target->sub.runs[index - 1].attempts.count;
    }
    const json_t *reused = plan_reused(&target->sub.plan, ranges_at(&target->runs, 0));
    if (!started && reused)
        note("that work was done earlier; see: stint logs %s", json_get_text_or(reused, "id", ""));
    else if (!started)
        note("no output, since nothing has started; see: stint show %ld", target->sub.plan.id);
}

static int print_trial(const struct target *target, long trial, const struct log_options *options,
                       struct error *err)
{
    long only_rank = options->rank;
    const struct run *run = target_single(target);

    if (!run)
        return error_usage(err, "--trial needs one run, such as %ld.1", target->sub.plan.id);
    AUTO_JSON *settings = submission_run_settings(&target->sub, run->index);
    AUTO_FREE char *records = records_folder(&target->sub.plan, run->index);
    struct shape shape = settings_shape(settings);
    if (trial < 1 || trial > spec_trials(settings))
        return error_usage(err, "there is no trial %ld; this run has %ld", trial,
                           spec_trials(settings));
    for (long rank = 0; rank < shape.nodes * shape.ranks_per_node; rank++) {
        AUTO_FREE char *path = trial_log_path(records, trial, rank);
        AUTO_CLOSE fd =
            only_rank == ALL_RANKS || only_rank == rank ? file_open(path, O_RDONLY, 0) : -1;
        if (fd >= 0 && options->tail.is_set)
            lseek(fd, log_tail_start(fd, options->tail.value), SEEK_SET);
        for (AUTO_STRBUF chunk = {0}; fd >= 0 && fd_read_some(fd, &chunk, 1 << 16) > 0;
             strbuf_set_length(&chunk, 0))
            fwrite(chunk.data, 1, chunk.length, stdout);
    }
    return 0;
}

static int logs_main(struct invocation *call, struct error *err)
{
    const struct arguments *args = &call->args;
    struct log_options options = {.rank = ALL_RANKS,
                                  .as_json = option_is_set(args, "json"),
                                  .follow = option_is_set(args, "follow")};
    AUTO_TARGET target = {0};
    long trial = 0;

    options.hidden[LOG_OUT] = option_is_set(args, "stderr") && !option_is_set(args, "stdout");
    options.hidden[LOG_ERR] = options.hidden[LOG_NOTE] =
        option_is_set(args, "stdout") && !option_is_set(args, "stderr");
    options.one_node = option_is_set(args, "node");
    options.tail.is_set = option_is_set(args, "tail");
    if (option_number(args, "node", &options.node, err) < 0 ||
        option_number(args, "tail", &options.tail.value, err) < 0 ||
        option_number(args, "trial", &trial, err) < 0 ||
        option_number(args, "rank", &options.rank, err) < 0 ||
        option_number(args, "attempt", &options.attempt, err) < 0 ||
        target_open(&target, call, first_word(call), TARGET_OR_LATEST, err) < 0 ||
        check_choice(&target, &options, err) < 0)
        return -1;
    if (option_is_set(args, "attempt") && !options.attempt)
        return error_usage(err, "attempts count from 1");
    if (option_is_set(args, "trial"))
        return print_trial(&target, trial, &options, err);
    options.name_runs = !target_single(&target);
    fputs(options.as_json ? "[" : "", stdout);
    if (!options.follow)
        print_once(&target, &options);
    else if (follow_runs(&target, &call->answers, &(struct follow_options){.logs = &options}, err) <
             0)
        return -1;
    fputs(options.as_json ? "]\n" : "", stdout);
    return 0;
}

const struct subcommand logs_command = {
    .name = "logs",
    .purpose = TO_WATCH,
    .usage = "[ID] [OPTIONS]",
    .summary = "Print the output of all attempts.",
    .details = "With several runs or ranks, each line says whose it is.",
    .examples = "stint logs 42.3 --tail 50\nstint logs -f --rank 0",
    .common = WORDS("follow", "tail", "rank", "attempt", "stderr"),
    .options = OPTIONS({"follow", 'f', NULL, "Go on printing until the runs have ended."},
                       {"tail", 0, "N", "Only the last N lines of each run."},
                       {"rank", 0, "N", "Only this rank, counted from 0."},
                       {"node", 0, "N", "Only this node's ranks, counted from 0."},
                       {"trial", 0, "N", "Only this trial, rank after rank."},
                       {"attempt", 0, "N", "Only this attempt, counted from 1."},
                       {"stderr", 0, NULL, "Only standard error, and stint's notes."},
                       {"stdout", 0, NULL, "Only standard output, exactly as it was written."},
                       OPTION_STORE, OPTION_JOB, OPTION_JSON),
    .most_words = 1,
    .reach = REACH_LATEST,
    .conduct = CONDUCT_STREAMS,
    .main = logs_main,
};
