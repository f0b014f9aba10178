/* Host lists: "a,b[001,003-005],rack[1-2]n[1-4]". */
#pragma once

#include "base/strvec.h"

enum {
    HOSTLIST_MAX_HOSTS = 100000
};

/* Adds each host in order. False if the list is malformed or too long. */
bool hostlist_expand(struct strvec *hosts, const char *list);
bool hostlist_has(const char *list, const char *host);
/* Only such a name can be neither an option of ssh nor shell text in a ProxyCommand. */
bool host_is_valid(const char *name);
