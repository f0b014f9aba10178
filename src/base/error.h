/* An error gains context as it rises. Every setter returns -1 and leaves errno as it was. */
#pragma once

#include "base/memory.h"

struct error {
    char *message;
    bool is_usage; /* The user's input is at fault, not stint or the system. */
};

#define AUTO_ERROR CLEANUP(error_clear) struct error

/* `err` may be NULL where the caller does not care why. */
int error_set(struct error *err, const char *format, ...) PRINTF(2, 3);
int error_usage(struct error *err, const char *format, ...) PRINTF(2, 3);
int error_errno(struct error *err, const char *format, ...) PRINTF(2, 3);
int error_wrap(struct error *err, const char *format, ...) PRINTF(2, 3);
void error_clear(struct error *err);

/* Tells the user something on standard error, as one line that starts with "stint: ". */
void note(const char *format, ...) PRINTF(1, 2);
