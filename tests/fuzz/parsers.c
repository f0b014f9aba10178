/* One libFuzzer target for every parser of ours. The input's first letter chooses which. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "client/view/conditions.h"
#include "config/cases_table.h"
#include "config/config.h"
#include "config/flags.h"
#include "config/hydra_sweep.h"
#include "config/job_list.h"
#include "config/script.h"
#include "config/wandb_sweep.h"
#include "core/command.h"
#include "core/exception.h"
#include "core/forms.h"
#include "core/plan.h"
#include "core/script.h"
#include "core/search.h"
#include "core/settings.h"
#include "core/strict.h"
#include "core/template.h"
#include "core/trials.h"
#include "core/wandb_config.h"
#include "os/file.h"
#include "platform/slurm/job.h"
#include "platform/slurm/queue.h"
#include "plugins/metrics/event.h"
#include "plugins/metrics/json_line.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/reader.h"
#include "plugins/metrics/wandb_record.h"

static void settings_file(struct strbuf *text)
{
    AUTO_CONFIG config = {0};
    AUTO_ERROR err = {0};

    source_normalize(text);
    if (config_parse(&config, "stint.yaml", text, &err) < 0 && !err.is_usage)
        abort();
}

static void command_line(struct strbuf *text)
{
    AUTO_ARGUMENTS args = {0};
    AUTO_STRVEC words = {0};
    AUTO_ERROR err = {0};

    strvec_split(&words, strbuf_text(text), ' ');
    if (arguments_parse(&args, strvec_words(&words), NULL, true, &err) == 0)
        settings_shape(args.settings.values);
}

static int accept_job(const struct layer *job, void *context, struct error *err)
{
    (void)context;
    (void)err;
    return job->values ? 0 : -1;
}

static void job_list(struct strbuf *text)
{
    AUTO_ERROR err = {0};

    job_list_read("jobs", text, accept_job, NULL, &err);
}

static void script_header(struct strbuf *text)
{
    AUTO_LAYER task = {0};
    AUTO_STRVEC words = {0};
    AUTO_ERROR err = {0};

    if (script_parse(&task, platforms[0], "job.sh", "/", text, &(struct directives){0}, &words,
                     &err) < 0)
        return;
    const json_t *script = spec_script(task.values);
    AUTO_JSON *values = json_pack("{ss}", "j", "12");
    AUTO_FREE char *path = script_fill_pattern(json_get_text_or(script, "output", ""), values);
    script_interpreter(script, &words);
}

static void slurm_output(struct strbuf *text)
{
    slurm_probe_parse(strbuf_text(text), 0);
    for (int from_accounting = 0; from_accounting < 2; from_accounting++) {
        struct slurm_queue *queue = slurm_queue_parse(strbuf_text(text), from_accounting);
        struct job_status status = slurm_queue_status(queue, "7_2");
        job_status_free(&status);
        slurm_queue_free(queue);
    }
}

static void host_list(struct strbuf *text)
{
    AUTO_STRVEC hosts = {0};

    if (hostlist_expand(&hosts, strbuf_text(text)) && hosts.count &&
        !hostlist_has(strbuf_text(text), hosts.items[hosts.count - 1]))
        abort();
}

static void times_and_sizes(struct strbuf *text)
{
    AUTO_RANGES set = {0};
    long amount;

    ranges_parse(&set, strbuf_text(text));
    rungs_parse(strbuf_text(text));
    if (duration_parse(strbuf_text(text), &amount))
        free(duration_format((double)amount));
    if (size_parse(strbuf_text(text), &amount))
        free(size_format(amount));
}

static void event_log(struct strbuf *text)
{
    CLEANUP(journal_free) struct journal journal = {0};
    CLEANUP(run_free) struct run run = {.index = 1};
    AUTO_PLAN plan = {0};
    AUTO_ERROR err = {0};

    journal_add_entry(&journal, strbuf_text(text), text->length);
    run.ticket = journal_ticket(&journal, run.index);
    run_status(&run, NULL, 0);
    struct attempt *attempt = APPEND(run.attempts.items, run.attempts.count);
    attempt->number = 1;
    attempt_replay(attempt, strbuf_text(text), text->length);
    run_status(&run, NULL, 0);
    if (plan_parse(&plan, strbuf_text(text), text->length, &err) == 0 && plan.run_count > 0) {
        json_decref(plan_run_params(&plan, plan.run_count));
        json_decref(plan_run_settings(&plan, plan.run_count));
    }
}

static void program_output(struct strbuf *text)
{
    free(exception_in(strbuf_text(text)));
    CLEANUP(metric_row_free) struct metric_row row = {0};
    AUTO_STRBUF name = {0};
    AUTO_JSON *params = json_pack("{ss}", "lr", "1");
    AUTO_FREE char *printable = text_printable(strbuf_text(text));
    AUTO_FREE char *word = template_to_shell(strbuf_text(text), params);

    json_object_parse(&row, strbuf_text(text), &name);
    mllog_take_line(&(struct mllog){0}, strbuf_text(text));
}

/* Every format reads the same bytes: first a half, as if they were being written, and then all. */
static void metric_files(struct strbuf *text)
{
    char path[] = "/dev/shm/stint-fuzz-XXXXXX"; /* SQLite wants a file with a name. */
    AUTO_CLOSE fd = mkstemp(path);
    CLEANUP(metric_row_free) struct metric_row row = {0};
    struct metric_file files[] = {{"a/x", path, .folder = "a", .key = "a", .is_whole = true},
                                  {"b/x", path, .folder = "b", .key = "b", .from = 9}};
    struct metric_scope scope = {.attempts = &(struct metric_attempt){.number = 1},
                                 .attempt_count = 1,
                                 .files = files,
                                 .file_count = COUNT_OF(files)};
    AUTO_METRIC_READER reader = {.cursors = json_object(), .scope = &scope, .objective = "b/a"};
    double value;

    event_parse(&row, text->data, text->length);
    number_in_words(strbuf_text(text), &value);
    number_in_text(strbuf_text(text), &value);
    for (reader.source = 0; reader.source < SOURCE_COUNT; reader.source++) {
        const struct metric_source *source = metric_sources[reader.source];
        json_object_clear(reader.cursors);
        for (size_t halves = 1; source->owns && halves <= 2; halves++) {
            file_write(path, text->data, text->length * halves / 2, 0600, NULL);
            reader.limits.is_last = halves == 2;
            if (source->count_rows)
                source->count_rows(&files[0], &files[1]);
            if (source->recognises)
                source->recognises(&files[0]);
            source->read(&reader, &scope);
        }
    }
    unlink(path);
}

