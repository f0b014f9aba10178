#include "client/ui/questions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/text.h"
#include "client/remote/hosts.h"
#include "client/ui/lanes.h"
#include "os/clock.h"

enum {
    MOST_QUESTIONS = 5000,
    LONGEST_WATCH = 10, /* So that a page can tell a server that hangs. */
    KEPT_SECONDS = 30,
    /* A question rests for so many times the CPU that it took. */
    REST_AFTER_NEWS = 10,
    REST_WHEN_QUIET = 200,
    LONGEST_REST = 30
};

#define SHORTEST_REST 1.0
#define GATHERING 0.05

/* Times are on the steady clock. */
struct question {
    struct hash key;
    json_t *asked;
    struct lane *lane;
    struct question **with;
    size_t with_count;
    char *answer; /* Or NULL. */
    struct hash answer_hash;
    long edition;
    double cost; /* Of the latest answer. */
    double due;
    double wanted_at;
    size_t users; /* Watches, and questions that it goes with. */
};

struct watch {
    struct caller caller;
    struct watched {
        struct question *question;
        char *stamp;
    } * items;
    size_t count;
    double reply_at;
    bool has_news;
};

struct questions {
    const struct store *store;
    const struct strvec *hosts;
    struct lanes lanes;
    struct event *timer;
    struct question **items;
    size_t count;
    struct watch *watches;
    size_t watch_count;
};

bool questions_know_host(const struct questions *self, const char *host)
{
    AUTO_STRVEC known = {0};

    for (const struct lane *lane = self->lanes.first; lane; lane = lane->next)
        if (text_equal(lane->host, host))
            return true;
    if (text_equal(host, "local") || strvec_has(self->hosts, host))
        return true;
    hosts_list(self->store, &known);
    return strvec_has(&known, host);
}

static const char *host_of(const json_t *asked)
{
    return json_get_text_or(asked, "host", "local");
}

static bool is_question(const struct questions *self, const json_t *asked, bool may_have_others)
{
    const json_t *with = json_object_get(asked, "with");

    for (size_t i = 0; i < json_array_size(with); i++)
        if (!may_have_others || !is_question(self, json_array_get(with, i), false))
            return false;
    return json_get_text(asked, "what") && questions_know_host(self, host_of(asked));
}

static struct question *hold(struct questions *self, json_t *asked)
{
    const json_t *with = json_object_get(asked, "with");
    AUTO_STRBUF text = {0};

    json_write(&text, asked);
    struct hash key = hash_text(text.data);
    for (size_t i = 0; i < self->count; i++)
        if (strcmp(self->items[i]->key.hex, key.hex) == 0)
            return self->items[i]->users++, self->items[i];

    struct question *question = *APPEND(self->items, self->count) = xcalloc(1, sizeof *question);
    *question = (struct question){
        key, json_incref(asked),
        lanes_find(&self->lanes, host_of(asked), json_get_text(asked, "what")), .users = 1};
    for (size_t i = 0; i < json_array_size(with); i++) {
        struct question *other = hold(self, json_array_get(with, i));
        *APPEND(question->with, question->with_count) = other;
    }
    return question;
}

static void let_go(struct question *question)
{
    question->users--;
    question->wanted_at = clock_steady();
}

static void question_free(struct question *question)
{
    json_decref(question->asked);
    free(question->with);
    free(question->answer);
    free(question);
}

static const char *trouble_of(const struct question *question)
{
    const char *trouble = question->lane->trouble;

    for (size_t i = 0; i < question->with_count; i++)
        trouble = trouble ?: question->with[i]->lane->trouble;
    return trouble;
}

/* Empty while there is nothing to tell. */
static struct hash stamp_of(const struct question *question)
{
    const char *trouble = trouble_of(question);
    AUTO_FREE char *both = trouble ? xformat("%s%s", question->answer_hash.hex, trouble) : NULL;

    return both ? hash_text(both) : question->answer_hash;
}

static bool is_news(const struct watched *item)
{
    struct hash stamp = stamp_of(item->question);

    return *stamp.hex && !text_equal(stamp.hex, item->stamp);
}

static void end_watch(struct watch *watch)
{
    AUTO_STRBUF text = {0};

    strbuf_add_char(&text, '[');
    for (size_t i = 0; i < watch->count; i++) {
        struct question *question = watch->items[i].question;
        if (is_news(&watch->items[i])) {
            AUTO_JSON *trouble = json_text(trouble_of(question));
            strbuf_format(&text, "%s[%zu,\"%s\",", text.length > 1 ? "," : "", i,
                          stamp_of(question).hex);
            strbuf_add_text(&text, question->answer ?: "null");
            strbuf_add_char(&text, ',');
            json_write_public(&text, trouble);
            strbuf_add_char(&text, ']');
        }
        let_go(question);
        free(watch->items[i].stamp);
    }
    strbuf_add_char(&text, ']');
    free(watch->items);
    watch->caller.reply(watch->caller.context, text.data);
}

/* Gives the time of the next reply. News that comes close together goes in one. */
static double tell_watches(struct questions *self, double now)
{
    double next = INFINITY;

    for (size_t i = self->watch_count; i-- > 0;) {
        struct watch *watch = &self->watches[i];
        for (size_t j = 0; !watch->has_news && j < watch->count; j++)
            watch->has_news = is_news(&watch->items[j]);
        watch->reply_at = MIN(watch->reply_at, watch->has_news ? now + GATHERING : INFINITY);
        if (watch->reply_at > now) {
            next = MIN(next, watch->reply_at);
            continue;
        }
        end_watch(watch);
        *watch = self->watches[--self->watch_count];
    }
    return next;
}

