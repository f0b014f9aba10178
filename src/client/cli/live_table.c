#include "client/cli/live_table.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"
#include "client/cli/follow.h"
#include "client/cli/pace.h"
#include "client/cli/selection.h"
#include "client/cli/watch_hosts.h"
#include "client/view/listing.h"
#include "client/view/means.h"
#include "client/view/rows.h"
#include "client/view/sparkline.h"
#include "client/view/terminal.h"
#include "client/view/words.h"
#include "jobs/settle.h"
#include "os/clock.h"
#include "os/file.h"
#include "os/signals.h"
#include "store/trouble.h"

enum {
    SEARCHED = 200, /* Submissions, for live ones. */
    FRAME_ROWS = 6, /* Of a screen, that are not runs. */
    LONGEST_PAUSE = 10,
    PIPE_PAUSE = 5
};

static const char enter_screen[] = "\033[?1049h\033[2J";
static const char leave_screen[] = "\033[?1049l";

struct live_table {
    struct invocation *call;
    const struct query *query;
    struct pace pace;
    bool takes_new;
    long last_id;
    struct selection own; /* The submissions of this machine. */
    struct host_watches hosts;
    bool on_screen;
    json_t *trends; /* Of runs that have ended, which need not be read again. */
    char *printed;  /* A hash of what a pipe was last told. */
    double print_at;
};

static void live_table_free(struct live_table *live)
{
    for (size_t i = 0; i < live->own.count; i++)
        results_save(&live->own.targets[i].sub);
    selection_free(&live->own);
    host_watches_stop(&live->hosts);
    json_decref(live->trends);
    free(live->printed);
}

/* Later ones are not reconciled here, since a stream of them would make a stream of queries. */
static void take_submissions(struct live_table *live, bool at_start)
{
    const struct store *store = &live->call->store;

    for (long last = store_last_id(store); live->last_id < last;) {
        long id = ++live->last_id;
        AUTO_TARGET target = {.whole = true};
        AUTO_ERROR err = {0};
        struct tally tally;
        if (!store_has(store, id) || (at_start && results_load_tally(store, id, &tally)))
            continue;
        if ((at_start ? submission_open(&target.sub, &live->call->answers, id, &err)
                      : submission_load(&target.sub, store, id, &err)) < 0) {
            note("%s", err.message);
            continue;
        }
        ranges_add_span(&target.runs, 1, target.sub.plan.run_count);
        if (at_start && !target_may_go_on(&target))
            continue;
        *APPEND(live->own.targets, live->own.count) = target;
        target = (struct target){0};
    }
}

static int refresh(struct live_table *live, struct error *err)
{
    host_watches_refresh(&live->hosts);
    if (live->takes_new)
        take_submissions(live, false);
    AUTO_FREE struct submission **subs = xcalloc(live->own.count, sizeof *subs);
    for (size_t i = 0; i < live->own.count; i++)
        subs[i] = &live->own.targets[i].sub;
    int result = pace_refresh(&live->pace, subs, live->own.count, err);
    for (size_t i = 0; i < live->own.count; i++)
        target_catch_up(&live->own.targets[i]);
    return result;
}

static bool any_may_go_on(const struct live_table *live)
{
    for (size_t i = 0; i < live->own.count; i++)
        if (target_may_go_on(&live->own.targets[i]))
            return true;
    return host_watches_go_on(&live->hosts);
}

static void list_all(struct live_table *live, struct row_list *rows)
{
    selection_list(&live->own, live->query, rows);
    AUTO_JSON *elsewhere = json_array();
    host_watches_add_rows(&live->hosts, live->query, elsewhere);
    row_list_add_described(rows, elsewhere);
}

static int urgency(const struct row_source *source)
{
    int state = source->sub
                    ? (int)source->sub->runs[source->index - 1].state
                    : words_find(state_names, json_get_text_or(source->described, "state", ""));
    bool went_wrong = state == STATE_FAILED || state == STATE_TIMEOUT || state == STATE_LOST;

    return state == STATE_RUNNING ? 3 : went_wrong ? 2 : state == STATE_PENDING;
}

/* Unless they were sorted, those that run or went wrong get the room, and keep their order. */
static bool *choose_rows(const struct row_list *rows, size_t room, bool sorted)
{
    bool *chosen = xcalloc(rows->count, sizeof *chosen);

    for (int wanted = sorted ? 0 : 3; wanted >= 0; wanted--) {
        for (size_t i = 0; i < rows->count && room; i++) {
            if (sorted || urgency(&rows->sources[i]) == wanted) {
                chosen[i] = true;
                room--;
            }
        }
    }
    return chosen;
}

