/* The files of runs: which there are, and their bytes as a stream that can be taken up again. */
#pragma once

#include "base/record.h"
#include "base/strbuf.h"
#include "core/plan.h"

/* A line of the list, or the head of a file in the stream. */
struct result {
    const char *name; /* Below the folder that it is fetched to. */
    const char *path; /* Where the run has it. */
    long size;
    long modified; /* Nanoseconds. */
    bool is_program;
    long withheld; /* As in a manifest. */
    long offset;   /* The stream has the bytes from here on. */
};

extern const struct field result_fields[];

/* False stops the stream. */
typedef bool stream_sink(const struct strbuf *bytes, void *context);

/*
 * What the runs made, or what `patterns` name. With several runs, each has a folder of its index.
 */
int results_list(const struct plan *plan, const struct ranges *runs, const char *const *patterns,
                 json_t *list, struct error *err);
/*
 * For each of `wanted` that is in `list`: a JSON line, its bytes, and then '.', or '!' if it
 * changed meanwhile. One that has changed since it was asked for starts from its beginning.
 */
int results_stream(const json_t *list, const json_t *wanted, stream_sink *sink, void *context,
                   struct error *err);
