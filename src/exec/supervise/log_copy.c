/*
 * A task's `output` and `error`: its ranks' lines, copied from the logs as they grow. The
 * supervisor alone writes them, since appends from several hosts overwrite one another on NFS.
 */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "exec/supervise/hooks.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/folder.h"
#include "store/log_reader.h"
#include "store/output_files.h"

enum {
    LONGEST_LINE = 1 << 16
};

struct log_copy {
    struct log_reader *reader;
    const char *records;
    int files[2];              /* By stream; -1 for none. */
    struct strbuf *unfinished; /* By rank and stream, so that ranks do not mix within a line. */
    long rank_count;
    struct strvec *notices;
    double due;
};

static void write_out(struct log_copy *copy, enum log_stream stream, struct strbuf *text,
                      size_t length)
{
    if (copy->files[stream] >= 0 && fd_write_all(copy->files[stream], text->data, length) < 0) {
        strvec_format(copy->notices, "the file of `%s` lacks the end of this log: %m",
                      stream == LOG_OUT ? "output" : "error");
        fd_close(&copy->files[stream]);
    }
    strbuf_drop_front(text, length);
}

static void take(long rank, enum log_stream stream, const char *data, size_t length, void *context)
{
    struct log_copy *copy = context;

    if (stream == LOG_NOTE)
        return;
    struct strbuf *text = &copy->unfinished[2 * rank + stream];
    strbuf_add(text, data, length);
    size_t whole = text->length;
    while (copy->rank_count > 1 && text->length < LONGEST_LINE && whole &&
           text->data[whole - 1] != '\n' && text->data[whole - 1] != '\r')
        whole--;
    write_out(copy, stream, text, whole);
}

static void keep_up(void *context)
{
    struct log_copy *copy = context;
    double began = clock_steady();

    folder_look_afresh(copy->records);
    log_reader_drain(copy->reader, take, copy);
    /* A look opens every rank's log, so with many it comes less often. */
    copy->due = clock_steady() + MAX(1, 4 * (clock_steady() - began));
}

/* A run with no job of its own has its own ids in place of a job's. */
static json_t *pattern_values(const struct supervisor *self)
{
    const struct attempt_facts *place = &self->allocation->place;
    const struct assignment *run = self->run;
    const char *job = self->scheduler ? place->job.job_id : run->id;
    const char *element = strpbrk(job, "_.");
    AUTO_FREE char *whole = xstrndup(job, strcspn(job, "_."));
    AUTO_FREE char *restarts = xformat("%ld", attempts_last(&self->attempts)->number - 1);
    json_t *values = json_object();

    json_set_text(values, "j", self->scheduler ? place->plain_job_id : job);
    json_set_text(values, "A", whole);
    json_set_text(values, "a", element ? element + 1 : NULL);
    json_set_text(values, "x", spec_job_name(run->settings));
    json_set_text(values, "u", env_own("USER") ?: env_own("LOGNAME"));
    json_set_text(values, "N", place->hosts.items[0]);
    json_set_text(values, "r", restarts);
    return values;
}

static void *start(const struct live_attempt *live)
{
    const struct supervisor *self = live->self;
    const struct assignment *run = self->run;
    long attempt = attempts_last(&self->attempts)->number;

    if (run->shape.own_steps ||
        (!SPEC_HAS(run->settings, output) && !SPEC_HAS(run->settings, error)))
        return NULL;
    AUTO_JSON *values = pattern_values(self);
    struct log_copy *copy = xcalloc(1, sizeof *copy);
    long rank_count = run->shape.nodes * run->shape.ranks_per_node;
    *copy = (struct log_copy){.reader = log_reader_open(run->records, attempt, run->shape.nodes,
                                                        run->shape.ranks_per_node, ALL_RANKS),
                              .records = run->records,
                              .unfinished = xcalloc(2 * (size_t)rank_count, sizeof(struct strbuf)),
                              .rank_count = rank_count,
                              .notices = &live->found->notices,
                              .due = clock_steady() + 1};
    output_files_open(run, values, attempt == 1, copy->files, copy->notices);
    loop_timer(live->loop, &copy->due, keep_up, copy);
    return copy;
}

static void finish(void *state)
{
    struct log_copy *copy = state;

    keep_up(copy);
    for (long i = 0; i < 2 * copy->rank_count; i++) {
        struct strbuf *text = &copy->unfinished[i];
        if (text->length) {
            strbuf_add_char(text, '\n');
            write_out(copy, (enum log_stream)(i % 2), text, text->length);
        }
        strbuf_free(text);
    }
    fd_close(&copy->files[LOG_OUT]);
    fd_close(&copy->files[LOG_ERR]);
    log_reader_close(copy->reader);
    free(copy->unfinished);
}

const struct hook log_copy_hook = {.start = start, .finish = finish};
