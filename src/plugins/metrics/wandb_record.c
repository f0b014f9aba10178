#include "plugins/metrics/wandb_record.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "plugins/metrics/json_line.h"
#include "plugins/metrics/number.h"
#include "plugins/metrics/protobuf.h"
#include "plugins/metrics/run_config.h"

enum {
    RECORD_HISTORY = BYTES(2),
    RECORD_SUMMARY = BYTES(3),
    RECORD_CONFIG = BYTES(5),
    RECORD_RUN = BYTES(17),
    RECORD_SENDER = BYTES(200),
    RUN_CONFIG = BYTES(4),
    LIST_ITEM = BYTES(1), /* Of a history, a summary or a configuration. */
    ITEM_KEY = BYTES(1),
    ITEM_NESTED_KEY = BYTES(2),
    ITEM_JSON = BYTES(16),
    SORTED_ROWS = 100
};

void wandb_run_free(struct wandb_run *run)
{
    strbuf_free(&run->name);
    strbuf_free(&run->json);
}

/* Fills the run's `name` and `json`. False after the last. */
static bool take_item(struct wandb_run *run, struct bytes *list, char separator)
{
    for (struct wire_field item = {0}, field = {0}; take_field(list, &item);) {
        run->name.length = run->json.length = 0;
        while (item.key == LIST_ITEM && take_field(&item.bytes, &field)) {
            bool is_key = field.key == ITEM_KEY || field.key == ITEM_NESTED_KEY;
            if (is_key && run->name.length)
                strbuf_add_char(&run->name, separator);
            if (is_key || field.key == ITEM_JSON)
                strbuf_add(is_key ? &run->name : &run->json, field.bytes.at, field.bytes.length);
        }
        if (run->name.length && run->json.length)
            return true;
    }
    return false;
}

static void read_config(struct wandb_run *run, struct bytes list)
{
    while (take_item(run, &list, '.'))
        if (!text_after(run->name.data, "_wandb"))
            run_config_add_yaml(run->reader, run->name.data, &run->json, "W&B's configuration");
}

/* The width of an image or the rows of a table are no metrics. Nor is text. */
static void drop_media(struct metric_row *row)
{
    AUTO_JSON *media = NULL;

    for (size_t i = row->count; i-- > 0;) {
        const struct metric_field *field = &row->fields[i];
        if (!metric_field_is_text(field))
            continue;
        if (text_ends_with(field->name.data, "/_type"))
            json_object_setn_new_nocheck(media = media ?: json_object(), field->name.data,
                                         field->name.length - strlen("/_type"), json_true());
        metric_row_remove(row, i);
    }
    for (size_t i = row->count; media && i-- > 0;) {
        const char *name = row->fields[i].name.data;
        const char *end = strchr(name, '/');
        while (end && !json_object_getn(media, name, (size_t)(end - name)))
            end = strchr(end + 1, '/');
        if (end)
            metric_row_remove(row, i);
    }
}

/* Lightning logs trainer/global_step, and Transformers train/global_step. */
static int own_axis(struct metric_field *field)
{
    const char *name = field->name.data;
    int axis = metric_axis_of(text_after(name, "trainer/") ?: text_after(name, "train/") ?: name);

    if (axis != NO_AXIS) {
        field->name.length = 0;
        strbuf_add_text(&field->name, metric_axes[axis]);
    }
    return axis;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct metric_field *)a)->name.data,
                  ((const struct metric_field *)b)->name.data);
}

static void read_values(struct wandb_run *run, struct bytes list)
{
    struct metric_row *row = source_row(run->reader);
    double step = NAN;
    char *rest;

    while (take_item(run, &list, '/')) {
        if (*run->name.data != '_')
            json_value_parse(row, run->json.data, &run->name);
        else if (text_equal(run->name.data, "_step"))
            step = number_read(run->json.data, &rest);
        else if (text_equal(run->name.data, "_timestamp"))
            row->time = number_read(run->json.data, &rest);
    }
    drop_media(row);
    /* W&B's own step only counts the calls, unless the program gives it. */
    for (size_t i = 0; i < row->count; i++) {
        int axis = own_axis(&row->fields[i]);
        step = axis == NO_AXIS || text_equal(metric_axes[axis], "epoch") ? step : NAN;
    }
    /* The items come in any order, and the first rows decide that of a table's columns. */
    if (row->count && run->row_count++ < SORTED_ROWS)
        qsort(row->fields, row->count, sizeof *row->fields, compare_names);
    if (row->count && !isnan(step))
        metric_row_add(row, "step", step);
    row->attempt = run->attempt;
    /* That count begins anew in each offline attempt, which is no sign of starting over. */
    row->may_be_older = true;
    source_report(run->reader);
}

void wandb_record_read(struct wandb_run *run, const void *data, size_t length)
{
    struct bytes record = {data, length};
    struct bytes summary = {0};
    bool has_sender = false;

    for (struct wire_field field = {0}, member = {0}; take_field(&record, &field);) {
        if (field.key == RECORD_HISTORY)
            read_values(run, field.bytes);
        if (field.key == RECORD_CONFIG)
            read_config(run, field.bytes);
        while (field.key == RECORD_RUN && take_field(&field.bytes, &member))
            if (member.key == RUN_CONFIG)
                read_config(run, member.bytes);
        if (field.key == RECORD_SUMMARY)
            summary = field.bytes;
        has_sender = has_sender || field.key == RECORD_SENDER;
    }
    /* A summary that the program did not send only repeats the history. */
    if (has_sender && summary.length)
        read_values(run, summary);
}
