/* A stint that serves another machine writes ids as they are typed there: campus:42.3. */
#pragma once

void ids_set_host(const char *host);
/* "campus:", or "" on the user's own machine. */
const char *ids_prefix(void);
/* A sentence of ours with the prefix before each id. The caller frees it. */
char *ids_qualify(const char *sentence);
