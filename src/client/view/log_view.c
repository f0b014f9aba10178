#include "client/view/log_view.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/view/words.h"
#include "os/clock.h"
#include "store/records.h"

enum {
    LONGEST_LINE = 1 << 20,
    REDRAW_SECONDS = 5,
    SPARE_LINES = 8 /* Where the streams are mixed, the first after a cut may be parts. */
};

/* The unfinished line of one stream of one rank. */
struct partial {
    struct strbuf text;
    bool returned; /* A carriage return came last, so what follows redraws the line. */
    double shown_at;
};

struct log_view {
    const struct run *run;
    struct log_options *options;
    char *id;
    char *records;
    size_t position; /* Among the run's attempts. */
    struct log_reader *reader;
    long rank_count;
    long ranks_per_node;
    struct partial *partials;
    bool raw;             /* One rank of one run: its bytes pass through as they are. */
    bool mid_line;        /* When raw. */
    struct optional tail; /* While the lines are held back, to see which are the last. */
    struct strbuf *held;  /* A ring. */
    size_t held_count;
    size_t seen;
};

struct log_view *log_view_open(const struct submission *sub, const struct run *run,
                               struct log_options *options)
{
    struct log_view *view = xcalloc(1, sizeof *view);

    *view = (struct log_view){.run = run,
                              .options = options,
                              .tail = options->tail,
                              .id = xformat("%s%ld.%ld", ids_prefix(), sub->plan.id, run->index),
                              .records = records_folder(&sub->plan, run->index)};
    return view;
}

static FILE *destination(const struct log_view *view, enum log_stream stream)
{
    if (!view->options->as_streams || stream == LOG_OUT)
        return view->options->out ?: stdout;
    fflush(stdout);
    return stderr;
}

static void write_json(struct strbuf *out, const struct log_view *view, long rank,
                       enum log_stream stream, const char *text)
{
    AUTO_JSON *line = json_pack("{sssIsI}", "run", view->id, "attempt",
                                (json_int_t)view->run->attempts.items[view->position].number,
                                "rank", (json_int_t)rank);

    json_set_text(line, "stream", WORDS("stdout", "stderr", "stint")[stream]);
    json_set_text(line, "text", text);
    json_write_public(out, line);
}

static void put(struct log_view *view, FILE *out, const struct strbuf *line)
{
    if (view->options->as_json)
        fputs(view->options->lines_printed++ ? ",\n" : "\n", out);
    fwrite(line->data, 1, line->length, out);
}

/* Takes `line` over. */
static void hold(struct log_view *view, struct strbuf *line)
{
    size_t most = (size_t)view->tail.value;

    if (!most)
        return;
    if (view->held_count < most)
        *APPEND(view->held, view->held_count) = (struct strbuf){0};
    struct strbuf *slot = &view->held[view->seen++ % most];
    strbuf_free(slot);
    *slot = *line;
    *line = (struct strbuf){0};
}

static void release(struct log_view *view)
{
    for (size_t i = 0; i < view->held_count; i++) {
        struct strbuf *line = &view->held[(view->seen + i) % view->held_count];
        put(view, destination(view, LOG_OUT), line);
        strbuf_free(line);
    }
    free(TAKE(view->held));
    view->held_count = 0;
    view->tail.is_set = false;
}

static void print_whole(struct log_view *view, long rank, enum log_stream stream,
                        struct strbuf *text)
{
    struct log_options *options = view->options;
    bool name_rank = view->rank_count > 1 && options->rank == ALL_RANKS && stream != LOG_NOTE;
    AUTO_STRBUF line = {0};

    if (options->as_json) {
        write_json(&line, view, rank, stream, strbuf_text(text));
    } else if (text->length || stream != LOG_NOTE) {
        if (options->name_runs)
            strbuf_format(&line, "[%s%s", view->id, name_rank ? " " : "] ");
        if (name_rank)
            strbuf_format(&line, "%srank %ld] ", options->name_runs ? "" : "[", rank);
        strbuf_add(&line, text->data, text->length);
        strbuf_add_char(&line, '\n');
    }
    if (line.length && view->tail.is_set)
        hold(view, &line);
    else if (line.length)
        put(view, destination(view, stream), &line);
    strbuf_set_length(text, 0);
}