static void ask(struct question *question)
{
    AUTO_JSON *asked = json_copy(question->asked);
    json_t *rows = json_array();

    for (size_t i = 0; i < question->with_count; i++) {
        const char *answer = question->with[i]->answer ?: "";
        json_array_append_new(rows, json_read(answer, strlen(answer)) ?: json_null());
    }
    json_object_set_new(asked, "rows", rows);
    json_set_long(asked, "known", question->edition);
    lane_ask(question->lane, asked, question);
}

/* INFINITY if nobody wants it, or it has to wait for something other than a time. */
static double due_time(const struct question *question, double now)
{
    for (size_t i = 0; i < question->with_count; i++)
        if (!*stamp_of(question->with[i]).hex)
            return INFINITY;
    /* A page that is busy drawing is between two watches. */
    if (question->lane->asker || (!question->users && question->wanted_at < now - SHORTEST_REST))
        return INFINITY;
    return MAX(question->due, question->lane->retry_at);
}

/* Each idle lane gets its most overdue question. Gives the time at which another is due. */
static double ask_what_is_due(struct questions *self, double now)
{
    double next = INFINITY;

    for (struct lane *lane = self->lanes.first; lane; lane = lane->next) {
        struct question *first = NULL;
        for (size_t i = 0; i < self->count; i++)
            if (self->items[i]->lane == lane &&
                due_time(self->items[i], now) < (first ? due_time(first, now) : INFINITY))
                first = self->items[i];
        if (first && due_time(first, now) <= now + GATHERING)
            ask(first);
        if (first)
            next = MIN(next, due_time(first, now));
    }
    return next;
}

static void forget_unwanted(struct questions *self, double now)
{
    size_t kept = 0;

    for (size_t i = 0; i < self->count; i++) {
        struct question *question = self->items[i];
        if (question->users || question->lane->asker == question ||
            question->wanted_at > now - KEPT_SECONDS) {
            self->items[kept++] = question;
            continue;
        }
        for (size_t j = 0; j < question->with_count; j++)
            let_go(question->with[j]);
        question_free(question);
    }
    self->count = kept;
}

static void carry_on(struct questions *self)
{
    double now = clock_steady();
    double asks_at = ask_what_is_due(self, now);
    double tells_at = tell_watches(self, now);

    forget_unwanted(self, now);
    double wait = MIN(MAX(MIN(asks_at, tells_at) - now, 0.001), KEPT_SECONDS);
    event_add(self->timer, &(struct timeval){(time_t)wait, (suseconds_t)(fmod(wait, 1) * 1e6)});
}

static void take_time(evutil_socket_t fd, short what, void *context)
{
    (void)fd, (void)what;
    carry_on(context);
}

/* "COST EDITION ANSWER"; see cli/answers.h. */
static void take_answer(void *context, void *asker, const char *line)
{
    struct question *question = asker;

    if (line) {
        char *rest;
        double cost = strtod(line, &rest);
        question->edition = strtol(rest, &rest, 10);
        struct hash hash = *rest ? hash_text(rest) : question->answer_hash;
        bool has_changed = !text_equal(hash.hex, question->answer_hash.hex);
        if (has_changed)
            string_replace(&question->answer, xstrdup(rest));
        question->answer_hash = hash;
        /* A first reading is long, and says nothing of the next. */
        double pause =
            MIN(cost, question->cost) * (has_changed ? REST_AFTER_NEWS : REST_WHEN_QUIET);
        question->cost = cost;
        question->due =
            cost < 0 ? INFINITY : clock_steady() + MIN(MAX(pause, SHORTEST_REST), LONGEST_REST);
    }
    carry_on(context);
}

struct questions *questions_new(struct event_base *events, const struct store *store,
                                const struct strvec *hosts)
{
    struct questions *self = xcalloc(1, sizeof *self);

    *self = (struct questions){store,
                               hosts,
                               {events, take_answer, .context = self},
                               .timer = evtimer_new(events, take_time, self)};
    return self;
}

void questions_free(struct questions *self)
{
    for (size_t i = 0; i < self->watch_count; i++)
        end_watch(&self->watches[i]);
    for (size_t i = 0; i < self->count; i++)
        question_free(self->items[i]);
    lanes_free(&self->lanes);
    event_free(self->timer);
    free(self->watches);
    free(self->items);
    free(self);
}

int questions_watch(struct questions *self, const json_t *pairs, struct caller caller,
                    struct error *err)
{
    struct watch watch = {caller, .reply_at = clock_steady() + LONGEST_WATCH};
    size_t count = json_array_size(pairs);

    if (!count || count > MOST_QUESTIONS)
        return error_usage(err, "a watch is a list of 1 to %d questions", MOST_QUESTIONS);
    for (size_t i = 0; i < count; i++)
        if (!is_question(self, json_array_get(json_array_get(pairs, i), 0), true))
            return error_usage(err, "a question names no subject, or an unknown host");
    for (size_t i = 0; i < count; i++) {
        const json_t *pair = json_array_get(pairs, i);
        struct question *question = hold(self, json_array_get(pair, 0));
        *APPEND(watch.items, watch.count) =
            (struct watched){question, xstrdup(json_text_at(pair, 1))};
    }
    *APPEND(self->watches, self->watch_count) = watch;
    carry_on(self);
    return 0;
}

void questions_hurry(struct questions *self)
{
    for (struct lane *lane = self->lanes.first; lane; lane = lane->next)
        lane->should_hurry = true;
    for (size_t i = 0; i < self->count; i++)
        if (isfinite(self->items[i]->due))
            self->items[i]->due = 0;
    carry_on(self);
}

void questions_retry(struct questions *self)
{
    for (struct lane *lane = self->lanes.first; lane; lane = lane->next)
        lane->retry_at = 0;
    carry_on(self);
}
