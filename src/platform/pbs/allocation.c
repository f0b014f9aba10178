#include "platform/pbs/allocation.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/file.h"
#include "os/process.h"
#include "platform/pbs/client.h"
#include "platform/pbs/queue.h"
#include "platform/pbs/streams.h"
#include "platform/qsub/options.h"
#include "platform/wrapper/inside.h"

#define RUN_COUNT "STINT_WRAPPER_RUN_COUNT"

enum {
    ASK_TIMEOUT = 10,
    ALTER_TRIES = 4,
    USUAL_KILL_DELAY = 10,
    /* The substates of a job that is on its way back to the queue. */
    FIRST_RERUN = 60,
    LAST_RERUN = 63
};

static json_t *ask_about(const char *job_id, double timeout, struct error *err)
{
    AUTO_JSON *records = json_object();
    AUTO_STRVEC ids = {0};

    strvec_add(&ids, job_id);
    return pbs_ask_jobs(records, &ids, timeout, err) < 0
               ? NULL
               : json_incref(json_object_get(records, job_id) ?: json_null());
}

static long number_in(const json_t *record, const char *key)
{
    return strtol(json_get_text_or(record, key, ""), NULL, 10);
}

struct notice pbs_poll(const struct allocation *self, double timeout)
{
    AUTO_ERROR err = {0};
    AUTO_JSON *record = ask_about(self->place.job.job_id, timeout, &err);
    struct notice notice = wrapped_notice();
    long substate = number_in(record, "substate");
    long own_start = env_own_number(RUN_COUNT, 0);

    /* Many sites let no node ask. */
    notice.is_assumed =
        !record && text_contains_any(err.message, WORDS("cannot start", "No Permission",
                                                        "Unauthorized", "Access from host"));
    notice.answered = record || notice.is_assumed;
    notice.requeued = pbs_job_waits(record) ||
                      (substate >= FIRST_RERUN && substate <= LAST_RERUN) ||
                      (own_start && number_in(record, "run_count") > own_start);
    notice.over =
        record && (notice.requeued || pbs_job_has_ended(record) || pbs_job_is_deleted(record));
    /* A TERM that nobody explains leaves the run open. If it was a qdel, no job comes to go on. */
    if (!record && wrapper_is_ending())
        notice.answered = notice.over = notice.requeued = true;
    return notice;
}

/* The jobs of one kind in a list such as "afterany:7.pbs@pbs:8.pbs@pbs,beforeany:9.pbs@pbs". */
static void related_jobs(const json_t *record, const char *kind, struct strvec *ids)
{
    AUTO_STRVEC kinds = {0};

    strvec_split(&kinds, json_get_text_or(record, "depend", ""), ',');
    for (size_t i = 0; i < kinds.count; i++)
        strvec_split(ids, text_after(kinds.items[i], kind) ?: "", ':');
    for (size_t i = 0; i < ids->count; i++)
        string_replace(&ids->items[i], pbs_short_id(ids->items[i]));
}

/* True if it has tried. A sibling's change of the same list may undo it. */
static bool add_dependency(const char *waiting, const char *job_id)
{
    AUTO_JSON *record = ask_about(waiting, PBS_TIMEOUT, NULL);
    AUTO_STRVEC awaited = {0};

    related_jobs(record, "afterany:", &awaited);
    if (!awaited.count || strvec_has(&awaited, job_id))
        return false;
    AUTO_FREE char *list = strvec_join(&awaited, ":");
    AUTO_FREE char *all = xformat("depend=afterany:%s:%s", list, job_id);
    json_decref(pbs_records(WORDS("qalter", "-W", all, waiting), NULL));
    return true;
}