/* Of a progress bar, only its last state is kept, and while following, one every few seconds. */
static void assemble(struct log_view *view, long rank, enum log_stream stream, const char *data,
                     size_t length)
{
    struct partial *partial = &view->partials[rank * LOG_STREAMS + stream];

    for (const char *end = data + length; data < end; data++) {
        const char *stop = data;
        while (stop < end && *stop != '\n' && *stop != '\r')
            stop++;
        if (stop > data && partial->returned) {
            bool due = view->options->follow && partial->text.length &&
                       clock_steady() > partial->shown_at + REDRAW_SECONDS;
            if (due) {
                partial->shown_at = clock_steady();
                print_whole(view, rank, stream, &partial->text);
            }
            strbuf_set_length(&partial->text, 0);
        }
        strbuf_add(&partial->text, data, (size_t)(stop - data));
        partial->returned = stop < end && *stop == '\r';
        if ((stop < end && *stop == '\n') || partial->text.length > LONGEST_LINE)
            print_whole(view, rank, stream, &partial->text);
        data = stop;
    }
}

static void take(long rank, enum log_stream stream, const char *data, size_t length, void *context)
{
    struct log_view *view = context;

    if (view->options->hidden[stream] ||
        (view->options->one_node && rank / view->ranks_per_node != view->options->node))
        return;
    if (!view->raw) {
        assemble(view, rank, stream, data, length);
        return;
    }
    fwrite(data, 1, length, destination(view, stream));
    view->mid_line = data[length - 1] != '\n';
}

static void open_attempt(struct log_view *view, const struct attempt *attempt)
{
    const struct log_options *options = view->options;
    AUTO_FACTS facts = attempt_some_facts(
        attempt, WORDS(FACT_KEY(script), FACT_KEY(hosts), FACT_KEY(ranks_per_node)));
    long nodes = attempt_agent_count(&facts);
    bool keeps_streams_apart = options->as_streams || options->follow || options->hidden[LOG_OUT] ||
                               options->hidden[LOG_ERR];

    view->ranks_per_node = MAX(facts.ranks_per_node, 1);
    view->rank_count = nodes * view->ranks_per_node;
    view->raw = !options->as_json && !view->tail.is_set && !options->name_runs &&
                (view->rank_count == 1 || options->rank != ALL_RANKS) && keeps_streams_apart;
    view->partials = xcalloc((size_t)view->rank_count * LOG_STREAMS, sizeof *view->partials);
    view->reader =
        log_reader_open(view->records, attempt->number, nodes, view->ranks_per_node, options->rank);
    if (view->tail.is_set && !options->hidden[LOG_OUT] && !options->hidden[LOG_ERR])
        log_reader_skip(view->reader, view->tail.value + SPARE_LINES);
}

static void close_attempt(struct log_view *view)
{
    for (long i = 0; view->reader && i < view->rank_count * LOG_STREAMS; i++) {
        if (view->partials[i].text.length)
            print_whole(view, i / LOG_STREAMS, (enum log_stream)(i % LOG_STREAMS),
                        &view->partials[i].text);
        strbuf_free(&view->partials[i].text);
    }
    free(TAKE(view->partials));
    log_reader_close(TAKE(view->reader));
}

/* `run` reports the last attempt's end itself. */
static void print_ending(struct log_view *view, const struct attempt *attempt)
{
    AUTO_FACTS facts =
        attempt_some_facts(attempt, WORDS(FACT_KEY(verdict), FACT_KEY(stays), FACT_KEY(reason)));
    AUTO_FREE char *outcome = attempt_outcome(&facts);
    AUTO_FREE char *printable = text_printable(outcome ? outcome : "ended without a record");
    AUTO_STRBUF line = {0};

    if (view->options->hidden[LOG_NOTE] ||
        (view->options->as_streams && verdict_is_final(attempt->verdict)))
        return;
    if (view->raw && view->mid_line)
        fputc('\n', destination(view, LOG_NOTE));
    strbuf_format(&line, "stint: attempt %ld: %s", attempt->number, printable);
    print_whole(view, 0, LOG_NOTE, &line);
}

void log_view_update(struct log_view *view)
{
    const struct run *run = view->run;

    for (; view->position < run->attempts.count; view->position++) {
        const struct attempt *attempt = &run->attempts.items[view->position];
        if (view->options->attempt && view->options->attempt != attempt->number)
            continue;
        if (!view->reader)
            open_attempt(view, attempt);
        log_reader_drain(view->reader, take, view);
        if (attempt->verdict == VERDICT_NONE && view->position + 1 == run->attempts.count &&
            state_is_live(run->state))
            break;
        close_attempt(view);
        print_ending(view, attempt);
    }
    if (view->options->follow)
        release(view);
}

void log_view_close(struct log_view *view)
{
    if (!view)
        return;
    close_attempt(view);
    release(view);
    free(view->id);
    free(view->records);
    free(view);
}
