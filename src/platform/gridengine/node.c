#include "platform/gridengine/node.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "os/signals.h"
#include "platform/gridengine/client.h"
#include "platform/gridengine/queue.h"
#include "platform/gridengine/site.h"
#include "platform/local/machine.h"
#include "plugins/environment/gpus.h"

enum {
    ASK_TIMEOUT = 10,
    GPU_TRIES = 10,
    LEAST_KEPT_BACK = 6,
    TURNS_TO_A_TOUCH = 10,
    ERROR_STATUS = 100
};

const char *const grid_variables[] = {
    "SGE_*",   "JOB_ID",  "JOB_NAME", "JOB_SCRIPT",  "NSLOTS",   "NHOSTS",
    "NQUEUES", "PE",      "QUEUE",    "PE_HOSTFILE", "QRSH_*",   "RESTARTED",
    "REQNAME", "REQUEST", "ARC",      "ENVIRONMENT", "HOSTNAME", NULL};

char *node_job_id(void)
{
    long task = env_own_number("SGE_TASK_ID", 0);

    return task ? xformat("%s.%ld", env_own("JOB_ID") ?: "", task) : xstrdup(env_own("JOB_ID"));
}

bool node_job_is_cancelled(void)
{
    AUTO_FREE char *job_id = node_job_id();
    AUTO_FREE char *path = job_cancel_path(env_own(JOB_FOLDER) ?: "", job_id ?: "");

    return file_exists(path);
}

bool node_allow_requeue(void)
{
    AUTO_FREE char *path = path_join(env_own("SGE_JOB_SPOOL_DIR") ?: "/", "config");
    AUTO_FREE char *config = file_read_text(path);
    pid_t keeper = (pid_t)env_own_number(JOB_KEEPER, 0);

    return config && strstr(config, "forbid_reschedule=0") && keeper > 1 &&
           kill(keeper, SIGURG) == 0;
}

void node_describe_request(const json_t *settings, struct strvec *env)
{
    struct site_resources site = {0};
    long gpus = settings_shape(settings).gpus_per_node;

    if (gpus > 0)
        site_resources(settings, &site, NULL);
    env_set_number(env, JOB_GPUS, MAX(gpus, 0));
    env_set(env, JOB_GPU_RESOURCE, site.gpu.name);
    env_set_number(env, JOB_TIME, spec_time(settings));
}

int node_start_write(const char *path, const char *const *command, const struct strvec *env,
                     long jobs, struct error *err)
{
    AUTO_STRVEC sent = {0};
    AUTO_STRBUF text = {0};

    strvec_add_all(&sent, strvec_words(env));
    env_remove(&sent, grid_variables, NULL);
    env_remove(&sent, gpu_variables, NULL);
    env_remove(&sent, WORDS("TMP", "TMPDIR"), NULL);
    AUTO_JSON *file = json_pack("{sososI}", "command", json_words(command), "env",
                                json_words(strvec_words(&sent)), "jobs", (json_int_t)jobs);
    json_write(&text, file);
    return file_write(path, text.data, text.length, 0600, err);
}

