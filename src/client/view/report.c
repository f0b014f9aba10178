#include "client/view/report.h"

#include <stdatomic.h>
#include <string.h>

#include "base/units.h"
#include "client/view/describe.h"
#include "client/view/influence.h"
#include "client/view/listing.h"
#include "client/view/resource_use.h"
#include "client/view/rows.h"
#include "client/view/run_metrics.h"
#include "client/view/secrets.h"
#include "os/clock.h"
#include "os/pool.h"

extern const char asset_report_html[], asset_report_css[], asset_report_js[],
    asset_report_charts_js[], asset_report_search_js[];

/* The more runs share a chart, the less detail each needs, so the page grows slowly. */
enum {
    BUCKETS_A_CHART = 20000,
    FEWEST_BUCKETS = 16,
    MOST_BUCKETS = 512,
    MOST_READERS = 8,
    RUNS_AT_A_TIME = 256,
    TELL_SECONDS = 3
};

static double round_time(const struct submission *sub, long round)
{
    for (size_t i = 0; i < sub->journal.count; i++)
        if (sub->journal.entries[i].number == round)
            return sub->journal.entries[i].time;
    return json_get_double(sub->plan.head, "time");
}

/* A wait begins when the run is submitted or resumed, or when the attempt before it ends. */
static void add_waits(json_t *row, const struct submission *sub, const struct run *run)
{
    double previous_end = 0;

    for (size_t i = 0; i < run->attempts.count; i++) {
        json_t *attempt = json_array_get(json_object_get(row, "attempts"), i);
        double queued = round_time(sub, run->attempts.items[i].round);
        double started = json_get_double(attempt, "started");
        double measured = json_get_double(json_object_get(attempt, "usage"), "seconds");
        json_set_double(attempt, "queued", MIN(MAX(queued, previous_end), started));
        previous_end = MAX(json_get_double(attempt, "ended"), started + measured);
    }
    if (run->state == STATE_PENDING && run->ticket.round)
        json_set_double(row, "queued",
                        MAX(round_time(sub, run->ticket.round->number), previous_end));
}

static void add_use_in_words(const json_t *attempts)
{
    for (size_t i = 0; i < json_array_size(attempts); i++) {
        json_t *attempt = json_array_get(attempts, i);
        AUTO_STRVEC lines = {0};
        use_in_words(json_object_get(attempt, "usage"), &lines);
        json_object_set_new(attempt, "used", json_words(strvec_words(&lines)));
        json_object_del(attempt, "nodes");
    }
}

static json_t *describe_for_page(const struct row *listed)
{
    const struct submission *sub = listed->source->sub;
    const struct run *run = &sub->runs[listed->source->index - 1];
    json_t *row = row_describe(listed);

    describe_run_fully(row, sub, run);
    /* A report gets passed around, and `env` may hold a token. */
    secrets_mask(row);
    for (const char *const *key = WORDS("settings", "project", "code", "sbatch"); *key; key++)
        json_object_del(row, *key);
    add_waits(row, sub, run);
    add_use_in_words(json_object_get(row, "attempts"));
    return row;
}

/* Shared by the threads that read the curves, each of which fills in rows of its own. */
struct reading {
    const struct row_list *list;
    size_t first; /* In the list, of these rows. */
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
         reading->list->count);
}

static void read_curves(size_t position, size_t worker, void *context)
{
    struct reading *reading = context;
    json_t *row = json_array_get(reading->rows, position);
    const struct row_source *source = &reading->list->sources[reading->first + position];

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
static void put_data(const struct report *report, const json_t *data, bool leave_open, FILE *out)
{
    AUTO_STRBUF text = {0};

    json_write_public(&text, data);
    strbuf_set_length(&text, text.length - leave_open);
    for (const char *at = text.data; *at;) {
        size_t plain = strcspn(at, report->as_page ? "<" : "");
        fwrite(at, 1, plain, out);
        fputs(at[plain] ? "\\u003c" : "", out);
        at += plain + (at[plain] != '\0');
    }
}

static void drop_nulls(json_t *object)
{
    const char *key;
    json_t *value;
    void *next;

    json_object_foreach_safe(object, next, key, value) if (json_is_null(value))
        json_object_del(object, key);
}

/* Less than half is left, which decides whether a browser opens the page of a large sweep. */
static void trim_for_page(json_t *row)
{
    size_t i;
    json_t *attempt;

    drop_nulls(row);
    json_array_foreach (json_object_get(row, "attempts"), i, attempt) {
        json_t *seconds = json_object_get(json_object_get(attempt, "usage"), "seconds");
        json_object_set_new(attempt, "usage", json_pack("{sO*}", "seconds", seconds));
        json_object_del(attempt, "log");
        drop_nulls(attempt);
    }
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

static void put_runs(const struct report *report, FILE *out)
{
    const struct row_list *list = report->runs;
    size_t share = BUCKETS_A_CHART / list->count / 2 * 2;
    struct reading reading = {list, .tell_at = clock_steady() + 1};
    AUTO_ROW listed = {.list = list};
    bool is_thinned = false;

    reading.request = (struct curve_request){MIN(MAX(share, FEWEST_BUCKETS), MOST_BUCKETS),
                                             {.is_last = true},
                                             tell_progress,
                                             &reading,
                                             .is_exact = !report->as_page};
    for (; reading.first < list->count && !ferror(out); reading.first += RUNS_AT_A_TIME) {
        AUTO_JSON *rows = reading.rows = json_array();
        for (size_t i = reading.first; i < MIN(reading.first + RUNS_AT_A_TIME, list->count); i++) {
            row_read(&listed, i);
            json_array_append_new(rows, describe_for_page(&listed));
        }
        pool_run(json_array_size(rows), MOST_READERS, read_curves, &reading);
        for (size_t i = 0; i < json_array_size(rows); i++) {
            is_thinned = is_thinned || has_thinned_curve(json_array_get(rows, i));
            if (report->means)
                means_add(report->means, json_array_get(rows, i));
            if (report->as_page)
                trim_for_page(json_array_get(rows, i));
            fputs(reading.first + i ? "," : "", out);
            put_data(report, json_array_get(rows, i), false, out);
        }
    }
    if (is_thinned && !report->as_page)
        note("long curves are thinned, and have 'thinned_from'; 'stint metrics' has every value");
}

void report_write(const struct report *report, FILE *out)
{
    AUTO_JSON *head = describe_head(report->runs);

    json_object_set_new(head, "mean_over",
                        report->means ? json_words(strvec_words(report->means->over))
                                      : json_array());
    note_unread_metrics(report->runs->with_notes);
    if (report->as_page)
        fprintf(out, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">",
                asset_report_html, asset_report_css);
    put_data(report, head, true, out);
    fputs(",\"runs\":[", out);
    put_runs(report, out);
    AUTO_JSON *groups = report->means ? means_finish(report->means) : json_array();
    fputs("],\"means\":", out);
    put_data(report, groups, false, out);
    fputs("}\n", out);
    if (report->as_page)
        fprintf(out, "</script>\n<script>\n%s%s%s</script>\n", asset_report_charts_js,
                asset_report_search_js, asset_report_js);
}
