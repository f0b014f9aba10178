#include "platform/pbs/submit.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "platform/pbs/client.h"
#include "platform/pbs/queue.h"
#include "platform/pbs/request.h"
#include "platform/pbs/streams.h"
#include "platform/qsub/options.h"
#include "platform/wrapper/outside.h"
#include "platform/wrapper/wrapper.h"

#define DEPEND "depend="

/* With -f it leaves no process behind. A job writes its own log, and PBS copies nothing. */
#define PLAIN_OPTIONS "-f", "-S", "/bin/sh", "-j", "oe", "-o", "/dev/null"

/* An array has at least two elements. */
static bool is_array(const struct dispatch *dispatch)
{
    return dispatch->elements && dispatch->count > 1;
}

/* Takes the user's own out of `argv`, and gives it. A later job has nothing left to wait for. */
static char *take_dependency(struct strvec *argv, bool is_successor)
{
    char *own = NULL;

    for (size_t i = argv->count; i-- > 1;) {
        const char *value = text_after(argv->items[i], DEPEND);
        if (value && text_equal(argv->items[i - 1], "-W")) {
            own = own ?: is_successor ? NULL : xstrdup(value);
            strvec_remove(argv, i--);
            strvec_remove(argv, i);
        } else if (is_successor && text_equal(argv->items[i], "-h")) {
            strvec_remove(argv, i);
        }
    }
    return own;
}

static void qsub_words(const struct dispatch *dispatch, const struct strvec *awaited,
                       struct strvec *argv)
{
    AUTO_FREE char *jobs = strvec_join(awaited, ":");

    strvec_add(argv, "qsub");
    pbs_request(dispatch->settings, argv);
    AUTO_FREE char *own = take_dependency(argv, dispatch->is_successor);
    strvec_add_all(argv, WORDS(PLAIN_OPTIONS, "-C", ""));
    add_option(argv, "-v", TOKEN_VARIABLE "=%s", dispatch->token);
    if (is_array(dispatch) && dispatch->throttle && dispatch->throttle < dispatch->count)
        add_option(argv, "-J", "%s%%%ld", dispatch->elements, dispatch->throttle);
    else if (is_array(dispatch))
        add_option(argv, "-J", "%s", dispatch->elements);
    if (own || awaited->count)
        add_option(argv, "-W", DEPEND "%s%s%s%s", own ?: "", own && awaited->count ? "," : "",
                   awaited->count ? "afterany:" : "", jobs);
}

/* A job can wait only for a whole array. It starts however that ends, and then looks by itself. */
static void list_awaited(const struct dispatch *dispatch, struct strvec *numbers)
{
    const struct strvec *lists[] = {dispatch->needs, dispatch->after};

    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        for (size_t j = 0; lists[i] && j < lists[i]->count; j++) {
            AUTO_FREE char *number = job_id_of_array(lists[i]->items[j]);
            strvec_add_unique(numbers, number);
        }
    }
}

char *pbs_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                   struct batch *batch)
{
    AUTO_STRVEC awaited = {0};
    AUTO_STRVEC argv = {0};

    (void)answers;
    list_awaited(dispatch, &awaited);
    qsub_words(dispatch, &awaited, &argv);
    batch->array = is_array(dispatch);
    return shell_join(strvec_words(&argv));
}

/* Those that have not ended, spelled as jobs or arrays. */
static int find_awaited(const struct dispatch *dispatch, struct strvec *ids, struct error *err)
{
    AUTO_STRVEC numbers = {0};
    AUTO_STRVEC live = {0};

    list_awaited(dispatch, &numbers);
    if (numbers.count && pbs_live_jobs(&live, err) < 0)
        return -1;
    for (size_t i = 0; i < live.count; i++) {
        AUTO_FREE char *number = job_id_of_array(live.items[i]);
        if (strvec_has(&numbers, number))
            strvec_add(ids, live.items[i]);
    }
    return 0;
}

/* PBS accepts a job that is to wait for one which it has just forgotten, and then drops it. */
static bool was_dropped(const char *job_id, const struct strvec *awaited)
{
    AUTO_JSON *records = json_object();
    AUTO_STRVEC ids = {0};
    bool lacks_one = false;

    strvec_add_all(&ids, strvec_words(awaited));
    strvec_add(&ids, job_id);
    if (!awaited->count || pbs_ask_jobs(records, &ids, PBS_TIMEOUT, NULL) < 0)
        return false;
    for (size_t i = 0; i < awaited->count; i++)
        lacks_one = lacks_one || pbs_job_has_ended(json_object_get(records, awaited->items[i]));
    const json_t *own = json_object_get(records, job_id);
    return lacks_one && pbs_job_has_ended(own) && !json_get_text(own, "Exit_status");
}

