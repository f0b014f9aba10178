#include "client/view/page_table.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "client/view/listing.h"
#include "client/view/scores.h"
#include "client/view/words.h"

enum {
    MOST_CELLS_IN_A_FILE = 1500000,
    ROWS_FOR_CONFIG = 20
};

struct page_column {
    struct strbuf cells;
    struct strbuf previous;
    bool is_left_out;
    bool has_secrets;
    json_t *harmless; /* Its keys are texts that masking has left alone. */
};

/* They follow the list's own columns, and those that were asked for follow them. */
enum figure {
    FIGURE_ATTEMPTS,
    FIGURE_SECONDS,
    FIGURE_STALE,
    FIGURE_COUNT
};

static bool is_plain(const char *text)
{
    for (; *text; text++)
        if (*text < ' ' || *text > '~' || *text == '"' || *text == '\\')
            return false;
    return true;
}

static void add_text(struct strbuf *out, const char *text)
{
    if (is_plain(text)) {
        strbuf_add_char(out, '"');
        strbuf_add_text(out, text);
        strbuf_add_char(out, '"');
        return;
    }
    AUTO_JSON *string = json_text(text);
    json_write_public(out, string);
}

/* 0 stands for the cell above. */
static void add_cell(struct page_column *column, const char *text)
{
    strbuf_separate(&column->cells, ",");
    if (strcmp(text, strbuf_text(&column->previous)) == 0) {
        strbuf_add_char(&column->cells, '0');
        return;
    }
    add_text(&column->cells, text);
    column->previous.length = 0;
    strbuf_add_text(&column->previous, text);
}

static void add_count(struct page_column *column, long count)
{
    AUTO_STRBUF text = {0};

    if (count)
        strbuf_add_number(&text, count);
    add_cell(column, strbuf_text(&text));
}

static bool is_number(const char *text)
{
    return !text[strspn(text, "0123456789.e-")];
}

/* Masking takes a run's whole description, so it is done only where a row has something new. */
static bool may_have_secret(const struct row *row, const struct page_column *columns)
{
    for (size_t i = ROW_NAME; i < row->list->column_count; i++) {
        const char *text = row_cell(row, i).text;
        if (text && !columns[i].is_left_out &&
            (columns[i].has_secrets || !columns[i].harmless ||
             (!is_number(text) && !json_object_get(columns[i].harmless, text))))
            return true;
    }
    return false;
}

static const char *masked_text(const json_t *masked, const struct row_column *known,
                               struct page_column *column, const char *text)
{
    const char *shown = json_get_text_or(
        known->group ? json_object_get(masked, row_group_keys[known->group]) : masked, known->name,
        text);

    column->harmless = column->harmless ?: json_object();
    column->has_secrets = column->has_secrets || !text_equal(shown, text);
    if (text_equal(shown, text))
        json_set_bool(column->harmless, text, true);
    return shown;
}

static void add_row(const struct row *row, struct page_column *columns, const json_t *masked)
{
    const struct row_list *list = row->list;
    struct page_column *figures = columns + list->column_count;
    long seconds = (long)(row->figures.elapsed + 0.5);

    for (size_t i = 0; i < list->column_count; i++) {
        struct row_cell cell = row_cell(row, i);
        if (columns[i].is_left_out)
            continue;
        AUTO_FREE char *number = cell.is_number ? number_in_six_digits(cell.text) : NULL;
        if (masked && cell.text)
            cell.text = masked_text(masked, &list->columns[i], &columns[i], cell.text);
        add_cell(&columns[i], number ?: cell.text ?: "");
    }
    /* Or the table would change every second. */
    if (text_equal(row_cell(row, ROW_STATE).text, state_names[STATE_RUNNING]))
        seconds -= seconds % 60;
    add_count(&figures[FIGURE_ATTEMPTS], row->figures.attempt);
    add_count(&figures[FIGURE_SECONDS], seconds);
    add_count(&figures[FIGURE_STALE], row->figures.stale);
}

static void add_asked(struct row *row, struct page_column *columns)
{
    const struct strvec *names = &row->list->style.names;

    for (size_t i = 0; i < names->count; i++) {
        AUTO_ROW_VALUE value = row_value(row, names->items[i]);
        add_cell(&columns[i], value.text ?: "");
    }
}

static void put_column(struct strbuf *out, const char *group, const char *name,
                       const struct page_column *column, bool is_usual)
{
    strbuf_format(out, "%s{\"group\":\"%s\",\"usual\":%s,\"name\":",
                  out->data[out->length - 1] == '[' ? "" : ",", group, is_usual ? "true" : "false");
    add_text(out, name);
    strbuf_add_text(out, ",\"cells\":[");
    strbuf_add(out, strbuf_text(&column->cells), column->cells.length);
    strbuf_add_text(out, "]}");
}

static bool is_chosen(const struct columns *chosen, size_t position)
{
    for (size_t i = 0; i < chosen->count; i++)
        if (chosen->positions[i] == position)
            return true;
    return false;
}

