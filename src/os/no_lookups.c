/*
 * These load libraries, which crashes a static binary, as under LDAP. SQLite and libevent refer to
 * them on paths that stint never takes, so the linker puts the ones here in their place.
 */
#include <netdb.h>
#include <stddef.h>

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp,
 * bugprone-macro-parentheses) */
#define FAILING(type, name, failure)                                                               \
    type __wrap_##name(void);                                                                      \
    type __wrap_##name(void)                                                                       \
    {                                                                                              \
        return failure;                                                                            \
    }

FAILING(void *, dlopen, NULL)
FAILING(int, getaddrinfo, EAI_FAIL)
FAILING(void *, getservbyname, NULL)
FAILING(void *, getprotobynumber, NULL)
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp, bugprone-macro-parentheses)
 */