/* The jobs that wait for this one are to wait for its successor too. */
void pbs_hand_over(const struct allocation *self, const char *job_id,
                   const struct next_nodes *nodes)
{
    AUTO_FREE char *whole = pbs_whole_id(self->place.job.job_id);
    AUTO_JSON *own =
        text_equal(job_id, self->place.job.job_id) ? NULL : ask_about(whole, PBS_TIMEOUT, NULL);
    AUTO_STRVEC waiting = {0};

    (void)nodes;
    related_jobs(own, "beforeany:", &waiting);
    for (size_t i = 0; i < waiting.count; i++)
        for (int tries = 0; tries < ALTER_TRIES && !text_equal(waiting.items[i], job_id) &&
                            add_dependency(waiting.items[i], job_id);
             tries++)
            continue;
}

long pbs_own_element(void)
{
    return env_own_number("PBS_ARRAY_INDEX", -1);
}

int pbs_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
              const struct grant *grant, struct error *err)
{
    (void)journal;
    (void)grant;
    if (wrapped_enter(self, run, pbs_server(), env_own("PBS_QUEUE"), err) < 0)
        return -1;
    self->kill_wait = USUAL_KILL_DELAY;
    long hosts = (long)self->place.hosts.count;
    /* A script asks for its own chunks, and lives with where they are. */
    if (!run->shape.own_steps && hosts != run->shape.nodes)
        return error_set(err, "PBS gave the job %ld node%s, and the run is for %ld; set nodes",
                         hosts, plural(hosts), run->shape.nodes);
    return 0;
}

void pbs_slot_env(struct strvec *env, const struct assignment *run, long cpus)
{
    /* That is PBS's own value, and no choice of the user's. */
    if (text_equal(env_get(env, "OMP_NUM_THREADS"), env_get(env, "NCPUS")))
        env_set_number(env, "OMP_NUM_THREADS", MAX(cpus / run->shape.ranks_per_node, 1));
    env_set_number(env, "NCPUS", cpus);
    env_set(env, "PBS_NODEFILE", NULL);
}

static char *own_job_id(void)
{
    return pbs_short_id(env_own("PBS_JOBID") ?: "");
}

/* As the job's list spells it. Only the first node has that list. */
static const char *own_host(void)
{
    static struct strvec hosts;
    AUTO_FREE char *listed = file_read_text(env_own("PBS_NODEFILE") ?: "");
    size_t number = (size_t)env_own_number("PBS_NODENUM", 0);

    strvec_free(&hosts);
    if (number)
        strvec_split(&hosts, env_own(JOB_HOSTS) ?: "", ',');
    else
        split_at_blanks(&hosts, listed ?: "");
    for (size_t i = 0; number && i < hosts.count; i++)
        if (strchr(".", *(text_after(hosts.items[i], host_name()) ?: "?")))
            return hosts.items[i];
    return !number && hosts.count ? hosts.items[0] : host_name();
}

static void remote_words(const char *host, const char *const *command, struct strvec *argv)
{
    streams_words(WORDS("pbs_tmrsh", host), command, argv);
}

/* The site's defaults, a hook or the user's own options may have set it. */
static long time_limit(long asked)
{
    AUTO_JSON *record = ask_about(env_own(JOB_ID) ?: "", ASK_TIMEOUT, NULL);

    setenv(RUN_COUNT, json_get_text_or(record, "run_count", ""), true);
    return qsub_seconds(json_get_text(record, "Resource_List.walltime")) ?: asked;
}

static const char *const job_variables[] = {
    "PBS_O_*",   "PBS_JOB*",        "PBS_ARRAY*",  "PBS_NODE*", "PBS_TASKNUM", "PBS_MOMPORT",
    "PBS_QUEUE", "PBS_ENVIRONMENT", "ENVIRONMENT", "NCPUS",     "HOSTNAME",    TOKEN_VARIABLE,
    NULL};

const struct wrapping pbs_wrapping = {.variables = job_variables,
                                      .host_file = "PBS_NODEFILE",
                                      .term_reach = TERM_FOR_ALL,
                                      .job_id = own_job_id,
                                      .own_host = own_host,
                                      .remote_words = remote_words,
                                      .time_limit = time_limit};
