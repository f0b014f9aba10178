#include "client/view/report.h"

#include <stdatomic.h>
#include <string.h>

#include "base/units.h"
#include "client/view/influence.h"
#include "client/view/listing.h"
#include "client/view/page.h"
#include "client/view/page_run.h"
#include "client/view/page_table.h"
#include "client/view/rows.h"
#include "client/view/run_metrics.h"
#include "os/clock.h"
#include "os/pool.h"

/* The more runs share a chart, the less detail each needs, so the page grows slowly. */
enum {
    BUCKETS_A_CHART = 20000,
    FEWEST_BUCKETS = 16,
    MOST_BUCKETS = 512,
    MOST_READERS = 8,
    RUNS_AT_A_TIME = 256,
    TELL_SECONDS = 3,
    /* Of a page. Its table has every run, but the details of thousands would not open. */
    MOST_DETAILED = 1000,
    DETAILED_OF_MORE = 200,
    DETAILED_FAILURES = 50
};

/* Shared by the threads that read the curves, each of which fills in rows of its own. */
struct reading {
    const struct row_list *list;
    const size_t *positions; /* In the list, of these rows. */
    size_t count;            /* Of all that are to be read. */
    json_t *rows;
    struct curve_request request;
    atomic_long bytes;
    atomic_long runs;
    _Atomic double tell_at;
};

static void tell_progress(size_t count, void *context)
{
    struct reading *reading = context;
    long bytes = atomic_fetch_add(&reading->bytes, (long)count) + (long)count;
    double due = reading->tell_at;
    double now = clock_steady();

    if (now < due || !atomic_compare_exchange_strong(&reading->tell_at, &due, now + TELL_SECONDS))
        return;
    AUTO_FREE char *size = size_format(bytes);
    note("reading metrics: %s so far, %ld of %zu runs done", size, (long)reading->runs,
         reading->count);
}

static void read_curves(size_t position, size_t worker, void *context)
{
    struct reading *reading = context;
    json_t *row = json_array_get(reading->rows, position);
    const struct row_source *source = &reading->list->sources[reading->positions[position]];

    (void)worker;
    json_object_set_new(
        row, "curves",
        run_curves(source->sub, &source->sub->runs[source->index - 1], &reading->request));
    reading->runs++;
    tell_progress(0, reading);
}

static json_t *describe_origin(const struct submission *sub)
{
    AUTO_FREE char *code = plan_describe_code(&sub->plan);
    AUTO_STRVEC tags = {0};

    labels_tags(&sub->labels, 0, &tags);
    return json_pack("{sIsososososo sf}", "id", (json_int_t)sub->plan.id, "name",
                     json_text(plan_name(&sub->plan)), "project",
                     json_text(plan_project(&sub->plan)), "code", json_text(code), "tags",
                     json_words(strvec_words(&tags)), "note",
                     json_text(labels_note(&sub->labels, 0)), "submitted",
                     json_get_double(sub->plan.head, "time"));
}

/* All but the runs and their means. At the top it has the keys of its first submission. */
static json_t *describe_head(const struct row_list *list)
{
    AUTO_COLUMNS columns = columns_choose(list);
    AUTO_JSON *seen = json_object();
    json_t *head = json_pack("{s[]s[]s[]s[]}", "submissions", "differs", "params", "metrics");
    json_t *submissions = json_object_get(head, "submissions");

    for (size_t i = 0; i < list->count; i++) {
        const struct submission *sub = list->sources[i].sub;
        AUTO_FREE char *id = xformat("%ld", sub->plan.id);
        if (!json_object_get(seen, id))
            json_array_append_new(submissions, describe_origin(sub));
        json_set_bool(seen, id, true);
    }
    rows_sort(submissions, "id", NULL);
    json_object_update(head, json_array_get(submissions, 0));
    json_set_double(head, "written", clock_now());
    json_object_set_new(head, "importance", influence_describe(list));
    for (size_t i = 0; i < columns.count; i++) {
        const struct row_column *column = &list->columns[columns.positions[i]];
        json_array_append_new(json_object_get(head, row_group_keys[column->group]),
                              json_text(column->name));
    }
    return head;
}

/* With no "<" in it, nothing in a page's data can end its element. JSON has one only in strings. */
static void put_text(const struct report *report, const char *json, FILE *out)
{
    for (const char *at = json; *at;) {
        size_t plain = strcspn(at, report->as_page ? "<" : "");
        fwrite(at, 1, plain, out);
        fputs(at[plain] ? "\\u003c" : "", out);
        at += plain + (at[plain] != '\0');
    }
}

