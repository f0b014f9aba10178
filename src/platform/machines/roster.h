/* The machines that settings list, each with an open connection and its report, or else its
 * trouble. */
#pragma once

#include "platform/machines/connection.h"
#include "store/store.h"

enum {
    ANSWER_SECONDS = 40 /* nvidia-smi may take 30. */
};

struct roster {
    struct connection *connections;
    size_t count;
};

/* Those that `exclude` leaves. */
void machines_listed(const json_t *settings, struct strvec *names);
/*
 * It stays the process's own, so that one login serves a whole command. With no `home`, the
 * machines are asked for no report.
 */
struct roster *roster_open(const char *program, const char *home, const json_t *settings);
/* The same, once it has put stint in the store. NULL on failure. */
struct roster *roster_of_store(const struct store *store, const json_t *settings,
                               struct error *err);
/* Puts one request to all that are up. Each has its answer in the result, or null. Takes it over.
 */
json_t *roster_ask_all(struct roster *self, json_t *request);
/* How many of its GPUs suit the settings, and of those how many nobody uses. */
long machine_suitable_gpus(const struct connection *connection, const json_t *settings,
                           long *unused);
