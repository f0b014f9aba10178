#include "platform/machines/jobs.h"

#include <fcntl.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/machines/allocation.h"
#include "platform/machines/roster.h"
#include "platform/wrapper/outside.h"
#include "store/layout.h"

enum {
    LOST_AFTER = 60
};

static const char *machine_of(const char *job_id)
{
    return job_id && strchr(job_id, '@') ? strchr(job_id, '@') + 1 : "its machine";
}

static bool is_in_a_worker(void)
{
    return env_own(OWN_MACHINE) && env_own(JOB_ID);
}

char *machines_describe(struct scheduler_cache *answers, const struct dispatch *dispatch,
                        struct batch *batch)
{
    AUTO_FREE char *list = json_join(spec_machines(dispatch->settings), ", ");

    (void)answers;
    (void)batch;
    return xformat("a worker on each of %s", list);
}

/* Before the first worker starts. To a worker, a machine that has lost the folder is just down. */
static int check_folder(struct roster *roster, const char *start, struct error *err)
{
    static char *checked;
    AUTO_FREE char *folder = path_parent(start);

    if (text_equal(folder, checked) && !is_in_a_worker())
        return 0;
    AUTO_JSON *answers = roster_ask_all(roster, json_pack("{so}", "look", json_text(start)));
    for (size_t i = 0; i < roster->count; i++) {
        const char *failure = json_get_text(json_array_get(answers, i), "error");
        if (failure && !is_in_a_worker())
            return error_usage(err,
                               "%s does not share %s (%s); set runs_dir to a folder that all do",
                               roster->connections[i].machine, folder, failure);
        if (failure)
            string_replace(&roster->connections[i].trouble, xstrdup(failure));
    }
    string_replace(&checked, TAKE(folder));
    return 0;
}

static bool is_taken(const struct strvec *jobs, const char *machine)
{
    for (size_t i = 0; jobs && i < jobs->count; i++)
        if (text_equal(machine_of(jobs->items[i]), machine))
            return true;
    return is_in_a_worker() && machine_is_own(machine) && wrapper_is_ending();
}

/* Of those that are up and have none of `jobs`, the one with the most free GPUs, then CPUs. */
static struct connection *choose(struct roster *roster, const json_t *settings,
                                 const struct strvec *jobs, long least_gpus)
{
    struct connection *best = NULL;
    long most = -1;

    for (struct connection *one = roster->connections;
         one && one < roster->connections + roster->count; one++) {
        long unused;
        if (one->trouble || is_taken(jobs, one->machine) ||
            machine_suitable_gpus(one, settings, &unused) < least_gpus)
            continue;
        long cpus = json_get_long(one->report, "cpus") - json_get_long(one->report, "held_cpus");
        if ((unused << 20) + MAX(cpus, 0) > most) {
            most = (unused << 20) + MAX(cpus, 0);
            best = one;
        }
    }
    return best;
}

static void explain_refusal(const struct roster *roster, struct error *err)
{
    AUTO_STRBUF down = {0};

    for (size_t i = 0; i < roster->count; i++) {
        if (!roster->connections[i].trouble)
            continue;
        strbuf_separate(&down, "; ");
        strbuf_format(&down, "%s is left out: %s", roster->connections[i].machine,
                      roster->connections[i].trouble);
    }
    error_set(err, "%s", down.length ? down.data : "no other machine is listed");
}

enum dispatch_result machines_submit(struct scheduler_cache *answers,
                                     const struct dispatch *dispatch, job_recorder *record,
                                     void *context, struct error *err)
{
    struct roster *roster =
        roster_open(dispatch->command[0], answers->store->home, dispatch->settings);
    AUTO_FREE char *start = wrapped_prepare(dispatch, err);
    bool is_shared = start && check_folder(roster, start, err) == 0;

    for (struct connection *chosen;
         is_shared && (chosen = choose(roster, dispatch->settings, dispatch->peers, 0));) {
        /* A connection that has died since is known before it could have started anything. */
        connection_ask(chosen, json_object());
        json_decref(connection_hear(chosen, clock_steady() + ANSWER_SECONDS));
        if (chosen->trouble)
            continue;
        connection_ask(chosen, json_pack("{so}", "start", json_text(start)));
        AUTO_JSON *answer = connection_hear(chosen, clock_steady() + ANSWER_SECONDS);
        const char *job_id = json_get_text(answer, "job_id");
        if (!answer)
            return error_set(err, "%s: %s", chosen->machine, chosen->trouble), DISPATCH_UNCLEAR;
        if (job_id)
            return record(&(struct job){.job_id = job_id}, context, err) < 0 ? DISPATCH_UNCLEAR
                                                                             : DISPATCH_SENT;
        chosen->trouble = xstrdup(json_get_text_or(answer, "error", "it started nothing"));
    }
    if (is_shared)
        explain_refusal(roster, err);
    if (start)
        unlink(start);
    return DISPATCH_REFUSED;
}