/* A name in the abstract namespace is seen by all users, and is free again when we end. */
static bool lock_gpu(const char *id)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_FREE char *name = xformat("stint-gpu-%.80s", id);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    memcpy(address.sun_path + 1, name, strlen(name) + 1);
    if (bind(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    fd_close(&fd);
    return false;
}

/* The job before this one may still be leaving. A GPU on which anyone computes is taken last. */
static int lock_gpus(struct strvec *own, size_t count, struct error *err)
{
    AUTO_STRVEC all = {0};
    AUTO_JSON *users = machine_gpu_users();

    if (machine_gpus(&all, err) < 0)
        return -1;
    for (int try = 0; try < GPU_TRIES && own->count < count && count <= all.count; try++) {
        clock_sleep(try > 1);
        for (size_t i = 0; i < all.count && own->count < count; i++)
            if ((try || !json_object_get(users, all.items[i])) && lock_gpu(all.items[i]))
                strvec_add(own, all.items[i]);
    }
    return own->count == count ? 0
                               : error_set(err, "%s has %zu GPU%s, and fewer than %zu are free",
                                           host_name(), all.count, plural((long)all.count), count);
}

/* Sites tell a job its GPUs in a maker's variable, in SGE_GPU, or as a resource map: "gpu0 gpu1".
 */
static int take_gpus(struct strvec *env, struct error *err)
{
    AUTO_FREE char *map = xformat("SGE_HGR_%s", env_own(JOB_GPU_RESOURCE) ?: "gpu");
    long count = env_own_number(JOB_GPUS, 0);
    AUTO_STRVEC own = {0};

    if (count <= 0 || gpus_visible(env))
        return 0;
    grid_split(&own, env_own(map) ?: env_own("SGE_GPU") ?: "");
    for (size_t i = 0; i < own.count; i++)
        string_replace(&own.items[i], xstrdup(text_after(own.items[i], "gpu") ?: own.items[i]));
    if (!own.count && lock_gpus(&own, (size_t)count, err) < 0)
        return -1;
    AUTO_FREE char *list = strvec_join(&own, ",");
    gpus_assign(env, list);
    return 0;
}

static long time_limit(long asked)
{
    AUTO_FREE char *instance =
        xformat("%s@%s", env_own("QUEUE") ?: "*", env_own("HOSTNAME") ?: "*");
    AUTO_FREE char *job_id = node_job_id();

    /* The site's defaults or the user's own options may have asked for one. */
    if (!asked) {
        struct queue *queue = queue_read(ASK_TIMEOUT);
        const struct queue_row *row = queue_find(queue, job_id ?: "");
        asked = row ? row->time_limit : 0;
        queue_free(queue);
    }
    long of_queue = site_time_limit(instance);
    return asked && of_queue ? MIN(asked, of_queue) : asked ?: of_queue;
}

static void export_number(const char *name, long value)
{
    AUTO_FREE char *text = xformat("%ld", value);

    setenv(name, text, true);
}

static void describe_job(const char *path)
{
    AUTO_FREE char *folder = path_parent(path);
    AUTO_FREE char *listed = env_own("PE_HOSTFILE") ? file_read_text(env_own("PE_HOSTFILE")) : NULL;
    AUTO_STRVEC lines = {0};
    AUTO_STRVEC hosts = {0};
    long start = (long)clock_now();
    long limit = time_limit(env_own_number(JOB_TIME, 0));

    strvec_split(&lines, listed ?: env_own("HOSTNAME") ?: host_name(), '\n');
    for (size_t i = 0; i < lines.count; i++) {
        lines.items[i][strcspn(lines.items[i], " ")] = '\0';
        strvec_add_unique(&hosts, lines.items[i]);
    }
    AUTO_FREE char *list = strvec_join(&hosts, ",");
    setenv(JOB_HOSTS, list, true);
    setenv(JOB_FOLDER, folder, true);
    export_number(JOB_START, start);
    /* What is kept back is the time from TERM to KILL. */
    long kept_back = MIN(MAX(limit / 10, MIN(LEAST_KEPT_BACK, limit / 2)), KILL_WAIT);
    export_number(JOB_END, limit ? start + limit - kept_back : 0);
    export_number(JOB_KEEPER, getpid());
}

/* Each job of an array adds a byte. NFS may lose one, and the file then stays until `gc`. */
static void retire(const char *path, long jobs)
{
    AUTO_FREE char *tally = xformat("%s.ended", path);
    AUTO_CLOSE fd = jobs > 1 ? file_open(tally, O_WRONLY | O_CREAT | O_APPEND, 0600) : -1;

    if (jobs > 1 && (write(fd, "", 1) < 0 || lseek(fd, 0, SEEK_CUR) < jobs))
        return;
    unlink(path);
    unlink(tally);
}

static int await_command(pid_t pid, int signals, bool is_job)
{
    long end = is_job ? env_own_number(JOB_END, 0) : 0;
    bool may_requeue = false;
    int status;

    for (long turn = 0, may_end = is_job;; turn++) {
        if (is_job && turn % TURNS_TO_A_TOUCH == 0)
            futimens(STDERR_FILENO, NULL);
        int number = signals_wait(signals, is_job ? CANCEL_POLL_SECONDS : INT_MAX);
        may_requeue = may_requeue || number == SIGURG;
        if (number == SIGCHLD && waitpid(pid, &status, WNOHANG) == pid)
            break;
        bool is_due = may_end && ((end && clock_now() >= (double)end) || node_job_is_cancelled());
        if (is_due || number == SIGTERM || number == SIGHUP)
            kill(pid, is_due ? SIGTERM : number);
        may_end = may_end && !is_due;
    }
    for (int number; (number = signals_next(signals));)
        may_requeue = may_requeue || number == SIGURG;
    int code = status_to_exit_code(status);
    return code == ERROR_STATUS || (code == REQUEUE_STATUS && !may_requeue) ? 1 : code;
}

static int start(const char *path, const json_t *file, struct error *err)
{
    long jobs = json_get_long(file, "jobs");
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC sent = {0};
    AUTO_STRVEC env = {0};
    /* A terminal and a queue's soft limit signal the command too. */
    AUTO_CLOSE signals = signals_open(
        (const int[]){SIGCHLD, SIGURG, SIGTERM, SIGHUP, SIGINT, SIGQUIT, SIGUSR1, SIGUSR2, 0});

    json_add_to_strvec(json_object_get(file, "command"), &argv);
    json_add_to_strvec(json_object_get(file, "env"), &sent);
    if (!*argv.items[0])
        string_replace(&argv.items[0], xstrdup(own_program()));
    for (size_t i = 0; i < sent.count; i++)
        putenv(xstrdup(sent.items[i]));
    if (jobs)
        describe_job(path);
    env_inherit(&env);
    if (take_gpus(&env, err) < 0)
        return -1;
    struct spawn how = {strvec_words(&argv), &env, .in = STDIO_INHERIT, .out = STDIO_INHERIT,
                        .err = STDIO_INHERIT};
    pid_t pid = spawn(&how, err);
    return pid < 0 ? -1 : await_command(pid, signals, jobs);
}

int node_start_main(const char *path)
{
    AUTO_STRBUF text = {0};
    AUTO_ERROR err = {0};
    AUTO_JSON *file = file_read(path, &text, &err) < 0 ? NULL : json_read(text.data, text.length);
    long jobs = json_get_long(file, "jobs");

    if (!jobs)
        unlink(path);
    int status = json_array_size(json_object_get(file, "command")) ? start(path, file, &err) : -1;
    if (status < 0)
        note("%s", err.message ?: "the job's own file is damaged");
    if (jobs && status != REQUEUE_STATUS)
        retire(path, jobs);
    return status < 0 ? EXIT_OWN_FAILURE : status;
}
