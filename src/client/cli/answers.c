#include "client/cli/answers.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/ids.h"
#include "base/text.h"
#include "client/cli/watched.h"
#include "client/remote/hosts.h"
#include "client/view/describe.h"
#include "client/view/influence.h"
#include "client/view/live_curves.h"
#include "client/view/log_excerpt.h"
#include "client/view/page_run.h"
#include "client/view/page_table.h"
#include "client/view/run_files.h"
#include "os/clock.h"
#include "store/trouble.h"

enum {
    MOST_LOG_LINES = 100000
};

struct answerer {
    struct watched watched;
    struct live_curves curves;
    json_t *ended; /* By id: [the time of its folder, its description]. */
};

struct answer {
    struct strbuf text;
    long edition;
    bool is_final;
};

static int give(struct answer *answer, json_t *value)
{
    if (!value)
        return -1;
    json_write_public(&answer->text, value);
    json_decref(value);
    return 0;
}

static bool is_known(const json_t *question, const struct answer *answer)
{
    return answer->edition && answer->edition == json_get_long(question, "known");
}

static int observe(struct answerer *self, const json_t *question, struct error *err)
{
    return watched_observe(&self->watched, json_get_bool(question, "hurry"), err);
}

/* NULL if it is gone or damaged, which must not hide the others. */
static json_t *describe_entry(struct answerer *self, long id)
{
    const struct store *store = &self->watched.call->store;
    AUTO_FREE char *word = xformat("%ld", id);
    const json_t *kept = json_object_get(self->ended, word);
    long changed = submission_last_change(store, id);
    AUTO_RANGES runs = {0};
    AUTO_LABELS labels = {0};
    struct tally tally;

    if (changed && changed == json_integer_value(json_array_get(kept, 0)))
        return json_incref(json_array_get(kept, 1));
    AUTO_JSON *head = store_has(store, id) ? store_load_head(store, id) : NULL;
    if (head && results_load_tally(store, id, &tally)) {
        labels_load(&labels, store, id, head);
        json_t *entry = describe_submission(id, head, &tally, &labels);
        json_object_set_new(self->ended, word, json_pack("[IO]", (json_int_t)changed, entry));
        return entry;
    }
    struct watched_submission *item = head ? watched_find(&self->watched, word, &runs, NULL) : NULL;
    if (!item)
        return NULL;
    tally = submission_tally(&item->sub, NULL);
    return describe_submission(id, head, &tally, &item->sub.labels);
}

static int answer_history(struct answerer *self, const json_t *question, struct answer *answer,
                          struct error *err)
{
    const struct store *store = &self->watched.call->store;
    AUTO_STRVEC hosts = {0};
    long id = store_last_id(store);

    if (observe(self, question, err) < 0)
        return -1;
    json_t *entries = json_array();
    json_t *kept = json_array();
    for (; id > 0 && (long)json_array_size(entries) < json_get_long(question, "count"); id--) {
        json_t *entry = describe_entry(self, id);
        for (const char *const *key = WORDS("code", "workers", "workers_full"); *key; key++)
            json_object_del(entry, *key);
        json_array_append_new(entries, entry);
    }
    if (!*ids_prefix())
        hosts_list(store, &hosts);
    for (size_t i = 0; i < hosts.count; i++)
        json_array_append_new(kept,
                              json_pack("{soso}", "name", json_text(hosts.items[i]), "submissions",
                                        hosts_kept_rows(store, hosts.items[i], 0) ?: json_array()));
    return give(answer,
                json_pack("{sososb}", "submissions", entries, "hosts", kept, "more", id > 0));
}

/* Its targets borrow their submissions. */
static void borrowed_free(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++)
        selection->targets[i].sub = (struct submission){0};
    selection_free(selection);
}

static int select_runs(struct answerer *self, const json_t *question, struct selection *selection,
                       struct answer *answer, struct error *err)
{
    const json_t *ids = json_object_get(question, "ids");
    AUTO_FREE struct watched_submission **items = xcalloc(json_array_size(ids), sizeof *items);
    bool is_at_rest = !json_array_size(json_object_get(question, "rows"));

    for (size_t i = 0; i < json_array_size(ids); i++) {
        struct target *target = APPEND(selection->targets, selection->count);
        if (!(items[i] = watched_find(&self->watched, json_text_at(ids, i), &target->runs, err)))
            return -1;
    }
    if (observe(self, question, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(ids); i++) {
        selection->targets[i].sub = items[i]->sub;
        is_at_rest = is_at_rest && items[i]->changed && !items[i]->may_go_on;
        answer->edition = MAX(answer->edition, items[i]->changed);
    }
    answer->edition *= is_at_rest;
    return 0;
}

static void write_rows(const struct row_list *rows, struct answer *answer)
{
    AUTO_ROW row = {.list = rows};

    strbuf_add_char(&answer->text, '[');
    for (size_t i = 0; i < rows->count; i++) {
        row_read(&row, i);
        strbuf_add_text(&answer->text, i ? "," : "");
        give(answer, row_describe_as_asked(&row));
    }
    strbuf_add_char(&answer->text, ']');
}

static int answer_table(struct answerer *self, const json_t *question, struct answer *answer,
                        struct error *err)
{
    CLEANUP(borrowed_free) struct selection selection = {0};
    AUTO_ARGUMENTS args = {.options = json_object()};
    const json_t *others = json_object_get(question, "rows");
    AUTO_QUERY query = {0};
    AUTO_ROW_LIST rows = {0};

