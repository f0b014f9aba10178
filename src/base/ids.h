/* A stint that serves another machine writes ids as they are typed there: campus:42.3. */
#pragma once

#include <stdbool.h>

/* In place of a run's number: the best by the submission's metric. */
#define ID_BEST ".best"

/* Has it the form of 42, 42.3, 42.1-4,7 or 42.best? */
bool looks_like_id(const char *word);

void ids_set_host(const char *host);
/* "campus:", or "" on the user's own machine. */
const char *ids_prefix(void);
/* A sentence of ours with the prefix before each id. The caller frees it. */
char *ids_qualify(const char *sentence);
