#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/folder_check.h"
#include "client/cli/follow.h"
#include "client/submit/cancel_resume.h"
#include "client/submit/create.h"
#include "client/submit/job_request.h"
#include "client/view/table.h"
#include "client/view/words.h"
#include "config/resolve.h"
#include "config/search_check.h"
#include "core/settings.h"
#include "os/file.h"
#include "os/signals.h"
#include "store/records.h"

extern const char asset_check_node_sh[];

enum {
    PROBE_MINUTES = 5
};

struct checkup {
    struct invocation *call;
    json_t *findings;
    double patience; /* For each job, in seconds. */
    bool failed;
};

/* `status` is ok, warning or failed. `host` and `fix` may be NULL. Prints it, unless for --json. */
static void checkup_add(struct checkup *checkup, const char *check, const char *host,
                        const char *status, const char *detail, const char *fix)
{
    fix = fix && *fix ? fix : NULL;
    json_array_append_new(checkup->findings,
                          json_pack("{sososososo}", "check", json_text(check), "host",
                                    json_text(host), "status", json_text(status), "detail",
                                    json_text(detail), "fix", json_text(fix)));
    checkup->failed = checkup->failed || text_equal(status, "failed");
    if (option_is_set(&checkup->call->args, "json"))
        return;
    print_line("%-8s %-14s %s%s%s", status, check, host ? host : "", host ? ": " : "", detail);
    if (fix)
        print_line("%-8s %-14s %s", "", "to fix:", fix);
    fflush(stdout);
}

static json_t *probe_command(const json_t *settings)
{
    const char *script = spec_run_text(settings);
    AUTO_FREE char *word = script ? xstrndup(script, strcspn(script, " \t\n"))
                                  : xstrdup(json_text_at(spec_run(settings), 0));
    AUTO_FREE char *gpus = xformat("%ld", MAX(settings_shape(settings).gpus_per_node, 0));
    /* "" where only running the script would tell. */
    const char *program = strpbrk(word, "=$\"'\\({<>|&;#~*`") ? "" : word;

    return json_words(
        WORDS(script ? "bash" : "sh", "-c", asset_check_node_sh, "check", program, gpus));
}

/* Each node still looks for the files, but copies none. */
static void leave_data_in_place(json_t *layers, const json_t *settings)
{
    json_t *sets = json_deep_copy(spec_data(settings));
    const char *name;
    json_t *set;

    json_object_foreach (sets, name, set) {
        json_set_bool(set, "stage", false);
        json_set_bool(set, "extract", false);
    }
    if (sets)
        json_object_set_new(json_ensure_object(layers, "flags"), KEY(data), sets);
}

/* The task's first run, with its resources and environment, but short, quiet and tried once. */
static int plan_probe(struct plan *probe, const struct plan *plan, struct error *err)
{
    const struct stage *stage = &plan->stages[plan->stage_count - 1];
    json_t *layers = json_deep_copy(stage->layers);
    json_t *over = json_ensure_object(layers, "resolved");
    AUTO_JSON *params = plan_example_params(plan, ranges_at(&stage->runs, 0));
    AUTO_FREE char *name = xformat("check-%s", plan_name(plan));
    AUTO_FREE char *minutes = xformat("%d", PROBE_MINUTES);
    long limit = spec_time(stage->settings);
    const char *key;
    json_t *value;

    for (const char *const *unwanted =
             WORDS(KEY(args), KEY(zip), KEY(warn), KEY(resumable), KEY(retries), KEY(stall),
                   KEY(checkpoint), KEY(notify), KEY(notify_on), KEY(mail_type), KEY(metrics),
                   KEY(trials), KEY(drop_caches), KEY(tmux), KEY(node_rank), KEY(master),
                   KEY(preflight), KEY(needs), KEY(gather), KEY(time_min), KEY(spare_nodes));
         *unwanted; unwanted++)
        json_object_set_new(over, *unwanted, json_null());
    search_leave_out(over);
    json_object_foreach (params, key, value)
        json_object_set_new(json_ensure_object(over, KEY(params)), key, json_pack("[O]", value));
    if (!limit || limit > 60L * PROBE_MINUTES)
        json_set_text(over, KEY(time), minutes);
    leave_data_in_place(layers, stage->settings);
    json_set_text(over, KEY(job_name), name);
    json_object_set_new(over, KEY(run), probe_command(stage->settings));
    json_object_set(json_ensure_object(layers, "flow"), KEY(params), spec_params(over));
    json_object_del(json_object_get(layers, "flow"), KEY(zip));
    probe->head = json_copy(plan->head);
    json_object_del(probe->head, "blocks");
    json_object_del(probe->head, "sweep");
    json_object_set_new(probe->head, "stages", json_pack("[o]", layers));
    json_set_long(probe->head, "runs", 1);
    return plan_index(probe, err);
}