static enum dispatch_result qsub(const struct strvec *argv, const char *script, char **job_id,
                                 struct error *err)
{
    struct command command = {.argv = strvec_words(argv), .input = script, .timeout = PBS_TIMEOUT};
    AUTO_RESULT result = {0};

    if (command_run(&command, &result, err) == 0) {
        *job_id = job_id_in_output(&result.out, ".[");
        return *job_id ? DISPATCH_SENT
                       : (error_set(err, "qsub printed no job id"), DISPATCH_UNCLEAR);
    }
    const char *said = strbuf_text(&result.err);
    if (text_contains_any(said, WORDS("would exceed", "Maximum number of jobs", "size limit")))
        return DISPATCH_FULL;
    /* Only a refusal in so many words shows that no job was made. */
    bool is_refused = result.exit_code == 127 ||
                      (strstr(said, "qsub: ") &&
                       !text_contains_any(said, WORDS("onnect", "ommunication", "End of File",
                                                      "rotocol", "imed out", "qsub: Error")));
    return is_refused && !result.cut_short ? DISPATCH_REFUSED : DISPATCH_UNCLEAR;
}

static char *script_for(const struct dispatch *dispatch, const char *start)
{
    AUTO_FREE char *log = job_log_path("pbs", ".", "${PBS_JOBID%%.*}");
    AUTO_FREE char *folder = shell_join(WORDS(dispatch->log_folder));
    AUTO_FREE char *line = wrapped_exec_line(dispatch->command[0], WORDS(WRAPPER_ROLE, start));

    return xformat("#!/bin/sh\ncd %s || exit\nexec >>\"%s\" 2>&1\n%s", folder, log, line);
}

enum dispatch_result pbs_submit(struct scheduler_cache *answers, const struct dispatch *dispatch,
                                job_recorder *record, void *context, struct error *err)
{
    enum dispatch_result result;
    AUTO_FREE char *job_id = NULL;

    (void)answers;
    if (dispatch->count > 1 && !dispatch->elements)
        return DISPATCH_FULL;
    AUTO_FREE char *start = wrapped_prepare(dispatch, err);
    if (!start)
        return DISPATCH_REFUSED;
    AUTO_FREE char *script = script_for(dispatch, start);
    for (bool again = true; again;) {
        AUTO_STRVEC awaited = {0};
        AUTO_STRVEC argv = {0};
        string_replace(&job_id, NULL);
        if (find_awaited(dispatch, &awaited, err) < 0)
            return DISPATCH_UNCLEAR;
        qsub_words(dispatch, &awaited, &argv);
        result = qsub(&argv, script, &job_id, err);
        AUTO_FREE char *whole = xformat("%s%s", job_id ?: "", is_array(dispatch) ? "[]" : "");
        again = job_id && was_dropped(whole, &awaited);
    }
    if (result == DISPATCH_REFUSED || result == DISPATCH_FULL)
        unlink(start);
    if (job_id && record(&(struct job){.job_id = job_id}, context, err) < 0)
        return DISPATCH_UNCLEAR;
    return result;
}

/* `qsub -I` needs a terminal and loses the status, which therefore comes back in a file. */
void pbs_in_new_job(const json_t *settings, const char *const *command, struct strvec *argv,
                    struct strvec *env)
{
    const char *const *last = command;
    AUTO_STRVEC qsub = {0};

    (void)env;
    while (last[1])
        last++;
    AUTO_FREE char *path = xformat("%s.status", *last);
    strvec_add(&qsub, "qsub");
    pbs_request(settings, &qsub);
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
        strvec_add_all(&qsub, WORDS(PLAIN_OPTIONS, "-r", "n", "-W", "block=true", "--"));
        streams_words(strvec_words(&qsub), command, argv);
        return;
    }
    const char *with_status = "\"$@\"; status=$(cat \"$0\" 2>/dev/null); rm -f \"$0\"; "
                              "exit \"${status:-125}\"";
    strvec_add_all(argv, WORDS("sh", "-c", with_status, path));
    strvec_add_all(argv, strvec_words(&qsub));
    strvec_add_all(argv, WORDS("-I", "--", "/bin/sh", "-c", "\"$@\"; echo $? >\"$0\"", path));
    strvec_add_all(argv, command);
}