/* Within a file, its sum would keep every change from the parser. */
static void wandb_record(struct strbuf *text)
{
    AUTO_METRIC_READER reader = {0};
    CLEANUP(wandb_run_free) struct wandb_run run = {.reader = &reader};

    wandb_record_read(&run, text->data, text->length);
}

static void run_string(struct strbuf *text)
{
    AUTO_JSON *params = json_pack("{ss}", "v", "a b");
    AUTO_STRVEC argv = {0};

    strvec_add_all(&argv, WORDS("bash", "-c", strbuf_text(text)));
    strict_command(&argv, true, "/dev/null");
    free(strict_explain(text, 1, 1));
    free(template_fill_script(strbuf_text(text), params));
}

static void hydra_override(struct strbuf *text)
{
    AUTO_HYDRA_VALUE value = {0};
    AUTO_HYDRA_VALUE again = {0};
    AUTO_STRVEC values = {0};
    AUTO_FREE char *one = hydra_one_value(strbuf_text(text));

    hydra_is_name(strbuf_text(text));
    if (hydra_parse(&value, strbuf_text(text)))
        for (int use = 1; use < 4; use++)
            hydra_expand(&value, "model", &(struct hydra_use){"/dev/null", use & 1, use & 2},
                         &values, NULL);
    if (*one && (!hydra_parse(&again, one) || again.kind == HYDRA_COMMAS))
        abort();
}

static void where(struct strbuf *text)
{
    CLEANUP(conditions_free) struct conditions conditions = {0};
    AUTO_JSON *runs =
        json_pack("[{s{ss}s{sf}si}]", "params", "a", "b", "metrics", "m", 0.5, "size", 1);
    AUTO_ROW_LIST list = {0};
    AUTO_ROW row = {.list = &list};
    AUTO_ERROR err = {0};

    row_list_add_described(&list, runs);
    row_read(&row, 0);
    if (conditions_parse(&conditions, strbuf_text(text), &err) == 0 &&
        !conditions_hold(&conditions, &row))
        conditions_check(&conditions, &err);
}

static void sweep_file(struct strbuf *text)
{
    AUTO_LAYER task = {0};
    AUTO_JSON *flags = json_pack("{si}", KEY(samples), 2);
    AUTO_JSON *params = json_object();
    AUTO_STRVEC words = {0};
    AUTO_STRBUF written = {0};
    AUTO_ERROR err = {0};
    const char *name;
    json_t *items;

    if (wandb_sweep_read(&task, "sweep.yaml", strbuf_text(text), flags, &words, &err) < 0)
        return;
    json_object_foreach (spec_params(task.values), name, items)
        json_set_text(params, name, json_text_at(items, 0));
    run_command_words(task.values, params, &words);
    AUTO_JSON *config = command_wandb_config(task.values, params);
    wandb_write_json(&written, config);
    AUTO_JSON *again = json_loads(written.data, 0, NULL);
    if (!again)
        abort();
}

static void table_of_cases(struct strbuf *text)
{
    AUTO_ERROR err = {0};
    AUTO_NODE *cases = cases_table_read("points.csv", strbuf_text(text), &err);
    AUTO_STRVEC words = {0};

    if (!cases && !err.is_usage)
        abort();
    for (const char *const *form = WORDS(FORM_NAMES, strbuf_text(text)); *form; form++)
        if (form_is_valid(*form))
            form_add_words(&words, *form, "n", strbuf_text(text));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static void (*const parsers[])(struct strbuf *) = {
        settings_file,   command_line, job_list,       script_header, slurm_output, host_list,
        times_and_sizes, event_log,    program_output, metric_files,  run_string,   hydra_override,
        where,           wandb_record, sweep_file,     table_of_cases};
    AUTO_STRBUF text = {0};

    if (size < 1 || data[0] < 'a' || data[0] >= 'a' + COUNT_OF(parsers))
        return 0;
    strbuf_add(&text, data + 1, size - 1);
    parsers[data[0] - 'a'](&text);
    return 0;
}
