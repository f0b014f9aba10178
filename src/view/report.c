#include "view/report.h"

#include <stdatomic.h>
#include <string.h>

#include "base/units.h"
#include "os/clock.h"
#include "os/pool.h"
#include "view/describe.h"
#include "view/listing.h"
#include "view/resource_use.h"
#include "view/run_metrics.h"
#include "view/secrets.h"

extern const char asset_report_html[], asset_report_css[], asset_report_js[],
    asset_report_charts_js[];

/* The more runs share a chart, the less detail each needs, so the page grows slowly. */
enum {
    BUCKETS_A_CHART = 20000,
    FEWEST_BUCKETS = 16,
    MOST_BUCKETS = 512,
    MOST_READERS = 8,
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

static json_t *describe_for_page(const struct submission *sub, const struct run *run)
{
    json_t *row = describe_run(sub, run);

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
    const struct submission *sub;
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
         json_array_size(reading->rows));
}

static void read_curves(size_t position, size_t worker, void *context)
{
    struct reading *reading = context;
    json_t *row = json_array_get(reading->rows, position);
    const struct run *run = &reading->sub->runs[json_get_long(row, "index") - 1];

    (void)worker;
    json_object_set_new(row, "curves", run_curves(reading->sub, run, &reading->request));
    reading->runs++;
}

static void add_curves(const struct submission *sub, json_t *rows)
{
    size_t share = BUCKETS_A_CHART / json_array_size(rows) / 2 * 2;
    struct reading reading = {sub, rows, .tell_at = clock_steady() + 1};

    reading.request = (struct curve_request){MIN(MAX(share, FEWEST_BUCKETS), MOST_BUCKETS),
                                             {.is_last = true},
                                             tell_progress,
                                             &reading,
                                             false};
    pool_run(json_array_size(rows), MOST_READERS, read_curves, &reading);
}

json_t *report_describe(const struct submission *sub, const struct ranges *runs)
{
    AUTO_FREE char *code = plan_describe_code(&sub->plan);
    json_t *data = json_object();
    json_t *rows = json_array();

    RANGES_FOREACH (runs, index)
        json_array_append_new(rows, describe_for_page(sub, &sub->runs[index - 1]));
    add_curves(sub, rows);
    note_unread_metrics(rows);
    AUTO_COLUMNS columns = columns_choose(rows, NULL);
    json_set_long(data, "id", sub->plan.id);
    json_set_text(data, "name", plan_name(&sub->plan));
    json_set_text(data, "project", plan_project(&sub->plan));
    json_set_text(data, "code", code);
    json_set_double(data, "submitted", json_get_double(sub->plan.head, "time"));
    json_set_double(data, "written", clock_now());
    json_object_set_new(data, "params", json_words(strvec_words(&columns.params)));
    json_object_set_new(data, "metrics", json_words(strvec_words(&columns.metrics)));
    json_object_set_new(data, "runs", rows);
    return data;
}

/* With no "<" in it, nothing in the data can end its element. JSON has one only inside strings. */
static void add_data(struct strbuf *page, const json_t *data)
{
    AUTO_STRBUF text = {0};

    json_write_public(&text, data);
    for (const char *at = text.data; *at;) {
        size_t plain = strcspn(at, "<");
        strbuf_add(page, at, plain);
        strbuf_add_text(page, at[plain] ? "\\u003c" : "");
        at += plain + (at[plain] != '\0');
    }
}

void report_write_page(const json_t *data, struct strbuf *page)
{
    strbuf_format(page, "%s<style>\n%s</style>\n<script id=\"data\" type=\"application/json\">",
                  asset_report_html, asset_report_css);
    add_data(page, data);
    strbuf_format(page, "</script>\n<script>\n%s%s</script>\n", asset_report_charts_js,
                  asset_report_js);
}