static void check_folders(struct checkup *checkup, const struct plan *probe, int interrupts)
{
    static const char move_store[] = "export STINT_HOME as a folder on a disk that the nodes share";
    static const char move_runs[] =
        "set runs_dir to a folder on a shared disk that jobs may write to";
    static const char *const faults[][2] = {
        [DISK_NO_STORE] = {"cannot see the store", move_store},
        [DISK_STORE_NOEXEC] = {"may not run programs from the store", move_store},
        [DISK_NO_RUNS] = {"cannot see the run folder", move_runs},
        [DISK_RUNS_READ_ONLY] = {"cannot write in the run folder", move_runs}};
    struct disk_check_request request = {probe->stages[0].settings, plan_runs_dir(probe),
                                         checkup->patience, interrupts};
    AUTO_ERROR err = {0};
    enum disk_check found = check_shared_disk(&checkup->call->answers, &request, &err);

    if (found == DISK_FINE) {
        checkup_add(checkup, "folders", NULL, "ok", "the nodes share the store and the run folder",
                    NULL);
    } else if (found == DISK_UNKNOWN) {
        checkup_add(checkup, "job", NULL, "failed", err.message,
                    "see what is free with 'stint info', or raise --max-wait");
    } else {
        AUTO_FREE char *detail =
            xformat("a node %s, %s", faults[found][0],
                    found < DISK_NO_RUNS ? checkup->call->store.home : request.runs_dir);
        checkup_add(checkup, "folders", NULL, "failed", detail, faults[found][1]);
    }
}

static void collect_output(long rank, enum log_stream stream, const char *data, size_t length,
                           void *context)
{
    struct strbuf *streams = context;

    (void)rank;
    if (stream == LOG_OUT || stream == LOG_ERR)
        strbuf_add(&streams[stream == LOG_ERR], data, length);
}

/* Adds what one node reported. False if it reported nothing. */
static bool read_node(struct checkup *checkup, const struct submission *sub, long node,
                      char **complaint)
{
    struct shape shape = settings_shape(sub->plan.stages[0].settings);
    const struct attempt *last = attempts_last(&sub->runs[0].attempts);
    AUTO_FREE char *records = records_folder(&sub->plan, 1);
    struct log_reader *reader = log_reader_open(records, last ? last->number : 1, shape.nodes,
                                                shape.ranks_per_node, node * shape.ranks_per_node);
    struct strbuf streams[2] = {{0}, {0}};
    AUTO_STRVEC lines = {0};
    bool reported = false;

    log_reader_drain(reader, collect_output, streams);
    log_reader_close(reader);
    AUTO_FREE char *output = strbuf_take(&streams[0]);
    AUTO_FREE char *errors = text_trim(strbuf_take(&streams[1]));
    if (*errors && !*complaint)
        *complaint = xstrdup(strrchr(errors, '\n') ? strrchr(errors, '\n') + 1 : errors);
    strvec_split(&lines, output, '\n');
    for (size_t i = 0; i < lines.count; i++) {
        const char *mark = strstr(lines.items[i], "stint-check\t");
        AUTO_STRVEC fields = {0};
        strvec_split(&fields, mark ? mark : "", '\t');
        if (fields.count != 6)
            continue;
        checkup_add(checkup, fields.items[2], fields.items[1], fields.items[3], fields.items[4],
                    fields.items[5]);
        reported = true;
    }
    return reported;
}

static void read_outcome(struct checkup *checkup, const struct submission *sub)
{
    const json_t *settings = sub->plan.stages[0].settings;
    AUTO_FREE char *complaint = NULL;
    bool all_reported = true;

    for (long node = 0; node < settings_shape(settings).nodes; node++)
        all_reported = read_node(checkup, sub, node, &complaint) && all_reported;
    bool completed = sub->runs[0].state == STATE_COMPLETED;
    AUTO_FREE char *outcome = run_outcome(&sub->runs[0]);
    AUTO_FREE char *detail =
        xformat("run %s%ld.1 %s%s%s%s", ids_prefix(), sub->plan.id, outcome,
                completed && !all_reported ? ", but a node reported nothing" : "",
                !completed && complaint ? "; " : "", !completed && complaint ? complaint : "");
    AUTO_FREE char *fix =
        xformat("correct that step; 'stint logs %s%ld' has its output", ids_prefix(), sub->plan.id);
    if (completed && all_reported && spec_container(settings))
        checkup_add(checkup, "container", NULL, "ok", "it starts on every node", NULL);
    checkup_add(checkup, "job", NULL, completed && all_reported ? "ok" : "failed", detail,
                completed && all_reported ? NULL : fix);
}

static int run_probe(struct checkup *checkup, struct preparation *prepared, int interrupts,
                     struct error *err)
{
    struct scheduler_cache *answers = &checkup->call->answers;
    struct follow_options options = {
        .show_progress = true, .interrupts = interrupts, .patience = checkup->patience};
    AUTO_FREE char *command_line = shell_join(checkup->call->argv);
    AUTO_RANGES cancelled = {0};

