/*
 * The questions that open pages have, each with its latest answer. A question is asked again about
 * once a second for as long as some page watches it, and a page hears only of changes.
 *
 * A question is an object with `what`, and `host` unless it is for this machine; cli/answers.h
 * lists them. One that has `with`, a list of other questions, gets their answers as `rows`.
 */
#pragma once

#include <event2/event.h>

#include "store/store.h"

/* Called once, with JSON. */
struct caller {
    void (*reply)(void *context, const char *text);
    void *context;
};

struct questions;

/* It asks the store's hosts, and `hosts`, which must outlive it. */
struct questions *questions_new(struct event_base *events, const struct store *store,
                                const struct strvec *hosts);
void questions_free(struct questions *self);
bool questions_know_host(const struct questions *self, const char *host);

/* Replies once some answer has another stamp than the one beside its question, or after a while. */
int questions_watch(struct questions *self, const json_t *pairs, struct caller caller,
                    struct error *err);
/* Something has been changed, so everything is asked now, and the schedulers too. */
void questions_hurry(struct questions *self);
/* Also the hosts that have refused a login. */
void questions_retry(struct questions *self);
