#include "client/cli/ls_hosts.h"

#include <string.h>

#include "base/text.h"
#include "client/cli/over_ssh.h"
#include "client/remote/call.h"
#include "client/remote/hosts.h"
#include "client/view/words.h"
#include "os/clock.h"
#include "os/loop.h"
#include "os/path.h"
#include "store/trouble.h"

enum {
    PATIENCE = 10,
    /* For a host's first word, where one output has to wait for all of them. */
    SHORT_PATIENCE = 3,
    PATIENCE_AFTER_SILENCE = 1,
    RECENT = 20,
    MOST_ROWS = 1000 /* A host lays out more itself, since here each would cost 20 KB. */
};

bool ls_asks_for_runs(const struct invocation *call, const struct query *query)
{
    return first_word(call) || option_is_set(&call->args, "job") ||
           option_is_set(&call->args, "runs") || query->needs_runs;
}

/* The host filters, and this machine arranges and prints. With `patience` nothing prompts. */
static int ask(const struct invocation *call, const struct query *query, const char *host,
               long most_rows, double patience, struct strbuf *out, bool *was_cut_off,
               struct error *err)
{
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, WORDS("ls", "--json"));
    AUTO_JSON *options = json_object();
    AUTO_FREE char *costly = query_costly_names(query);

    strvec_add_all(&remote.request.argv, strvec_words(&call->args.words));
    for (const char *const *name = WORDS("all", "state", "grep", "job", "tag", "since", "before",
                                         "runs", "metrics", "where", "at", "store");
         *name; name++)
        json_object_set(options, *name, json_object_get(call->args.options, *name));
    json_set_text(options, "project", query->project ? path_name(query->project) : NULL);
    json_set_text(options, "columns", ls_asks_for_runs(call, query) ? costly ?: "id" : NULL);
    json_object_set_new(options, OPTION_MOST_ROWS, most_rows ? json_integer(most_rows) : NULL);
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

bool kept_row_is_taken(const struct query *query, json_t *row)
{
    AUTO_DIGEST digest = digest_of(row);
    struct query filters = *query;
    bool matches = false;

    /* A host has the project under another path, and a run does not say where or when it is from.
     */
    filters.project = query->project && digest.project ? (char *)path_name(query->project) : NULL;
    if (!digest.project)
        filters.since = filters.before = 0;
    for (size_t state = 0; state < STATE_COUNT; state++)
        digest.tally.counts[state] += text_equal(json_get_text(row, "state"), state_names[state]);
    for (const char *const *key =
             WORDS("name", "command", "command_line", "job_id", "reason", "note");
         *key; key++)
        matches = matches || query_takes_text(query, json_get_text(row, *key));
    return matches && query_takes_digest(&filters, &digest) && query_takes_described(query, row);
}

