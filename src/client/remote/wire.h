/*
 * What the two stints say to each other: frames of a kind, a length and bytes. Both are the same
 * binary, unless their CPUs differ; then the request's version must match.
 */
#pragma once

#include "base/error.h"
#include "base/record.h"

/* Whatever a login shell prints comes before one of these. */
#define WIRE_GREETING "\n--stint-serves--\n"
#define WIRE_ABSENT "--stint-absent--"
#define WIRE_VERSION STINT_VERSION "/2"

enum frame_kind {
    /* To the host. */
    FRAME_REQUEST = 'R',
    FRAME_OBJECT = 'O',
    FRAME_PATCH = 'P',    /* An object, as another one's hash and a delta. */
    FRAME_MANIFEST = 'M', /* As a delta. It ends a batch of objects. */
    FRAME_INPUT = 'I',    /* An empty one is the end. */
    FRAME_INTERRUPT = 'C',
    FRAME_RESIZE = 'W',
    /* From it. */
    FRAME_WANT_MANIFEST = 'm', /* Whole. It has the snapshot's hash. */
    FRAME_WANT_OBJECTS = 'o',
    FRAME_STARTED = 's',
    FRAME_OUT = '1',
    FRAME_ERR = '2',
    FRAME_QUIET = 'q', /* The output has paused. */
    FRAME_RECEIPT = 'r',
    FRAME_EXIT = 'x',
};

struct request {
    const char *version;
    const char *host;
    const char *token;
    struct strvec argv;
    json_t *options;     /* They replace those of `argv`. */
    const char *id;      /* For a command that named none. */
    const char *profile; /* The one chosen among several. */
    const char *input;   /* All of standard input. */
    struct strvec env;
    struct strvec unsettled; /* Tokens of earlier requests whose fate is wanted. */
    json_t *files;           /* Those that the command line has had read, as in struct arguments. */
    const char *own_config;
    const char *project_config;
    const char *project; /* Its path on the user's machine. */
    const char *subfolder;
    json_t *code;
    json_t *base; /* The code that was sent before, from which the deltas start. */
    struct strvec links;
    bool submits;         /* It may make a submission, and then wants the receipt. */
    bool only_to_compare; /* The code is not going to run. */
    bool of_commit;       /* The code is not the working files. */
    long terminals;       /* A bit for each standard stream that is one. */
    long rows;
    long columns;
    bool interactive; /* Input follows as it is typed, and the command ends with the link. */
    long port;        /* In place of a command: connect to this port behind the token's door. */
};

/* What became of a request. */
struct receipt {
    const char *token;
    long id; /* 0 if nothing was submitted. */
    json_t *submission;
    json_t *runs;
};

extern const struct field request_fields[];
extern const struct field receipt_fields[];

void request_free(struct request *request);
void frame_add(struct strbuf *out, enum frame_kind kind, const void *data, size_t length);
void frame_add_record(struct strbuf *out, enum frame_kind kind, const struct field *fields,
                      const void *record);
/*
 * Moves the first whole frame's bytes from `in` to `body` and gives its kind; 0 if there is none.
 */
int frame_take(struct strbuf *in, struct strbuf *body);
/* The same, reading `fd` until there is one. 0 at its end. */
int frame_await(int fd, struct strbuf *in, struct strbuf *body);
int frame_send(int fd, enum frame_kind kind, const void *data, size_t length);

/* Bytes on their way to a descriptor that must not block us. `waiting` is for loop_write. */
struct outbox {
    int fd;
    int waiting;
    struct strbuf bytes;
    size_t sent;
};

/* A loop handler. Call it after adding bytes, too. What cannot be delivered is dropped. */
void outbox_flush(void *outbox);

struct store;
/* The caller frees it. */
char *mirror_path(const struct store *store, const struct request *request);
