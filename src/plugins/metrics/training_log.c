/*
 * The source for any other table or JSON lines that a program writes. Their content tells the
 * format, since log.txt may be either, and whether they are metrics at all.
 */
#include <ctype.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/file.h"
#include "os/path.h"
#include "plugins/metrics/csv_file.h"
#include "plugins/metrics/json_line.h"
#include "plugins/metrics/reader.h"

enum {
    SAMPLE_BYTES = 64 << 10,
    SAMPLE_ROWS = 100
};

static const char *const splits[] = {"split", "phase", "mode", "stage", "subset", NULL};
static const char *const tags[] = {"metric", "name", "tag", "key", NULL}; /* Beside a `value`. */
static const char *const example_columns[] = {
    "id",    "idx",    "index",      "sample",   "sample_id", "example_id", "image_id",
    "image", "file",   "filename",   "path",     "label",     "class",      "target",
    "y",     "y_true", "y_pred",     "actual",   "pred",      "predicted",  "prediction",
    "text",  "prompt", "completion", "response", "question",  "answer",     NULL};
static const char *const example_files[] = {"pred",    "preds",       "prediction",  "predictions",
                                            "samples", "generations", "completions", "submission",
                                            "data",    "dataset",     "datasets",    NULL};
static const char *const usual_metrics[] = {
    "loss", "acc",  "accuracy", "lr",  "reward", "return", "ppl", "perplexity", "top", "map",
    "auc",  "bleu", "wer",      "mse", "mae",    "rmse",   "iou", "psnr",       NULL};

/* Words are runs of letters, so "account" is not "acc". */
static bool has_word(const char *text, const char *const *words)
{
    for (size_t length; *text; text += MAX(length, 1)) {
        for (length = 0; isalpha((unsigned char)text[length]);)
            length++;
        for (const char *const *word = words; length && *word; word++)
            if (strlen(*word) == length && strncasecmp(text, *word, length) == 0)
                return true;
    }
    return false;
}

static bool is_one_of(const char *name, const char *const *words)
{
    for (; *words; words++)
        if (strcasecmp(name, *words) == 0)
            return true;
    return false;
}

static bool has_ending(const char *path, const char *const *endings)
{
    return is_one_of(strrchr(path, '.') ?: "", endings);
}

static bool is_candidate(const char *path)
{
    return has_ending(path, WORDS(".csv", ".tsv", ".jsonl", ".ndjson", ".log")) ||
           (has_ending(path, WORDS(".txt", ".json")) && source_is_named_as_log(path) &&
            !has_word(path_name(path), WORDS("args", "config", "params", "hparams")));
}

static bool is_label(const char *name)
{
    return is_one_of(name, splits) || is_one_of(name, tags);
}

/* The text of such a field without its quotes, or NULL. */
static char *label_in(const struct metric_row *row, const char *const *names)
{
    for (const struct metric_field *at = row->fields; at && at < row->fields + row->count; at++)
        if (metric_field_is_text(at) && at->text.length > 2 && is_one_of(at->name.data, names))
            return xstrndup(at->text.data + 1, at->text.length - 2);
    return NULL;
}

/* Rows for train and val in turn must not make one curve. Other text is no metric. */
static void apply_labels(struct metric_row *row)
{
    AUTO_FREE char *split = label_in(row, splits);
    AUTO_FREE char *tag = label_in(row, tags);
    AUTO_FREE char *prefix = split ? xformat("%s/", split) : NULL;

    for (size_t i = row->count; i-- > 0;) {
        struct strbuf *name = &row->fields[i].name;
        if (metric_field_is_text(&row->fields[i])) {
            metric_row_remove(row, i);
            continue;
        }
        int axis = metric_axis_of(name->data);
        bool is_tagged = tag && strcasecmp(name->data, "value") == 0;
        if (axis != NO_AXIS)
            memcpy(name->data, metric_axes[axis], name->length);
        if (axis != NO_AXIS || (!prefix && !is_tagged))
            continue;
        AUTO_FREE char *plain = strbuf_take(name);
        strbuf_format(name, "%s%s", prefix ?: "", is_tagged ? tag : plain);
    }
}

struct training_log {
    struct csv_file table;
    bool is_known; /* Which format it has. */
    bool is_table;
    bool has_prose; /* So what is not in braces is no fault. */
    bool has_examples;
    bool is_sampled;
    struct strbuf name;
};

static void training_log_free(struct training_log *log)
{
    csv_file_free(&log->table);
    strbuf_free(&log->name);
}

static struct training_log training_log_new(struct metric_reader *reader,
                                            const struct metric_file *file, long attempt)
{
    return (struct training_log){{reader, file, attempt, .is_label = is_label},
                                 .has_prose = has_ending(file->path, WORDS(".txt", ".log"))};
}

