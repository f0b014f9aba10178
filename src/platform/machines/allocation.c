#include "platform/machines/allocation.h"

#include <limits.h>
#include <unistd.h>

#include "base/text.h"
#include "os/environment.h"
#include "os/process.h"
#include "platform/local/ledger.h"
#include "platform/wrapper/inside.h"

#define SHELL_GPUS "STINT_WRAPPER_SHELL_GPUS"

bool machine_is_own(const char *machine)
{
    return text_equal(machine, env_own(OWN_MACHINE) ?: host_name());
}

struct slots *machine_ledger(const struct store *store, long submission, struct error *err)
{
    return ledger_open_in_job(store, submission, (struct capacity){.heeds_types = true}, err);
}

int machines_enter(struct allocation *self, struct assignment *run, const struct journal *journal,
                   const struct grant *grant, struct error *err)
{
    (void)journal;
    (void)grant;
    int status = wrapped_enter(self, run, CLUSTER_NAME, NULL, err);
    self->launches = LONG_MAX;
    return status;
}

/* A TERM from outside, as at a shutdown, is for the worker and not for its runs. */
enum ended_by machines_ended_by(const struct allocation *self, long log_start)
{
    return wrapped_ended_by(self, log_start)
               ?: wrapper_is_ending() ? ENDED_PREEMPTED
                                      : ENDED_NOT_YET;
}

/* There is nobody to ask, so only the shared folder can renew a lease. */
struct notice machines_poll(const struct allocation *self, double timeout)
{
    struct notice notice = wrapped_notice();

    (void)timeout;
    notice.answered = notice.is_assumed = true;
    notice.over = machines_ended_by(self, 0) != ENDED_NOT_YET;
    return notice;
}

static const char *own_host(void)
{
    return env_own(OWN_MACHINE) ?: host_name();
}

static char *own_job_id(void)
{
    return xformat("%d@%s", getpid(), own_host());
}

static void remote_words(const char *host, const char *const *command, struct strvec *argv)
{
    strvec_add_all(argv, WORDS(own_program(), RUN_ROLE, host));
    strvec_add_all(argv, command);
}

static void describe_request(const json_t *settings, struct strvec *env)
{
    env_set(env, SHELL_GPUS, spec_gpus(settings) ?: spec_gpus_per_node(settings));
}

/* Only a shell asks, since a worker's request has no GPUs. */
static int own_gpus(struct strvec *ids, long count, struct error *err)
{
    CLEANUP(store_close) struct store store = {0};
    AUTO_JSON *settings = json_pack("{so}", KEY(gpus), json_text(env_own(SHELL_GPUS)));
    struct slots *slots = store_open(&store, NULL, err) < 0 ? NULL : machine_ledger(&store, 0, err);

    (void)count;
    return slots ? ledger_await_gpus(slots, &store, settings, ids, err) : -1;
}

/* These belong to a login, which may be on another machine and soon over. */
static const char *const login_variables[] = {
    OWN_MACHINE,     "SSH_*",  "HOSTNAME",   "DISPLAY", "XDG_RUNTIME_DIR",
    "XDG_SESSION_*", "DBUS_*", "KRB5CCNAME", "TMUX*",   NULL};

const struct wrapping machines_wrapping = {.variables = login_variables,
                                           .term_reach = TERM_FOR_GROUP,
                                           .job_id = own_job_id,
                                           .own_host = own_host,
                                           .remote_words = remote_words,
                                           .describe_request = describe_request,
                                           .own_gpus = own_gpus};
