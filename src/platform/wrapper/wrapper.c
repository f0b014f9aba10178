#include "platform/wrapper/wrapper.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/settings.h"
#include "jobs/allocation.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/signals.h"
#include "os/spawn.h"
#include "platform/wrapper/gpu_locks.h"
#include "plugins/environment/gpus.h"
#include "store/layout.h"

enum {
    LEAST_KEPT_BACK = 6,
    ASK_TIMEOUT = 5
};

struct wrapper {
    const struct platform *platform;
    const char *path;
    long jobs;
    bool may_start_again;
};

char *job_start_path(const char *folder, const char *token)
{
    return xformat("%s/" RECORDS_JOB_START, folder, token);
}

char *job_cancel_path(const char *folder, const char *job_id)
{
    return xformat("%s/" RECORDS_JOB_CANCEL, folder, job_id);
}

static char *ending_path(void)
{
    return xformat("%s/" RECORDS_JOB_ENDING, env_own(JOB_FOLDER) ?: "", env_own(JOB_ID) ?: "");
}

bool wrapper_is_cancelled(void)
{
    AUTO_FREE char *path = job_cancel_path(env_own(JOB_FOLDER) ?: "", env_own(JOB_ID) ?: "");

    return file_exists(path);
}

bool wrapper_is_past_end(void)
{
    long end = env_own_number(JOB_END, 0);

    return end && clock_now() >= (double)end;
}

bool wrapper_is_ending(void)
{
    AUTO_FREE char *path = ending_path();

    return file_exists(path);
}

void wrapper_describe_request(const json_t *settings, struct strvec *env)
{
    const struct platform *platform = platform_of(settings);

    env_set(env, JOB_PLATFORM, platform->name);
    env_set_number(env, JOB_GPUS, MAX(settings_shape(settings).gpus_per_node, 0));
    env_set_number(env, JOB_TIME, spec_time(settings));
    if (platform->wrapping->describe_request)
        platform->wrapping->describe_request(settings, env);
}

int wrapper_write_start(const char *path, const char *const *command, const struct strvec *env,
                        long jobs, struct error *err)
{
    AUTO_STRVEC sent = {0};
    AUTO_STRBUF text = {0};

    strvec_add_all(&sent, strvec_words(env));
    env_remove(&sent, platform_named(env_get(env, JOB_PLATFORM))->wrapping->variables, NULL);
    env_remove(&sent, gpu_variables, NULL);
    env_remove(&sent, WORDS("TMP", "TMPDIR"), NULL);
    AUTO_JSON *file = json_pack("{sososI}", "command", json_words(command), "env",
                                json_words(strvec_words(&sent)), "jobs", (json_int_t)jobs);
    json_write(&text, file);
    return file_write(path, text.data, text.length, 0600, err);
}

static int take_gpus(const struct wrapping *wrapping, struct strvec *env, struct error *err)
{
    long count = env_own_number(JOB_GPUS, 0);
    AUTO_STRVEC own = {0};

    if (count <= 0 || gpus_visible(env))
        return 0;
    if ((wrapping->own_gpus && wrapping->own_gpus(&own, count, err) < 0) ||
        (!own.count && gpus_lock(&own, (size_t)count, err) < 0))
        return -1;
    AUTO_FREE char *list = strvec_join(&own, ",");
    gpus_assign(env, list);
    return 0;
}

static void export_number(const char *name, long value)
{
    AUTO_FREE char *text = xformat("%ld", value);

    setenv(name, text, true);
}

static void describe_job(const struct wrapper *self)
{
    const struct wrapping *wrapping = self->platform->wrapping;
    const char *host_file = wrapping->host_file ? env_own(wrapping->host_file) : NULL;
    AUTO_FREE char *folder = path_parent(self->path);
    AUTO_FREE char *listed = host_file ? file_read_text(host_file) : NULL;
    AUTO_FREE char *job_id = wrapping->job_id();
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC hosts = {0};
    long start = (long)clock_now();

    setenv(JOB_ID, job_id ?: "", true);
    long limit = wrapping->time_limit ? wrapping->time_limit(env_own_number(JOB_TIME, 0)) : 0;
    strvec_split(&lines, listed ?: wrapping->own_host(), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        lines.items[i][strcspn(lines.items[i], " ")] = '\0';
        strvec_add_unique(&hosts, lines.items[i]);
    }
    AUTO_FREE char *list = strvec_join(&hosts, ",");
    setenv(JOB_HOSTS, list, true);
    setenv(JOB_FOLDER, folder, true);
    AUTO_FREE char *ending = ending_path();
    unlink(ending);
    export_number(JOB_START, start);
    /* What is kept back is the time from TERM to KILL. */
    long kept_back = MIN(MAX(limit / 10, MIN(LEAST_KEPT_BACK, limit / 2)), KILL_WAIT);
    export_number(JOB_END, limit ? start + limit - kept_back : 0);
    export_number(JOB_PID, getpid());
}