    for (const char *const *name = WORDS("where", "at", "columns", "mean-over"); *name; name++)
        json_set_text(args.options, *name,
                      json_get_text(json_object_get(question, "options"), *name));
    if (query_read(&query, &args, err) < 0 ||
        select_runs(self, question, &selection, answer, err) < 0)
        return -1;
    if (is_known(question, answer))
        return 0;
    for (size_t i = 0; i < json_array_size(others); i++) {
        const json_t *other = json_array_get(others, i);
        if (json_get_text(other, "error"))
            return error_usage(err, "%s", json_get_text(other, "error"));
        row_list_add_described(&rows, other);
    }
    selection_list(&selection, &query, &rows);
    if (text_equal(json_get_text(question, "what"), "rows"))
        return write_rows(&rows, answer), 0;
    if (text_equal(json_get_text(question, "what"), "importance"))
        return give(answer, influence_describe(&rows));
    if ((!json_array_size(others) && query_check_conditions(&query, err) < 0) ||
        query_check_runs(&query, &rows, err) < 0 || query_arrange(&query, &rows, err) < 0)
        return -1;
    page_table_write(&answer->text, &rows, NULL);
    return 0;
}

static int answer_about_run(struct answerer *self, const json_t *question, struct answer *answer,
                            struct error *err)
{
    const char *what = json_get_text(question, "what");
    AUTO_RANGES runs = {0};
    const struct watched_submission *item =
        watched_find(&self->watched, json_get_text_or(question, "id", ""), &runs, err);

    if (!item || (text_equal(what, "run") && observe(self, question, err) < 0))
        return -1;
    const struct submission *sub = &item->sub;
    const struct run *run = &sub->runs[ranges_at(&runs, 0) - 1];
    answer->is_final = json_get_text(question, "stamp") && !state_is_live(run->state);
    if (text_equal(what, "run"))
        return give(answer, page_run_live(sub, run));
    if (text_equal(what, "log"))
        return give(answer,
                    log_excerpt(sub, run,
                                MIN(MAX(json_get_long(question, "lines"), 1), MOST_LOG_LINES),
                                json_get_text_or(question, "find", "")));
    if (text_equal(what, "curves")) {
        struct curves *curves = live_curves_read(&self->curves, sub, run, question);
        answer->edition = curves_edition(curves);
        return is_known(question, answer) ? 0 : give(answer, curves_describe(curves));
    }
    AUTO_FREE char *folder = describe_folder(sub, run);
    if (!folder)
        return error_set(err, "its folder has passed to another run");
    return give(answer, run_file_describe(folder, json_get_text_or(question, "path", ""), err));
}

static int find_answer(struct answerer *self, const json_t *question, struct answer *answer,
                       struct error *err)
{
    const char *what = json_get_text_or(question, "what", "");

    if (text_equal(what, "history"))
        return answer_history(self, question, answer, err);
    if (words_find(WORDS("table", "rows", "importance"), what) >= 0)
        return answer_table(self, question, answer, err);
    if (words_find(WORDS("run", "curves", "log", "file"), what) >= 0)
        return answer_about_run(self, question, answer, err);
    return error_usage(err, "there is no question '%s'", what);
}

static void answer_line(struct answerer *self, const char *line, size_t length)
{
    double began = clock_cpu();
    AUTO_JSON *question = json_read(line, length);
    struct answer answer = {0};
    AUTO_ERROR err = {0};

    if (find_answer(self, question, &answer, &err) < 0) {
        strbuf_free(&answer.text);
        answer = (struct answer){0};
        give(&answer, json_pack("{so}", "error", json_text(err.message)));
    }
    if (trouble_check(NULL) == 0)
        printf("%.6f %ld%s%s\n", answer.is_final ? -1 : clock_cpu() - began, answer.edition,
               answer.text.length ? " " : "", strbuf_text(&answer.text));
    strbuf_free(&answer.text);
}

int answer_questions(struct invocation *call, struct error *err)
{
    struct answerer self = {{.call = call}, .ended = json_object()};
    AUTO_FREE char *line = NULL;
    size_t room = 0;

    /* What could not be read may have been taken for absent, so the next process starts afresh. */
    for (ssize_t length; trouble_check(NULL) == 0 && fflush(stdout) == 0 &&
                         (length = getline(&line, &room, stdin)) > 0;) {
        answer_line(&self, line, (size_t)length);
        watched_tidy(&self.watched);
        live_curves_tidy(&self.curves);
    }
    live_curves_free(&self.curves);
    watched_free(&self.watched);
    json_decref(self.ended);
    return trouble_check(err);
}