static void put_columns(struct strbuf *out, const struct row_list *list,
                        const struct page_column *columns, const struct columns *chosen)
{
    strbuf_add_text(out, ",\"columns\":[");
    for (size_t i = 0; i < chosen->count + list->column_count; i++) {
        bool is_usual = i < chosen->count;
        size_t at = is_usual ? chosen->positions[i] : i - chosen->count;
        if (!columns[at].is_left_out && is_usual == is_chosen(chosen, at))
            put_column(out, row_group_keys[list->columns[at].group], list->columns[at].name,
                       &columns[at], is_usual);
    }
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        put_column(out, "", WORDS("attempts", "time", "stale")[i], &columns[list->column_count + i],
                   false);
    for (size_t i = 0; i < list->style.names.count; i++)
        put_column(out, "asked", list->style.names.items[i],
                   &columns[list->column_count + FIGURE_COUNT + i], false);
    strbuf_add_text(out, "]}");
}

static void add_group(json_t *groups, const json_t *group)
{
    if (json_object_get(group, "spread"))
        json_array_append_new(groups, json_pack("{sOsOsO}", "runs", json_object_get(group, "runs"),
                                                "counted", json_object_get(group, "counted"),
                                                "spread", json_object_get(group, "spread")));
}

static json_t *describe_goals(const struct row_list *list)
{
    json_t *goals = json_array();

    for (enum row_field field = ROW_MINIMIZE; list->count && field <= ROW_MAXIMIZE; field++) {
        AUTO_STRVEC names = {0};
        strvec_split(&names, list->columns[field].first ?: "", '\n');
        for (size_t i = 0; i < names.count; i++) {
            AUTO_FREE char *name = xformat(
                "%s%s", list->columns[ROW_MEAN_OVER].filled ? MEAN_PREFIX : "", names.items[i]);
            if (row_list_find(list, ROW_METRICS, name) >= 0)
                json_array_append_new(goals, json_pack("{sosb}", "metric", json_text(name),
                                                       "maximize", field == ROW_MAXIMIZE));
        }
    }
    return goals;
}

/* Reading every run's would cost more than the whole table. */
static json_t *name_config(const struct row_list *list)
{
    AUTO_ROW row = {.list = list};
    AUTO_JSON *all = json_object();
    AUTO_STRVEC names = {0};

    for (size_t i = 0; i < list->count; i += list->count / ROWS_FOR_CONFIG + 1) {
        row_read(&row, i);
        json_object_update(all, (json_t *)row_config(&row));
    }
    json_get_keys(all, &names);
    return json_words(strvec_words(&names));
}

static struct columns usual_columns(struct row_list list)
{
    list.style.names = (struct strvec){0};
    return columns_choose(&list);
}

void page_table_write(struct strbuf *out, const struct row_list *list, row_masker *mask)
{
    AUTO_COLUMNS chosen = usual_columns(*list);
    size_t first_asked = list->column_count + FIGURE_COUNT;
    size_t count = first_asked + list->style.names.count;
    AUTO_FREE struct page_column *columns = xcalloc(count, sizeof *columns);
    bool is_huge = mask && count * list->count > MOST_CELLS_IN_A_FILE;
    AUTO_JSON *head =
        json_pack("{sI s[] s[] s[] s[] so so}", "count", (json_int_t)list->count, "best", "front",
                  "groups", "left_out", "goals", describe_goals(list), "config",
                  mask ? json_array() : name_config(list));
    const struct submission *sub = NULL;
    AUTO_ROW row = {.list = list};

    for (size_t i = 0; i < list->column_count; i++) {
        bool is_spare = is_huge && list->columns[i].group != ROW_FIELDS && !is_chosen(&chosen, i);
        columns[i].is_left_out = is_spare || !list->columns[i].filled || i == ROW_JOB_ID ||
                                 i == ROW_MINIMIZE || i == ROW_MAXIMIZE || i == ROW_MEAN_OVER;
        if (is_spare)
            json_array_append_new(json_object_get(head, "left_out"),
                                  json_text(list->columns[i].name));
    }
    for (size_t i = 0; i < list->count; i++) {
        row_read(&row, i);
        AUTO_JSON *masked =
            mask && row.source->sub && (row.source->sub != sub || may_have_secret(&row, columns))
                ? mask(&row)
                : NULL;
        sub = row.source->sub;
        add_row(&row, columns, masked);
        add_asked(&row, columns + first_asked);
        if (row_is_best(&row))
            json_array_append_new(json_object_get(head, "best"), json_integer((json_int_t)i));
        if (row.source->is_on_front)
            json_array_append_new(json_object_get(head, "front"), json_integer((json_int_t)i));
        if (!sub)
            add_group(json_object_get(head, "groups"), row.source->described);
    }
    json_write_public(out, head);
    strbuf_set_length(out, out->length - 1);
    put_columns(out, list, columns, &chosen);
    for (size_t i = 0; i < count; i++) {
        strbuf_free(&columns[i].cells);
        strbuf_free(&columns[i].previous);
        json_decref(columns[i].harmless);
    }
}
