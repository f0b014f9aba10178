#include "platform/gridengine/submit.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "platform/gridengine/client.h"
#include "platform/gridengine/queue.h"
#include "platform/gridengine/request.h"
#include "platform/wrapper/outside.h"
#include "platform/wrapper/wrapper.h"

/* The script comes on standard input, and no line of it is a directive. */
static int begin_qsub(const json_t *settings, const char *folder, const char *log,
                      struct strvec *argv, struct error *err)
{
    strvec_add_all(argv, WORDS("qsub", "-terse"));
    int result = request_words(settings, FOR_QSUB, argv, err);
    strvec_add_all(argv, WORDS("-C", "", "-S", "/bin/sh", "-b", "n", "-sync", "n", "-j", "y", "-wd",
                               folder, "-o", log));
    return result;
}

/* A job can wait only for a whole array, and starts however that ends. */
static void add_waits(const struct strvec *jobs, struct strvec *ids)
{
    for (size_t i = 0; jobs && i < jobs->count; i++) {
        AUTO_FREE char *whole = job_id_of_array(jobs->items[i]);
        strvec_add_unique(ids, whole);
    }
}

static int qsub_words(const struct dispatch *dispatch, struct strvec *argv, struct error *err)
{
    AUTO_FREE char *log =
        job_log_path("gridengine", ".", dispatch->elements ? "$JOB_ID.$TASK_ID" : "$JOB_ID");
    AUTO_STRVEC awaited = {0};
    int result = begin_qsub(dispatch->settings, dispatch->log_folder, log, argv, err);

    for (int at; dispatch->is_successor && (at = words_find(strvec_words(argv), "-h")) >= 0;)
        strvec_remove(argv, (size_t)at);
    strvec_add(argv, "-ac");
    strvec_format(argv, TOKEN_CONTEXT "=%s", dispatch->token);
    if (dispatch->elements)
        strvec_add_all(argv, WORDS("-t", dispatch->elements));
    if (dispatch->elements && dispatch->throttle) {
        strvec_add(argv, "-tc");
        strvec_format(argv, "%ld", dispatch->throttle);
    }
    add_waits(dispatch->needs, &awaited);
    add_waits(dispatch->after, &awaited);
    if (awaited.count) {
        strvec_add(argv, "-hold_jid");
        strvec_add_owned(argv, strvec_join(&awaited, ","));
    }
    return result;
}

char *grid_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                    struct batch *batch)
{
    AUTO_STRVEC argv = {0};

    (void)answers;
    qsub_words(dispatch, &argv, NULL);
    batch->array = dispatch->elements;
    return shell_join(strvec_words(&argv));
}

static enum dispatch_result qsub(const struct strvec *argv, const char *script, char **job_id,
                                 struct error *err)
{
    struct command command = {.argv = strvec_words(argv), .input = script, .timeout = GRID_TIMEOUT};
    AUTO_RESULT result = {0};

    if (command_run(&command, &result, err) == 0) {
        *job_id = job_id_in_output(&result.out, ".");
        return *job_id ? DISPATCH_SENT
                       : (error_set(err, "qsub printed no job id"), DISPATCH_UNCLEAR);
    }
    const char *said = strbuf_text(&result.err);
    if (text_contains_any(said, WORDS("jobs are allowed per", "a job with more than")))
        return DISPATCH_FULL;
    /* Only a refusal in so many words shows that no job was made. */
    bool is_refused = result.exit_code == 127 ||
                      text_contains_any(said, WORDS("rejected", "denied", "unknown resource",
                                                    "qsub: ", "no suitable queues"));
    return is_refused && !result.cut_short ? DISPATCH_REFUSED : DISPATCH_UNCLEAR;
}

enum dispatch_result grid_submit(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                 job_recorder *record, void *context, struct error *err)
{
    AUTO_FREE char *job_id = NULL;
    AUTO_STRVEC argv = {0};

    (void)answers;
    if (dispatch->count > 1 && !dispatch->elements)
        return DISPATCH_FULL;
    AUTO_FREE char *path =
        qsub_words(dispatch, &argv, err) < 0 ? NULL : wrapped_prepare(dispatch, err);
    if (!path)
        return DISPATCH_REFUSED;
    AUTO_FREE char *line = wrapped_exec_line(dispatch->command[0], WORDS(WRAPPER_ROLE, path));
    AUTO_FREE char *script = xformat("#!/bin/sh\n%s", line);
    enum dispatch_result result = qsub(&argv, script, &job_id, err);
    if (result == DISPATCH_REFUSED || result == DISPATCH_FULL)
        unlink(path);
    if (job_id && record(&(struct job){.job_id = job_id}, context, err) < 0)
        return DISPATCH_UNCLEAR;
    return result;
}

char *grid_submit_probe(const json_t *settings, const char *script, const char *const *words,
                        struct error *err)
{
    AUTO_FREE char *arguments = shell_join(words);
    AUTO_FREE char *text =
        xformat("#!/bin/sh\nset -- /bin/sh -c '%s' sh %s\n\"$@\" || exit\n"
                "for host in $(cut -d' ' -f1 \"${PE_HOSTFILE:-/dev/null}\" | uniq | sed 1d); do\n"
                "    qrsh -inherit -noshell -nostdin \"$host\" \"$@\" || exit\ndone\n",
                script, arguments);
    AUTO_STRVEC argv = {0};
    char *job_id = NULL;

    if (begin_qsub(settings, "/", "/dev/null", &argv, err) == 0)
        qsub(&argv, text, &job_id, err);
    return job_id;
}

void grid_in_new_job(const json_t *settings, const char *const *command, struct strvec *argv,
                     struct strvec *env)
{
    bool has_terminal = isatty(STDIN_FILENO) && isatty(STDOUT_FILENO);

    (void)env;
    strvec_add_all(argv, WORDS("qrsh", "-now", "n", "-noshell", "-pty", has_terminal ? "y" : "n"));
    request_words(settings, FOR_QRSH, argv, NULL);
    strvec_add_all(argv, command);
}
