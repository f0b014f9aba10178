#include "cli/ls_hosts.h"

#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/loop.h"
#include "remote/call.h"
#include "remote/hosts.h"

enum {
    PATIENCE = 10,
    /* For a host's first word, where one output has to wait for all of them. */
    SHORT_PATIENCE = 3,
    PATIENCE_AFTER_SILENCE = 1,
    RECENT = 20
};

/* The host filters, and this machine arranges and prints. With `patience` nothing prompts. */
static int ask(const struct invocation *call, const char *host, double patience, struct strbuf *out,
               bool *was_cut_off, struct error *err)
{
    AUTO_REMOTE_CALL remote =
        remote_call_new(&call->store, host, WORDS("ls", "--json", first_word(call)));
    AUTO_JSON *options = json_object();

    for (const char *const *name = WORDS("all", "state", "grep", "job"); *name; name++)
        json_object_set(options, *name, json_object_get(call->args.options, *name));
    remote.request.options = options;
    remote.link.unattended = patience > 0;
    remote.patience = patience;
    int status = remote_call_capture(&remote, out, err);
    *was_cut_off = remote.was_cut_off;
    hosts_note_silence(&call->store, host, remote.was_silent);
    return status;
}

/* The submission in campus:42.3, with its runs; 0 for NULL. */
static long number_of(const char *word, struct ranges *runs)
{
    const char *rest = word && strchr(word, ':') ? strchr(word, ':') + 1 : "";
    long id = 0;

    if (number_scan(&rest, &id) && *rest == '.')
        ranges_parse(runs, rest + 1);
    return id;
}

bool kept_row_is_taken(const struct query *query, const json_t *row)
{
    struct tally tally = {0};
    bool matches = false;

    for (size_t state = 0; state < STATE_COUNT; state++)
        tally.counts[state] = json_get_long(json_object_get(row, "counts"), state_names[state]) +
                              text_equal(json_get_text(row, "state"), state_names[state]);
    for (const char *const *key = WORDS("name", "command", "command_line", "job_id", "reason");
         *key; key++)
        matches = matches || query_takes_text(query, json_get_text(row, *key));
    return matches && query_takes_tally(query, &tally);
}

/* False if nothing is known. */
static bool add_kept(const struct invocation *call, const struct query *query, const char *host,
                     json_t *rows)
{
    AUTO_RANGES runs = {0};
    long id = number_of(first_word(call), &runs);
    AUTO_JSON *kept = hosts_kept_rows(&call->store, host, id);
    size_t count = json_array_size(kept);

    for (size_t i = id || query->whole_history || count < RECENT ? 0 : count - RECENT; i < count;
         i++) {
        json_t *row = json_array_get(kept, i);
        if ((!runs.count || ranges_has(&runs, json_get_long(row, "index"))) &&
            kept_row_is_taken(query, row))
            json_array_append(rows, row);
    }
    return count;
}

static void add_fresh(const struct invocation *call, const struct query *query, const char *host,
                      json_t *fresh, json_t *rows)
{
    AUTO_RANGES runs = {0};
    long id = number_of(first_word(call), &runs);

    if (!option_is_set(&call->args, "job"))
        hosts_keep_rows(&call->store, host, id, fresh,
                        query->any_state && !query->pattern && !runs.count);
    json_array_extend(rows, fresh);
}

int ls_host(struct invocation *call, const struct query *query, const char *host, json_t *rows,
            struct error *err)
{
    AUTO_STRBUF out = {0};
    bool was_cut_off;
    int status = ask(call, host, 0, &out, &was_cut_off, err);
    AUTO_JSON *fresh = status ? NULL : json_read(out.data, out.length);

    if (fresh)
        add_fresh(call, query, host, fresh, rows);
    if (!was_cut_off || option_is_set(&call->args, "job") || !add_kept(call, query, host, rows))
        return status;
    note("%s; this is what was last known", err->message);
    return 0;
}

struct question {
    struct errand errand;
    struct invocation *call;
    const struct query *query;
    const char *host;
    rows_visitor *visit;
    void *context;
    size_t *open;
};

/* The answer is the rows, or else why there are none. */
static void ask_in_child(void *context, struct strbuf *answer)
{
    const struct question *question = context;
    AUTO_ERROR err = {0};
    bool was_cut_off;
    double patience = question->query->output == OUTPUT_TABLE && !question->query->sort ? PATIENCE
                      : hosts_was_silent(&question->call->store, question->host)
                          ? PATIENCE_AFTER_SILENCE
                          : SHORT_PATIENCE;

    if (ask(question->call, question->host, patience, answer, &was_cut_off, &err) == 0)
        return;
    strbuf_set_length(answer, 0);
    strbuf_add_text(answer, err.message ?: "");
}

static void take_answer(void *context)
{
    struct question *question = context;
    const struct strbuf *answer = &question->errand.answer;
    AUTO_JSON *fresh = json_read(strbuf_text(answer), answer->length);
    AUTO_JSON *rows = json_array();

    if (fresh) {
        add_fresh(question->call, question->query, question->host, fresh, rows);
    } else {
        AUTO_FREE char *silent = xformat("%s gave no answer", question->host);
        note("%s; its rows are what was last known. To log in: stint ls --host %s",
             answer->length ? answer->data : silent, question->host);
        add_kept(question->call, question->query, question->host, rows);
    }
    question->visit(rows, question->context);
    --*question->open;
}

void ls_hosts(struct invocation *call, const struct query *query, const struct strvec *hosts,
              rows_visitor *visit, void *context)
{
    AUTO_FREE struct question *questions = xcalloc(hosts->count, sizeof *questions);
    AUTO_LOOP loop = {0};
    double deadline = clock_steady() + PATIENCE;
    size_t open = hosts->count;

    for (size_t i = 0; i < hosts->count; i++) {
        struct question *question = &questions[i];
        *question =
            (struct question){{.work = ask_in_child, .done = take_answer, .context = question},
                              call,
                              query,
                              hosts->items[i],
                              visit,
                              context,
                              &open};
        loop_errand(&loop, &question->errand);
        errand_start(&question->errand);
    }
    loop_timer(&loop, &deadline, NULL, NULL);
    while (open && isfinite(deadline))
        loop_turn(&loop);
    for (size_t i = 0; i < hosts->count; i++) {
        bool is_late = questions[i].errand.fd >= 0;
        errand_stop(&questions[i].errand);
        if (is_late)
            take_answer(&questions[i]);
    }
}