    json_set_text(prepared->sub.plan.head, "command_line", command_line);
    if (submission_send(prepared, answers, false, NULL, err) != ROUND_SENT)
        return -1;
    AUTO_TARGET target = {.sub = prepared->sub, .runs = prepared->runs};
    prepared->sub = (struct submission){0};
    prepared->runs = (struct ranges){0};
    int ended = follow_runs(&target, answers, &options, err);
    if (ended > 0) {
        read_outcome(checkup, &target.sub);
        return 0;
    }
    AUTO_FREE char *outcome = run_outcome(&target.sub.runs[0]);
    submission_cancel(&target.sub, &target.runs, answers, &cancelled, NULL);
    if (ended == 0)
        error_set(err, "stopped waiting for run %ld.1 (%s); --max-wait allows longer",
                  target.sub.plan.id, outcome);
    return -1;
}

/* Submits `plan` with a probe in place of its command, and adds what the nodes say. */
static void check_nodes(struct checkup *checkup, const struct plan *plan)
{
    AUTO_PLAN probe = {0};
    AUTO_PREPARATION prepared = {0};
    AUTO_ERROR err = {0};

    if (plan_probe(&probe, plan, &err) < 0 ||
        submission_prepare(&prepared, &probe, &checkup->call->answers, true, &err) < 0) {
        checkup_add(checkup, "submission", NULL, "failed", err.message, NULL);
        return;
    }
    const json_t *settings = prepared.sub.plan.stages[0].settings;
    checkup_add(checkup, "submission", NULL, "ok",
                spec_data(settings)
                    ? "the folders, the code, the data and the environment are ready"
                    : "the folders, the code and the environment are ready",
                NULL);
    if (option_is_set(&checkup->call->args, "no-job"))
        return;
    AUTO_CLOSE interrupts = signals_open((const int[]){SIGINT, 0});
    if (platform_of(settings)->submit_probe)
        check_folders(checkup, &prepared.sub.plan, interrupts);
    if (!checkup->failed && run_probe(checkup, &prepared, interrupts, &err) < 0)
        checkup_add(checkup, "job", NULL, "failed", err.message, NULL);
}

static int check_main(struct invocation *call, struct error *err)
{
    const char *max_wait = option_text(&call->args, "max-wait");
    AUTO_PLAN plan = {0};
    AUTO_JSON *findings = json_array();
    long patience;

    if (!duration_parse(max_wait ? max_wait : "10m", &patience) || !patience)
        return error_usage(err, "--max-wait needs a time such as 90s or 1h, not '%s'", max_wait);
    if (!call->args.words.count && !call->args.rest.count)
        strvec_add(&call->args.rest, "true");
    if (config_load(&call->config, err) < 0 ||
        plan_from_arguments(&plan, &call->config, &call->args, err) < 0)
        return -1;
    struct checkup checkup = {call, findings, (double)patience, false};
    const json_t *settings = plan.stages[plan.stage_count - 1].settings;
    AUTO_FREE char *summary = xformat("%ld run%s with profile %s", plan.run_count,
                                      plural(plan.run_count), spec_profile(settings));
    checkup_add(&checkup, "configuration", NULL, "ok", summary, NULL);
    const struct platform *platform = platform_of(settings);
    AUTO_FREE char *accepted = xformat("%s %s", platform->title,
                                       platform->is_cluster ? "accepts the request" : "has them");
    if (job_request_check(&call->answers, settings, err) < 0)
        checkup_add(&checkup, "resources", NULL, "failed", err->message, NULL);
    else if (platform->test_request && platform->test_request(settings, err) < 0)
        checkup_add(&checkup, "resources", NULL, "failed", err->message,
                    "compare the account, QoS, partition, GPUs and memory with 'stint info'");
    else
        checkup_add(&checkup, "resources", NULL, "ok", accepted, NULL);
    if (!checkup.failed)
        check_nodes(&checkup, &plan);
    if (option_is_set(&call->args, "json"))
        print_json(findings);
    return checkup.failed;
}

const struct subcommand check_command = {
    .name = "check",
    .purpose = TO_MAINTAIN,
    .usage = "[TASK] [NAME=VALUES...] [OPTIONS] [-- COMMAND...]",
    .summary = "Prove that a task can start on a node.",
    .details = "It checks the configuration, the request, the folders and the data, and then, "
               "in a short job, each node's environment, container and GPUs. The task's command is "
               "not run. With no task it checks the defaults and the profile. It exits 1 if "
               "anything fails.",
    .examples = "stint check train\nstint check -P campus --gpus 1",
    .common = WORDS(KEY(profile), KEY(partition), KEY(account), KEY(time), KEY(gpus),
                    KEY(cpus_per_task), KEY(mem), "no-job", "max-wait"),
    .options =
        OPTIONS(OPTION_JSON, {"no-job", 0, NULL, "Check only what needs no job."},
                {"max-wait", 0, "TIME", "Cancel a job that has not ended by then. Default: 10m."}),
    .most_words = 1,
    .takes_settings = true,
    .main = UNLESS_CLIENT(check_main),
};
