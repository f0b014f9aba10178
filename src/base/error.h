/* An error gains context as it rises. Every setter returns -1 and leaves errno as it was. */
#pragma once

#include "base/memory.h"

struct error {
    char *message;
    bool is_usage; /* The user's input is at fault, not stint or the system. */
};

#define AUTO_ERROR CLEANUP(error_clear) struct error

enum error_kind {
    ERROR_PLAIN,
    ERROR_USAGE,
    ERROR_SYSTEM,  /* What errno says follows. */
    ERROR_CONTEXT, /* The earlier message follows. */
};

/* `err` may be NULL where the caller does not care why. */
#define error_set(err, ...) error_record(err, ERROR_PLAIN, __VA_ARGS__)
#define error_usage(err, ...) error_record(err, ERROR_USAGE, __VA_ARGS__)
#define error_errno(err, ...) error_record(err, ERROR_SYSTEM, __VA_ARGS__)
#define error_wrap(err, ...) error_record(err, ERROR_CONTEXT, __VA_ARGS__)
int error_record(struct error *err, enum error_kind kind, const char *format, ...) PRINTF(3, 4);
void error_clear(struct error *err);

/* Tells the user something on standard error, as one line that starts with "stint: ". */
void note(const char *format, ...) PRINTF(1, 2);
/* For a terminal: it stands until the next note of either kind. NULL only clears it. */
void note_passing(const char *text);
/* For work that another stint will do again, and tell of. */
void notes_mute(bool muted);
