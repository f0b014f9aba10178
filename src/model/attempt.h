/*
 * One attempt, as the replay of its events. Each event is a JSON object of new facts, and a later
 * fact replaces an earlier one. docs/store.md lists them.
 */
#pragma once

#include "model/verdict.h"

struct attempt {
    long number;
    long round;
    enum ended_by ended_by; /* May be known before the verdict. */
    enum verdict verdict;
    bool tidying; /* The verdict stands, but its supervisor is still clearing the run's folder. */
    char *facts;  /* As JSON text: a parsed object would cost ten times the memory. */
};

void attempt_free(struct attempt *attempt);
/* Adds the events in a piece of JSON Lines. */
void attempt_replay(struct attempt *attempt, const char *text, size_t length);
void attempt_add(struct attempt *attempt, const json_t *event);
/* Nothing more will be added to it. */
bool attempt_is_closed(const struct attempt *attempt);
json_t *attempt_facts(const struct attempt *attempt);
/*
 * The nodes that had an agent, and so have logs. Under an existing script that is only the first.
 */
long attempt_agent_count(const json_t *facts);

/* A run's attempts, in order. */
struct attempts {
    struct attempt *items;
    size_t count;
};

void attempts_free(struct attempts *attempts);
/* NULL if there is none. */
struct attempt *attempts_last(const struct attempts *attempts);
/* Fills in the counts that the caps depend on, for the last attempt of `round`. */
void attempts_count_into(const struct attempts *attempts, long round, bool last_was_idle,
                         struct attempt_end *end);
