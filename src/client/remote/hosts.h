/* What this machine remembers of hosts, under $STINT_HOME/hosts. Their own stores are the truth. */
#pragma once

#include "client/remote/wire.h"
#include "store/store.h"

/* Those that have submissions, sorted. */
void hosts_list(const struct store *store, struct strvec *hosts);

/* The "code" of the project that the host was last sent, or NULL. The caller frees it. */
json_t *hosts_last_sent(const struct store *store, const char *host, const char *project);
void hosts_note_sent(const struct store *store, const struct request *request);

/*
 * A token for the request: that of the same one, if its fate is still unknown. The caller frees it.
 */
char *hosts_token_for(const struct store *store, const struct request *request);
/* Is the fate of such a command line unknown? */
bool hosts_were_cut_off(const struct store *store, const char *host, const char *const *argv);
/* Before the request leaves. From here on some contact will tell what became of it. */
int hosts_begin(const struct store *store, const struct request *request, const char *project,
                struct error *err);
void hosts_end(const struct store *store, const char *host, const char *token);
/* Adds the tokens of other requests that nobody is waiting for any more. */
void hosts_unsettled(const struct store *store, const struct request *request,
                     struct strvec *tokens);
/* Keeps what it says. One for an earlier request is also told to the user. */
void hosts_take_receipt(const struct store *store, const struct request *request,
                        const struct receipt *receipt);

/* Whether the host gave no answer, as last seen within two minutes. */
void hosts_note_silence(const struct store *store, const char *host, bool is_silent);
bool hosts_was_silent(const struct store *store, const char *host);

/* "campus:42" if the project's newest submission went to a host, or NULL. The caller frees it. */
char *hosts_latest(const struct store *store, const char *project);

/*
 * Rows of `ls --json`: of one submission's runs, or for 0 of submissions. `whole` drops the others.
 */
void hosts_keep_rows(const struct store *store, const char *host, long id, const json_t *rows,
                     bool whole);
/* Those rows, oldest first and marked as stale. */
json_t *hosts_kept_rows(const struct store *store, const char *host, long id);