/* For an id, or for NULL the submissions. False if nothing is known. */
static bool add_kept(const struct invocation *call, const struct query *query, const char *host,
                     const char *word, json_t *rows)
{
    AUTO_RANGES runs = {0};
    long id = number_of(word, &runs);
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

static bool needs_their_files(const struct invocation *call, const struct query *query)
{
    AUTO_FREE char *costly = query_costly_names(query);

    return costly || query->style.at || option_is_set(&call->args, "metrics") ||
           option_is_set(&call->args, "store");
}

/* A host's submissions are, and the runs of one as they are plainly listed. */
static bool is_kept(const struct invocation *call, const struct query *query)
{
    return !needs_their_files(call, query) &&
           (call->args.words.count == 1 || !ls_asks_for_runs(call, query));
}

static void add_fresh(const struct invocation *call, const struct query *query, const char *host,
                      json_t *fresh, json_t *rows)
{
    AUTO_RANGES runs = {0};
    long id = number_of(first_word(call), &runs);

    if (is_kept(call, query))
        hosts_keep_rows(&call->store, host, id, fresh, !query->is_narrowed && !runs.count);
    json_array_extend(rows, fresh);
}

/* Of a submission whose runs were never listed here, the counts may still be known. */
static int explain_unknown(const struct invocation *call, const char *host, const char *word,
                           struct error *err)
{
    AUTO_RANGES runs = {0};
    AUTO_FREE char *id = xformat("%s:%ld", host, number_of(word, &runs));
    AUTO_JSON *kept = hosts_kept_rows(&call->store, host, 0);

    for (size_t i = 0; i < json_array_size(kept); i++) {
        AUTO_DIGEST digest = digest_of(json_array_get(kept, i));
        AUTO_FREE char *counts = text_equal(digest.id, id) ? tally_in_words(&digest.tally) : NULL;
        if (counts)
            error_set(err, "%s; of %s it is only known that it was: %s", err->message, id, counts);
    }
    return -1;
}

static int print_there(struct invocation *call, const struct query *query, const char *host,
                       struct error *err)
{
    AUTO_REMOTE_CALL remote = remote_call_new(&call->store, host, call->argv);
    AUTO_JSON *options = remote.request.options = json_pack("{sb}", OPTION_WHOLE, true);

    json_set_text(options, "project", query->project ? path_name(query->project) : NULL);
    remote.ends_with_reader = true;
    return remote_call_run(&remote, err);
}

int ls_host(struct invocation *call, const struct query *query, const char *host, json_t *rows,
            bool *is_printed, struct error *err)
{
    AUTO_STRBUF out = {0};
    bool was_cut_off;
    int status = ask(call, query, host, is_printed ? MOST_ROWS : 0, 0, &out, &was_cut_off, err);
    AUTO_JSON *fresh = status ? NULL : json_read(out.data, out.length);

    if (is_printed && (*is_printed = json_is_object(fresh)))
        return print_there(call, query, host, err);
    if (fresh)
        add_fresh(call, query, host, fresh, rows);
    if (!was_cut_off || (!call->args.words.count && !is_kept(call, query)))
        return status;
    for (size_t i = 0; i < MAX(call->args.words.count, 1); i++) {
        const char *word = strvec_words(&call->args.words)[i];
        if (needs_their_files(call, query) || !add_kept(call, query, host, word, rows))
            return explain_unknown(call, host, word, err);
    }
    note("%s; this is what was last known", err->message);
    return 0;
}

bool ls_spans_hosts(const struct invocation *call)
{
    const struct strvec *words = &call->args.words;
    AUTO_FREE char *first = host_of_id(first_word(call));

    for (size_t i = 1; i < words->count; i++) {
        AUTO_FREE char *host = host_of_id(words->items[i]);
        if (!text_equal(host ?: "", first ?: ""))
            return true;
    }
    return false;
}

int ls_each_host(struct invocation *call, const struct query *query, json_t *rows,
                 struct error *err)
{
    AUTO_STRVEC all = call->args.words;
    struct strvec own = {0};
    int status = 0;

    for (size_t i = 0; !status && i < all.count; i++) {
        AUTO_FREE char *host = host_of_id(all.items[i]);
        call->args.words = (struct strvec){(char *[]){all.items[i], NULL}, 1};
        if (host)
            status = ls_host(call, query, host, rows, NULL, err);
        else
            strvec_add(&own, all.items[i]);
    }
    call->args.words = own;
    return status;
}

struct question {
    struct background_call background;
    struct invocation *call;
    const struct query *query;
    const char *host;
    rows_visitor *visit;
    void *context;
    size_t *open;
};

static const char host_has_failed[] = "could not list its history";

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

    int status = ask(question->call, question->query, question->host, 0, patience, answer,
                     &was_cut_off, &err);
    if (status == 0)
        return;
    strbuf_set_length(answer, 0);
    strbuf_add_text(answer, status == EXIT_OWN_FAILURE ? host_has_failed : err.message ?: "");
}

static void take_answer(void *context)
{
    struct question *question = context;
    const struct strbuf *answer = &question->background.answer;
    AUTO_JSON *fresh = json_read(strbuf_text(answer), answer->length);
    AUTO_JSON *rows = json_array();

    if (fresh) {
        add_fresh(question->call, question->query, question->host, fresh, rows);
    } else if (text_equal(answer->data, host_has_failed)) {
        AUTO_FREE char *failure =
            xformat("%s %s; its rows are what was last known", question->host, host_has_failed);
        trouble_add(failure);
        add_kept(question->call, question->query, question->host, NULL, rows);
    } else {
        AUTO_FREE char *silent = xformat("%s gave no answer", question->host);
        note("%s; its rows are what was last known. To log in: stint ls --host %s",
             answer->length ? answer->data : silent, question->host);
        add_kept(question->call, question->query, question->host, NULL, rows);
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
        loop_background_call(&loop, &question->background);
        background_call_start(&question->background);
    }
    loop_timer(&loop, &deadline, NULL, NULL);
    while (open && isfinite(deadline))
        loop_turn(&loop);
    for (size_t i = 0; i < hosts->count; i++) {
        bool is_late = questions[i].background.fd >= 0;
        background_call_stop(&questions[i].background);
        if (is_late)
            take_answer(&questions[i]);
    }
}