static bool has_axis(const struct metric_row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (metric_axis_of(row->fields[i].name.data) != NO_AXIS && isfinite(row->fields[i].value))
            return true;
    return false;
}

static const char *parse_json(struct training_log *log, struct metric_row *row, const char *line,
                              off_t offset)
{
    const char *fault = json_line_parse(row, line, &log->name);

    for (size_t i = 0; log->is_sampled && i < row->count; i++)
        log->has_examples |= is_one_of(row->fields[i].name.data, example_columns);
    /* Such a first line holds the program's arguments. */
    if (offset <= log->table.file->from && !has_axis(row))
        row->count = 0;
    row->attempt = log->table.attempt;
    row->may_be_older = row->count;
    return log->has_prose && line[strspn(line, " \t")] != '{' ? NULL : fault;
}

static const char *parse_line(struct metric_row *row, char *line, off_t offset, void *context)
{
    struct training_log *log = context;

    if (!log->is_known)
        log->is_table = csv_file_has_heading(&log->table);
    log->is_known = true;
    const char *fault = log->is_table ? csv_file_parse_line(row, line, offset, &log->table)
                                      : parse_json(log, row, line, offset);
    if (!log->is_table || log->table.has_labels)
        apply_labels(row);
    return fault;
}

/* What the first rows of a file show. */
struct sample {
    long rows; /* With a step and a value. */
    long bad_lines;
    long stalls; /* Rows that are no further than the last with the same names. */
    bool has_usual_metric;
    json_t *places; /* By those names. */
};

static void take_row(struct sample *sample, const struct metric_row *row)
{
    AUTO_STRBUF names = {0};
    AUTO_JSON *place = json_object();
    bool has_moved = false;

    for (const struct metric_field *at = row->fields; at && at < row->fields + row->count; at++) {
        const char *name = at->name.data;
        if (metric_axis_of(name) != NO_AXIS || is_one_of(name, WORDS("batch", "batch_idx"))) {
            json_object_set_new_nocheck(place, name, json_real(at->value));
            continue;
        }
        strbuf_add_text(&names, name);
        sample->has_usual_metric = sample->has_usual_metric || has_word(name, usual_metrics);
    }
    if (!names.length || !has_axis(row))
        return;
    const json_t *before = json_object_get(sample->places, names.data);
    const char *axis;
    json_t *value;
    json_object_foreach (place, axis, value)
        has_moved = has_moved || json_number_value(value) > json_get_double(before, axis);
    sample->rows++;
    sample->stalls += before && !has_moved;
    json_object_set_nocheck(sample->places, names.data, place);
}

static void take_sample(struct sample *sample, struct training_log *log)
{
    const struct metric_file *file = log->table.file;
    struct metric_row *row = source_row(log->table.reader);
    AUTO_CLOSE fd = metric_file_open(file);
    AUTO_FREE char *text = xcalloc(SAMPLE_BYTES + 1, 1);
    ssize_t got = pread(fd, text, SAMPLE_BYTES, file->from);
    char *line = source_skip_bom(text);

    for (size_t length; line < text + got && sample->rows + sample->bad_lines < SAMPLE_ROWS;
         line += length + 1) {
        length = strcspn(line, "\r\n");
        bool is_open = line + length == text + got;
        if (is_open && got == SAMPLE_BYTES)
            break;
        line[length] = '\0';
        row->count = 0;
        if (length && parse_line(row, line, file->from + (line - text), log))
            sample->bad_lines += !row->count && !is_open;
        take_row(sample, row);
    }
    for (size_t i = 0; log->is_table && i < log->table.names.count; i++)
        log->has_examples |= is_one_of(log->table.names.items[i], example_columns);
}

/*
 * Predictions and datasets can have a step too. It takes two of three signs: the step goes on from
 * row to row; a usual metric is there; nothing speaks of single examples.
 */
static bool holds_metrics(const struct metric_file *file)
{
    AUTO_METRIC_READER scratch = {0};
    CLEANUP(training_log_free) struct training_log log = training_log_new(&scratch, file, 0);
    AUTO_JSON *places = json_object();
    struct sample sample = {.places = places};

    log.is_sampled = true;
    take_sample(&sample, &log);
    bool goes_on = sample.stalls * 3 <= sample.rows;
    bool has_examples = log.has_examples || has_word(file->name, example_files);
    return sample.rows && sample.rows >= sample.bad_lines &&
           goes_on + sample.has_usual_metric + !has_examples >= 2;
}

static void read_files(struct metric_reader *reader, const struct metric_scope *scope)
{
    for (const struct metric_file *at = scope->files; at && at < scope->files + scope->file_count;
         at++) {
        struct training_log log = training_log_new(reader, at, scope_attempt_of(scope, at));
        source_read_lines(reader, at, parse_line, &log);
        training_log_free(&log);
    }
}

const struct metric_source training_log_source = {is_candidate, read_files,
                                                  .recognises = holds_metrics};