static void put_data(const struct report *report, const json_t *data, bool leave_open, FILE *out)
{
    AUTO_STRBUF text = {0};

    json_write_public(&text, data);
    strbuf_set_length(&text, text.length - leave_open);
    put_text(report, text.data, out);
}

static void put_table(const struct report *report, const struct row_list *list, FILE *out)
{
    AUTO_STRBUF text = {0};

    page_table_write(&text, list, page_run_masked);
    put_text(report, text.data, out);
}

static bool has_thinned_curve(const json_t *row)
{
    const char *name;
    json_t *curve;

    json_object_foreach (json_object_get(row, "curves"), name, curve)
        if (json_object_get(curve, "thinned_from"))
            return true;
    return false;
}

/* The positions of the runs that get their curves and attempts. */
static size_t *choose_detailed(const struct report *report, size_t *count)
{
    const struct row_list *list = report->runs;
    bool takes_all = !report->as_page || list->count <= MOST_DETAILED;
    size_t *positions = NULL;
    size_t failures = 0;

    *count = 0;
    for (size_t i = 0; i < list->count; i++) {
        enum state state = list->sources[i].sub->runs[list->sources[i].index - 1].state;
        bool went_wrong = state == STATE_FAILED || state == STATE_TIMEOUT || state == STATE_LOST;
        if (takes_all || i < DETAILED_OF_MORE || (went_wrong && failures++ < DETAILED_FAILURES))
            *APPEND(positions, *count) = i;
    }
    return positions;
}

static void put_runs(const struct report *report, const size_t *positions, size_t count, FILE *out)
{
    size_t share = BUCKETS_A_CHART / MAX(count, 1) / 2 * 2;
    struct reading reading = {report->runs, .count = count, .tell_at = clock_steady() + 1};
    AUTO_ROW listed = {.list = report->runs};
    bool is_thinned = false;

    reading.request = (struct curve_request){MIN(MAX(share, FEWEST_BUCKETS), MOST_BUCKETS),
                                             {.is_last = true},
                                             tell_progress,
                                             &reading,
                                             .is_exact = !report->as_page};
    for (size_t first = 0; first < count && !ferror(out); first += RUNS_AT_A_TIME) {
        AUTO_JSON *rows = reading.rows = json_array();
        reading.positions = positions + first;
        for (size_t i = first; i < MIN(first + RUNS_AT_A_TIME, count); i++) {
            row_read(&listed, positions[i]);
            json_array_append_new(rows, page_run_masked(&listed));
        }
        pool_run(json_array_size(rows), MOST_READERS, read_curves, &reading);
        for (size_t i = 0; i < json_array_size(rows); i++) {
            is_thinned = is_thinned || has_thinned_curve(json_array_get(rows, i));
            if (report->as_page)
                page_run_trim(json_array_get(rows, i));
            fputs(first + i ? "," : "", out);
            put_data(report, json_array_get(rows, i), false, out);
        }
    }
    if (is_thinned && !report->as_page)
        note("long curves are thinned, and have 'thinned_from'; 'stint metrics' has every value");
}

static void put_means(const struct report *report, FILE *out)
{
    AUTO_ROW listed = {.list = report->runs};
    AUTO_ROW_LIST list = {0};

    for (size_t i = 0; report->means && i < report->runs->count; i++) {
        row_read(&listed, i);
        AUTO_JSON *run = page_run_masked(&listed);
        means_add(report->means, run);
    }
    AUTO_JSON *groups = report->means ? means_finish(report->means) : json_array();
    row_list_add_described(&list, groups);
    if (report->as_page)
        put_table(report, &list, out);
    else
        put_data(report, groups, false, out);
}

void report_write(const struct report *report, FILE *out)
{
    AUTO_JSON *head = describe_head(report->runs);
    AUTO_STRBUF start = {0};
    size_t count;
    AUTO_FREE size_t *detailed = choose_detailed(report, &count);

    json_object_set_new(head, "mean_over",
                        report->means ? json_words(strvec_words(report->means->over))
                                      : json_array());
    note_unread_metrics(report->runs->with_notes);
    if (count < report->runs->count)
        note("the table has all %zu runs, but curves and attempts are left out for %zu; choose "
             "runs by --sort, --where or ids, or use 'stint ui'",
             report->runs->count, report->runs->count - count);
    if (report->as_page) {
        page_add_start(&start, false);
        fprintf(out, "%s<script id=\"data\" type=\"application/json\">", start.data);
    }
    put_data(report, head, true, out);
    if (report->as_page) {
        fputs(",\"table\":", out);
        put_table(report, report->runs, out);
    }
    fputs(",\"runs\":[", out);
    put_runs(report, detailed, count, out);
    fputs("],\"means\":", out);
    put_means(report, out);
    fputs(report->as_page ? "}\n</script>\n" : "}\n", out);
}