/* Each job of an array adds a byte. NFS may lose one, and the file then stays until `gc`. */
static void retire(const struct wrapper *self)
{
    AUTO_FREE char *tally = xformat("%s.ended", self->path);
    AUTO_CLOSE fd = self->jobs > 1 ? file_open(tally, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;

    if (self->jobs > 1 && (write(fd, "", 1) < 0 || lseek(fd, 0, SEEK_CUR) < self->jobs))
        return;
    unlink(self->path);
    unlink(tally);
}

static void terminate(struct wrapper *self, pid_t command, bool is_from_outside)
{
    enum term_reach reach = self->platform->wrapping->term_reach;
    AUTO_FREE char *ending = ending_path();

    if (self->jobs && is_from_outside)
        file_write(ending, "", 0, 0644, NULL);
    if (reach == TERM_FOR_ALL && is_from_outside)
        self->may_start_again = true;
    else
        kill(reach == TERM_FOR_GROUP && self->jobs ? 0 : command, SIGTERM);
}

/* A start that was cut off may end after the job has been queued again. */
static bool may_be_superseded(const struct wrapper *self)
{
    struct allocation job = {.place.job.job_id = env_own(JOB_ID)};
    struct notice notice = self->platform->poll(&job, ASK_TIMEOUT);

    return notice.requeued || !notice.answered;
}

static int await_command(struct wrapper *self, pid_t pid, int signals)
{
    const struct wrapping *wrapping = self->platform->wrapping;
    bool may_requeue = false;
    bool is_ending = false;
    int status;

    for (double touch_at = 0;;) {
        if (self->jobs && clock_steady() >= touch_at) {
            touch_at = clock_steady() + TOUCH_SECONDS;
            futimens(STDERR_FILENO, NULL);
            utimensat(AT_FDCWD, self->path, NULL, 0);
        }
        int number = signals_wait(signals, self->jobs ? CANCEL_POLL_SECONDS : INT_MAX);
        may_requeue = may_requeue || number == SIGURG;
        if (number == SIGCHLD && waitpid(pid, &status, WNOHANG) == pid)
            break;
        if (number == SIGHUP)
            kill(pid, SIGHUP);
        if (!is_ending && (number == SIGTERM ||
                           (self->jobs && (wrapper_is_past_end() || wrapper_is_cancelled())))) {
            terminate(self, pid, number == SIGTERM);
            is_ending = true;
        }
    }
    for (int number; (number = signals_next(signals));)
        may_requeue = may_requeue || number == SIGURG;
    int code = status_to_exit_code(status);
    code = wrapping->exit_status ? wrapping->exit_status(code, may_requeue) : code;
    self->may_start_again |= code && code == self->platform->requeue_status;
    self->may_start_again |= self->jobs && code == EXIT_CONTINUE && may_be_superseded(self);
    return code;
}

static int start(struct wrapper *self, const json_t *file, struct error *err)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC sent = {0};
    AUTO_STRVEC env = {0};
    /* A terminal and a queue's soft limit signal the command too. */
    AUTO_CLOSE signals = signals_open(
        (const int[]){SIGCHLD, SIGURG, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, 0});

    json_add_to_strvec(json_object_get(file, "command"), &argv);
    json_add_to_strvec(json_object_get(file, "env"), &sent);
    for (size_t i = 0; i < sent.count; i++)
        putenv(xstrdup(sent.items[i]));
    self->platform = platform_named(env_own(JOB_PLATFORM));
    if (!argv.count || !self->platform || !self->platform->wrapping)
        return error_set(err, "the job's own file is damaged");
    if (!*argv.items[0])
        string_replace(&argv.items[0], xstrdup(own_program()));
    setenv(JOB_HOST, self->platform->wrapping->own_host(), true);
    if (self->jobs)
        describe_job(self);
    env_inherit(&env);
    if (take_gpus(self->platform->wrapping, &env, err) < 0)
        return -1;
    struct spawn how = {strvec_words(&argv), &env, .in = STDIO_INHERIT, .out = STDIO_INHERIT,
                        .err = STDIO_INHERIT};
    pid_t pid = spawn(&how, err);
    return pid < 0 ? -1 : await_command(self, pid, signals);
}

int wrapper_main(const char *path)
{
    AUTO_STRBUF text = {0};
    AUTO_ERROR err = {0};
    AUTO_JSON *file = file_read(path, &text, &err) < 0 ? NULL : json_read(text.data, text.length);
    struct wrapper self = {.path = path, .jobs = json_get_long(file, "jobs")};

    if (!self.jobs)
        unlink(path);
    int status = err.message ? -1 : start(&self, file, &err);
    if (status < 0)
        note("%s", err.message);
    if (self.jobs && !self.may_start_again)
        retire(&self);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
