#include "platform/gridengine/allocation.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "jobs/batch_system.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/path.h"
#include "os/process.h"
#include "platform/gridengine/client.h"
#include "platform/gridengine/queue.h"
#include "platform/gridengine/site.h"
#include "platform/qsub/options.h"
#include "platform/wrapper/inside.h"

#define GPU_RESOURCE "STINT_WRAPPER_GPU_RESOURCE"

enum {
    ASK_TIMEOUT = 10,
    PING_TIMEOUT = 5,
    /* Between the master's clock and this node's. */
    MOST_SKEW = 30,
    ERROR_STATUS = 100
};

struct notice grid_poll(const struct allocation *self, double timeout)
{
    struct queue *queue = queue_read(timeout);
    const struct queue_row *row = queue_find(queue, self->place.job.job_id);
    struct notice notice = wrapped_notice();

    notice.answered = !queue->failure;
    notice.requeued = row && (queue_row_waits(row) ||
                              (strchr(row->state, 'R') && row->started > notice.start + MOST_SKEW));
    notice.over = notice.answered && (!row || notice.requeued || strchr(row->state, 'd'));
    /* Many sites let no node ask. */
    if (queue->failure && strstr(queue->failure, "denied"))
        notice.answered = notice.is_assumed = true;
    queue_free(queue);
    return notice;
}

bool grid_node_is_lost(const char *hosts, bool given_up)
{
    const char *port = env_own("SGE_EXECD_PORT") ?: "6445";
    AUTO_STRVEC names = {0};

    (void)given_up;
    strvec_split(&names, hosts, ',');
    for (size_t i = 0; i < names.count; i++) {
        AUTO_RESULT result = {0};
        struct command ping = {.argv = WORDS("qping", "-info", names.items[i], port, "execd", "1"),
                               .timeout = PING_TIMEOUT};
        if (command_run(&ping, &result, NULL) < 0 && result.exit_code != 127)
            return true;
    }
    return false;
}

enum requeue_result grid_requeue(const struct allocation *self)
{
    AUTO_FREE char *path = path_join(env_own("SGE_JOB_SPOOL_DIR") ?: "/", "config");
    AUTO_FREE char *config = file_read_text(path);
    pid_t wrapper = (pid_t)env_own_number(JOB_PID, 0);

    (void)self;
    return config && strstr(config, "forbid_reschedule=0") && wrapper > 1 &&
                   kill(wrapper, SIGURG) == 0
               ? REQUEUE_DONE
               : REQUEUE_REFUSED;
}

static char *job_field(const char *job_id, const char *key)
{
    AUTO_FREE char *whole = job_id_of_array(job_id);
    AUTO_FREE char *text = grid_output(WORDS("qstat", "-j", whole), GRID_TIMEOUT, NULL);

    return grid_field(text, key);
}

/* The jobs that wait for this one are to wait for its successor too. */
void grid_hand_over(const struct allocation *self, const char *job_id,
                    const struct next_nodes *nodes)
{
    const char *own = self->place.job.job_id;
    AUTO_FREE char *list = text_equal(job_id, own) ? NULL : job_field(own, "jid_successor_list:");
    AUTO_STRVEC waiting = {0};

    (void)nodes;
    strvec_split(&waiting, list ?: "", ',');
    for (size_t i = 0; i < waiting.count; i++) {
        AUTO_FREE char *awaited = job_field(waiting.items[i], "jid_predecessor_list:");
        AUTO_FREE char *all = xformat("%s,%s", awaited ?: "", job_id);
        if (awaited && !text_equal(waiting.items[i], job_id))
            free(grid_output(WORDS("qalter", "-hold_jid", all, waiting.items[i]), GRID_TIMEOUT,
                             NULL));
    }
}

long grid_own_element(void)
{
    return env_own_number("SGE_TASK_ID", -1);
}

int grid_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
               const struct grant *grant, struct error *err)
{
    (void)journal;
    (void)grant;
    if (wrapped_enter(self, run, grid_cluster(), env_own("QUEUE"), err) < 0)
        return -1;
    long hosts = (long)self->place.hosts.count;
    /* A script asks for its own slots, and lives with where they are. */
    if (!run->shape.own_steps && hosts != run->shape.nodes)
        return error_set(err,
                         "Grid Engine put the job's slots on %ld node%s and not on %ld; name a "
                         "parallel_env whose allocation_rule is a number",
                         hosts, plural(hosts), run->shape.nodes);
    return 0;
}

static char *own_job_id(void)
{
    long task = env_own_number("SGE_TASK_ID", 0);

    return task ? xformat("%s.%ld", env_own("JOB_ID") ?: "", task) : xstrdup(env_own("JOB_ID"));
}

static const char *own_host(void)
{
    return env_own("HOSTNAME") ?: host_name();
}

static void remote_words(const char *host, const char *const *command, struct strvec *argv)
{
    strvec_add_all(argv, WORDS("qrsh", "-inherit", "-noshell", host));
    strvec_add_all(argv, command);
}

static void describe_request(const json_t *settings, struct strvec *env)
{
    struct site_resources site = {0};

    if (settings_shape(settings).gpus_per_node > 0)
        site_resources(settings, &site, NULL);
    env_set(env, GPU_RESOURCE, site.gpu.name);
}

static long time_limit(long asked)
{
    AUTO_FREE char *instance = xformat("%s@%s", env_own("QUEUE") ?: "*", own_host());

    /* The site's defaults or the user's own options may have asked for one. */
    if (!asked) {
        struct queue *queue = queue_read(ASK_TIMEOUT);
        const struct queue_row *row = queue_find(queue, env_own(JOB_ID) ?: "");
        asked = row ? row->time_limit : 0;
        queue_free(queue);
    }
    long of_queue = site_time_limit(instance);
    return asked && of_queue ? MIN(asked, of_queue) : asked ?: of_queue;
}

/* Sites tell a job its GPUs in SGE_GPU, or as a resource map: "gpu0 gpu1". */
static int own_gpus(struct strvec *ids, long count, struct error *err)
{
    AUTO_FREE char *map = xformat("SGE_HGR_%s", env_own(GPU_RESOURCE) ?: "gpu");

    (void)count;
    (void)err;
    split_at_blanks(ids, env_own(map) ?: env_own("SGE_GPU") ?: "");
    for (size_t i = 0; i < ids->count; i++)
        string_replace(&ids->items[i], xstrdup(text_after(ids->items[i], "gpu") ?: ids->items[i]));
    return 0;
}

/* Exit 99 requeues a job, and 100 leaves it in the queue for good. Neither happens by accident. */
static int exit_status(int code, bool may_requeue)
{
    return code == ERROR_STATUS || (code == REQUEUE_STATUS && !may_requeue) ? 1 : code;
}

static const char *const job_variables[] = {
    "SGE_*",   "JOB_ID",  "JOB_NAME", "JOB_SCRIPT",  "NSLOTS",   "NHOSTS",
    "NQUEUES", "PE",      "QUEUE",    "PE_HOSTFILE", "QRSH_*",   "RESTARTED",
    "REQNAME", "REQUEST", "ARC",      "ENVIRONMENT", "HOSTNAME", NULL};

const struct wrapping grid_wrapping = {.variables = job_variables,
                                       .host_file = "PE_HOSTFILE",
                                       .job_id = own_job_id,
                                       .own_host = own_host,
                                       .remote_words = remote_words,
                                       .describe_request = describe_request,
                                       .time_limit = time_limit,
                                       .own_gpus = own_gpus,
                                       .exit_status = exit_status};