static char *trend_of(struct live_table *live, const struct row *row, const struct columns *columns)
{
    const struct submission *sub = row->source->sub;
    bool is_highest;

    if (!sub || columns->first_metric == columns->count)
        return NULL;
    const struct run *run = &sub->runs[row->source->index - 1];
    const char *metric = row->list->columns[columns->positions[columns->first_metric]].name;
    AUTO_FREE char *key =
        xformat("%s %zu %s", row_cell(row, ROW_ID).text, run->attempts.count, metric);
    const char *kept = json_get_text(live->trends, key);
    char *line =
        kept ? xstrdup(kept) : sparkline_of(sub, run, order_best_of(metric, &is_highest) ?: metric);
    if (!state_is_live(run->state))
        json_set_text(live->trends, key, line);
    return line;
}

static void add_table(struct live_table *live, const struct row_list *rows, size_t room,
                      struct strvec *lines)
{
    const struct query *query = live->query;
    AUTO_COLUMNS columns = columns_choose(rows);
    AUTO_FREE char *left_out = columns_left_out(&columns);
    room -= left_out && room > 1;
    AUTO_FREE bool *shown = choose_rows(rows, room, query->sort || query->mean_over.count);
    AUTO_ROW row = {.list = rows};
    AUTO_TABLE table = {0};

    for (size_t i = 0; i < rows->count; i++) {
        if (!shown[i])
            continue;
        row_read(&row, i);
        AUTO_FREE char *trend = query->mean_over.count ? NULL : trend_of(live, &row, &columns);
        listing_add_row(&table, &row, &columns, trend ?: "");
    }
    if (rows->count)
        table_format(&table, lines);
    if (rows->count > room)
        strvec_format(lines, "(%zu more)", rows->count - room);
    if (left_out)
        strvec_add_owned(lines, text_fit(left_out, terminal_on(STDOUT_FILENO).columns));
}

static char *headline(const struct live_table *live)
{
    struct tally total = {0};
    size_t count = live->own.count;
    AUTO_STRVEC lost = {0};
    AUTO_STRBUF text = {0};

    host_watches_count(&live->hosts, &total, &count, &lost);
    for (size_t i = 0; i < live->own.count; i++) {
        struct tally tally =
            submission_tally(&live->own.targets[i].sub, &live->own.targets[i].runs);
        for (size_t state = 0; state < STATE_COUNT; state++)
            total.counts[state] += tally.counts[state];
        total.stale += tally.stale;
    }
    AUTO_FREE char *counts = tally_in_words(&total);
    AUTO_FREE char *names = strvec_join(&lost, ", ");
    const struct plan *plan = count == 1 && live->own.count ? &live->own.targets[0].sub.plan : NULL;
    if (plan)
        strbuf_format(&text, "submission %s%ld (%s): %s", ids_prefix(), plan->id, plan_name(plan),
                      counts);
    else if (count)
        strbuf_format(&text, "%zu submission%s: %s", count, plural((long)count), counts);
    else
        strbuf_add_text(&text, "nothing is running or waiting");
    if (lost.count)
        strbuf_format(&text, "; cannot reach %s", names);
    return text_printable(text.data);
}

/* In one write, so that nothing flickers. */
static void to_screen(const char *text)
{
    fflush(stdout);
    fd_write_all(STDOUT_FILENO, text, strlen(text));
}

static void draw(struct live_table *live, const struct row_list *rows)
{
    struct terminal terminal = terminal_on(STDOUT_FILENO);
    const struct scheduler_cache *answers = live->pace.answers;
    AUTO_FREE char *title = headline(live);
    AUTO_FREE char *age = duration_format(clock_now() - answers->asked_at);
    AUTO_FREE char *asked = xformat(" The scheduler was asked %s ago.", age);
    AUTO_FREE char *footer =
        xformat("Ctrl-C stops watching, not the runs.%s", answers->jobs ? asked : "");
    AUTO_STRVEC lines = {0};
    AUTO_STRBUF frame = {0};

    strvec_add_owned(&lines, text_fit(title, terminal.columns));
    add_table(live, rows, MAX(terminal.rows, FRAME_ROWS + 1) - FRAME_ROWS, &lines);
    strvec_add_owned(&lines, text_fit(footer, terminal.columns));
    /* Erasing after a line as wide as the screen would take its last character. */
    for (size_t i = 0; i < lines.count; i++)
        strbuf_format(&frame, "\033[%zuH\033[2K%s", i + 1, lines.items[i]);
    strbuf_format(&frame, "\033[%zuH\033[J", lines.count + 1);
    to_screen(frame.data);
}