/* Only where this machine's clock makes it old, or young, is the file server's asked. */
static double age_of(const struct stat *info, const char *folder)
{
    AUTO_FREE char *path = path_join(folder, RECORDS_CLOCK);
    double age = clock_now() - (double)info->st_mtime;
    AUTO_CLOSE fd = fabs(age) > LOST_AFTER / 2.0 ? file_open(path, O_WRONLY | O_CREAT, 0644) : -1;
    struct stat now;

    return fd >= 0 && futimens(fd, NULL) == 0 && fstat(fd, &now) == 0
               ? (double)(now.st_mtime - info->st_mtime)
               : age;
}

static struct job_status status_of(const struct job_ref *ref)
{
    const char *job_id = ref->job.job_id;
    struct stat info;

    if (!ref->job.token || !ref->log_folder)
        return (struct job_status){.detail = xstrdup("only its records can tell")};
    AUTO_FREE char *start = job_start_path(ref->log_folder, ref->job.token);
    AUTO_FREE char *cancel = job_cancel_path(ref->log_folder, job_id ?: "");
    if (file_exists(cancel))
        return (struct job_status){JOB_STOPPED, ENDED_CANCELLED, .detail = xstrdup("cancelled")};
    if (file_is_absent(start))
        return job_id ? wrapped_status_of_exited(ref, job_id, EXIT_OWN_FAILURE)
                      : (struct job_status){.phase = JOB_ABSENT};
    if (file_status(start, &info) < 0)
        return (struct job_status){.detail = xformat("cannot read %s: %m", start)};
    if (age_of(&info, ref->log_folder) < LOST_AFTER)
        return (struct job_status){.phase = job_id || ref->started ? JOB_RUNNING : JOB_WAITING};
    return (struct job_status){JOB_STOPPED, ENDED_NODE_FAILURE,
                               .detail = xformat("%s has fallen silent", machine_of(job_id))};
}

void machines_query(struct scheduler_cache *answers, const struct job_ref *refs,
                    struct job_status *statuses, size_t count)
{
    static struct strvec given_up;

    (void)answers;
    for (size_t i = 0; i < count; i++)
        statuses[i] = status_of(&refs[i]);
    /* If the file server was away, all seem silent when it is back. A worker would act on that. */
    for (size_t i = 0, has_waited = false; i < count && is_in_a_worker(); i++) {
        if (statuses[i].cause != ENDED_NODE_FAILURE || strvec_has(&given_up, refs[i].job.token))
            continue;
        clock_sleep(has_waited++ ? 0 : TOUCH_SECONDS + CANCEL_POLL_SECONDS);
        job_status_free(&statuses[i]);
        statuses[i] = status_of(&refs[i]);
        if (statuses[i].cause == ENDED_NODE_FAILURE)
            strvec_add(&given_up, refs[i].job.token);
    }
}

int machines_cancel(struct scheduler_cache *answers, const struct job_ref *refs, size_t count,
                    bool whole, struct error *err)
{
    (void)answers;
    (void)whole;
    for (size_t i = 0; i < count; i++)
        if (refs[i].job.job_id && refs[i].log_folder &&
            !wrapped_ask_to_end(&refs[i], refs[i].job.job_id))
            return error_errno(err, "cannot write in %s", refs[i].log_folder);
    return 0;
}

static const char *machine_for_a_shell(const struct assignment *run, struct error *err)
{
    struct roster *roster = roster_of_store(run->store, run->settings, err);
    const struct connection *chosen =
        roster ? choose(roster, run->settings, NULL, run->shape.gpus_per_node) : NULL;

    if (roster && !chosen)
        explain_refusal(roster, err);
    return chosen ? chosen->machine : NULL;
}

int machines_in_job(const struct visit *visit, struct strvec *argv, struct strvec *env,
                    struct error *err)
{
    const char *machine =
        visit->job ? visit->host ?: machine_of(visit->job) : machine_for_a_shell(visit->run, err);
    AUTO_STRVEC command = {0};

    if (text_equal(machine, ""))
        return error_usage(err, "here a port leads only into a run; use --forward with attach");
    if (visit->run)
        env_set(env, "STINT_HOME", visit->run->store->home);
    if (!machine || (visit->run && wrapped_visit(visit, &command, env, err) < 0))
        return -1;
    if (!visit->run)
        strvec_add_all(&command, visit->command);
    if (!visit->run || !isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO) || machine_is_own(machine)) {
        if (!machine_is_own(machine))
            strvec_add_all(argv, WORDS(own_program(), RUN_ROLE, machine));
        strvec_add_all(argv, strvec_words(&command));
        return 0;
    }
    ssh_words(machine, true, argv);
    strvec_add_owned(argv, shell_join(strvec_words(&command)));
    return 0;
}
