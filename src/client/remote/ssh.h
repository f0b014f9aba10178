/* Reaching stint on a host through the user's own ssh, and putting it there. */
#pragma once

#include <sys/types.h>

#include "base/hostlist.h"
#include "store/store.h"

struct link {
    const char *host;
    bool unattended; /* Nobody is there to answer a prompt. */
    struct strvec options;
    pid_t pid; /* 0 while closed. */
    int to;
    int from;
    int complaints;
    struct strbuf received;
    struct strbuf complained; /* By ssh and the login shell, and not shown yet. */
};

/* Starts to connect, and does not wait. */
int link_open(struct link *link, struct error *err);
/* Ends ssh. A shared connection stays. */
void link_close(struct link *link);
void link_free(struct link *link);
/* After the host has said that it lacks stint: `received` holds its words. */
int link_install(struct link *link, const struct store *store, struct error *err);
/* Would another try only count against the account? */
bool link_was_refused(const struct link *link);
/* ssh's last words. The caller frees them. */
char *link_failure(const struct link *link);