static void print(struct live_table *live, const struct row_list *rows)
{
    AUTO_FREE char *title = headline(live);
    AUTO_STRVEC lines = {0};

    if (live->query->output == OUTPUT_JSON) {
        row_list_print_json(rows);
    } else {
        add_table(live, rows, SIZE_MAX, &lines);
        printf("%s%s\n", live->printed ? "\n" : "", title);
    }
    for (size_t i = 0; i < lines.count; i++)
        puts(lines.items[i]);
    fflush(stdout);
}

/* A pipe gets the table again when more than the time has changed. */
static void print_if_changed(struct live_table *live, const struct row_list *rows)
{
    AUTO_ROW row = {.list = rows};
    struct hash gist = {0};

    for (size_t i = 0; i < rows->count; i++) {
        AUTO_STRBUF text = {0};
        row_read(&row, i);
        strbuf_format(&text, "%s %d", gist.hex, row.figures.stale);
        for (size_t column = 0; column < rows->column_count; column++)
            if (column != ROW_JOB_ID && row_cell(&row, column).text)
                strbuf_format(&text, " %s", row_cell(&row, column).text);
        gist = hash_text(text.data);
    }
    if (clock_steady() < live->print_at || (!live->own.count && !rows->count) ||
        text_equal(gist.hex, live->printed))
        return;
    print(live, rows);
    live->print_at = clock_steady() + PIPE_PAUSE;
    string_replace(&live->printed, xstrdup(gist.hex));
}

/* The exit status. */
static int keep_showing(struct live_table *live, struct error *err)
{
    AUTO_CLOSE signals =
        live->on_screen
            ? signals_open((const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH, 0})
            : -1;

    for (double spent = clock_cpu(); any_may_go_on(live) && !ferror(stdout);) {
        AUTO_ROW_LIST rows = {0};
        list_all(live, &rows);
        /* A metric to sort by may be yet to come. */
        query_arrange(live->query, &rows, NULL);
        (live->on_screen ? draw : print_if_changed)(live, &rows);
        /* Never more than a tenth of a CPU, and a quiet file server during a long watch. */
        double cost = clock_cpu() - spent;
        double calm = MIN(1 + (clock_steady() - live->pace.began) / 300, LONGEST_PAUSE);
        int number = signals_wait(signals, MAX(calm, 10 * cost));
        if (number == SIGTSTP) {
            to_screen(leave_screen);
            raise(SIGSTOP);
            to_screen(enter_screen);
        } else if (number && number != SIGWINCH) {
            return number == SIGINT ? 0 : 128 + number;
        }
        spent = clock_cpu();
        if (refresh(live, err) < 0)
            return -1;
    }
    return 0;
}

static int open_targets(struct live_table *live, struct error *err)
{
    struct invocation *call = live->call;
    AUTO_ROW_LIST rows = {0};

    if (live->takes_new) {
        long last = store_last_id(&call->store);
        live->last_id = live->query->whole_history ? 0 : MAX(last - SEARCHED, 0);
        take_submissions(live, true);
        if (trouble_check(err) < 0)
            return -1;
        if (!call->answers.delivery && !option_is_set(&call->args, "host"))
            host_watches_start(&live->hosts, call, live->query);
        return 0;
    }
    if (selection_open(&live->own, call, live->query, err) < 0)
        return -1;
    selection_list(&live->own, &(struct query){.any_state = true}, &rows);
    return means_check(&rows, &live->query->mean_over, err);
}

int watch_runs(struct invocation *call, const struct query *query, bool of_one, struct error *err)
{
    CLEANUP(live_table_free)
    struct live_table live = {.call = call,
                              .query = query,
                              .takes_new = !of_one,
                              .own.is_unrelated = !of_one,
                              .trends = json_object(),
                              .on_screen = query->output == OUTPUT_TABLE &&
                                           terminal_on(STDOUT_FILENO).can_redraw};

    if (open_targets(&live, err) < 0)
        return -1;
    if (!live.own.count && !live.hosts.count) {
        note("nothing is running or waiting; 'stint ls' lists what has ended");
        return 0;
    }
    live.pace = pace_begin(&call->answers);
    if (live.on_screen)
        to_screen(enter_screen);
    int status = keep_showing(&live, err);
    if (live.on_screen)
        to_screen(leave_screen);
    if (status != 0)
        return status;
    AUTO_ROW_LIST rows = {0};
    list_all(&live, &rows);
    int arranged = query_arrange(query, &rows, any_may_go_on(&live) ? NULL : err);
    print(&live, &rows);
    return any_may_go_on(&live) ? 0 : arranged;
}
