#include "node/health.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>

#include "base/text.h"
#include "base/units.h"
#include "node/health_checks.h"
#include "os/clock.h"
#include "os/environment.h"
#include "os/loop.h"
#include "os/path.h"
#include "plugins/data/disk.h"
#include "plugins/environment/variables.h"

enum {
    MOST_CHECKS = 16,
    /* After a stop, as for another node's fault: a pass here shows that the check is sound. */
    STOP_PATIENCE = 2
};
static const double tick = 0.25;

enum subject {
    GPUS,
    LINKS,
    SCRATCH,
    SHARED_DISK,
    COMMAND
};

/* What comes back from a check's process, before the text of its fault. */
struct answer {
    struct health_report counts;
    bool is_unusable;
};

struct check {
    const struct node_call *call;
    enum subject subject;
    char *name; /* A disk's is its folder. */
    struct background_call background;
};

struct checks {
    struct check items[MOST_CHECKS];
    size_t count;
};

static void examine(void *context, struct strbuf *out)
{
    const struct check *check = context;
    const struct node_call *call = check->call;
    struct answer answer;
    AUTO_FREE char *fault = NULL;
    AUTO_STRVEC env = {0};

    memset(&answer, 0, sizeof answer);
    strvec_add_all(&env, strvec_words(&call->env));
    variables_from_settings(&env, call->run);
    if (check->subject == GPUS)
        fault =
            health_check_gpus(call->run->settings, &env, 0.9 * health_limit(call->run->settings));
    else if (check->subject == LINKS)
        fault = health_check_links(&env, &answer.counts);
    else if (check->subject == SCRATCH)
        fault = health_check_scratch(check->name);
    else if (check->subject == SHARED_DISK)
        fault = health_check_disk(check->name);
    else
        fault = health_check_command(call->run, &env, &answer.is_unusable);
    strbuf_add(out, &answer, sizeof answer);
    strbuf_add_text(out, fault ?: "");
}

static void reap(void *context)
{
    const struct check *check = context;

    if (check->background.pid > 0)
        waitpid(check->background.pid, NULL, 0);
}

static void add(struct checks *checks, const struct node_call *call, enum subject subject,
                const char *name)
{
    if (!name || checks->count == MOST_CHECKS)
        return;
    struct check *check = &checks->items[checks->count++];
    *check = (struct check){
        call, subject, xstrdup(name), {.work = examine, .done = reap, .context = check}};
}

static void add_built_in(struct checks *checks, const struct node_call *call)
{
    const struct assignment *run = call->run;
    bool has_gpus =
        !text_equal(env_get(&call->env, "STINT_GPUS"), "0") && run->shape.gpus_per_node > 0;
    AUTO_FREE char *tool = has_gpus ? path_find_program("nvidia-smi") : NULL;
    AUTO_FREE char *scratch = disk_scratch_setting(run, &call->env, NULL);
    AUTO_STRVEC disks = {0};
    const char *name;
    json_t *dataset;

    add(checks, call, GPUS, tool ? "nvidia-smi" : NULL);
    add(checks, call, LINKS, (spec_nodes(run->settings) ?: 1) > 1 ? "the InfiniBand driver" : NULL);
    add(checks, call, SCRATCH, scratch ?: disk_temporary_folder());
    strvec_add_all(&disks, WORDS(run->records, run->store->home, plan_project(run->plan)));
    strvec_add_unique(&disks, run->folder);
    json_object_foreach (spec_data(run->settings), name, dataset)
        if (*json_get_text_or(dataset, "from", "") == '/')
            strvec_add_unique(&disks, json_get_text(dataset, "from"));
    for (size_t i = 0; i < disks.count; i++)
        add(checks, call, SHARED_DISK, disks.items[i]);
}

static bool any_under_way(const struct checks *checks)
{
    for (size_t i = 0; i < checks->count; i++)
        if (checks->items[i].background.fd >= 0)
            return true;
    return false;
}

/* False if a stop has cut them short. Time for which the job is suspended does not count. */
static bool attend(struct checks *checks, struct node_call *call)
{
    AUTO_LOOP loop = {0};
    double limit = health_limit(call->run->settings);
    double wake_at = 0;

    loop_timer(&loop, &wake_at, NULL, NULL);
    for (size_t i = 0; i < checks->count; i++) {
        loop_background_call(&loop, &checks->items[i].background);
        background_call_start(&checks->items[i].background);
    }
    double spent = 0;
    while (any_under_way(checks) && spent < limit) {
        double before = clock_steady();
        if (spent > STOP_PATIENCE && node_must_stop(call))
            return false;
        wake_at = before + tick;
        loop_turn(&loop);
        spent += MIN(clock_steady() - before, 2 * tick);
    }
    return true;
}

/* The first fault stands. A check whose process was killed, or could not be made, shows nothing. */
static void take_answer(const struct check *check, struct health_finding *finding,
                        struct health_report *report)
{
    const struct strbuf *said = &check->background.answer;
    AUTO_FREE char *limit = duration_format(health_limit(check->call->run->settings));
    struct answer answer = {0};
    char *fault = NULL;

    if (check->background.fd >= 0) {
        fault = xformat("%s did not answer within %s", check->name, limit);
    } else if (said->length >= sizeof answer) {
        memcpy(&answer, said->data, sizeof answer);
        fault = said->length > sizeof answer ? xstrdup(said->data + sizeof answer) : NULL;
    }
    report->ports += answer.counts.ports;
    report->links += answer.counts.links;
    finding->may_hang |= check->background.fd >= 0 && check->subject == SHARED_DISK;
    if (fault && !finding->fault) {
        finding->fault = TAKE(fault);
        finding->is_evident = !answer.is_unusable;
        report->may_be_shared = check->subject == SHARED_DISK;
    }
    free(fault);
}

struct health_finding health_examine(struct node_call *call)
{
    enum health_kind kind = health_kind_of(call->run->settings);
    struct health_finding finding = {0};
    struct health_report report = {0};
    struct checks checks = {.count = 0};
    double began = clock_steady();

    if (kind == HEALTH_NONE)
        return finding;
    if (kind == HEALTH_COMMAND)
        add(&checks, call, COMMAND, "the health command");
    else
        add_built_in(&checks, call);
    bool is_whole = attend(&checks, call);
    for (struct check *check = checks.items; check && check < checks.items + checks.count;
         check++) {
        if (is_whole)
            take_answer(check, &finding, &report);
        background_call_stop(&check->background);
        free(check->name);
    }
    report.passed = !finding.fault;
    report.failed = finding.is_evident;
    report.milliseconds = (long)(1000 * (clock_steady() - began));
    if (is_whole)
        node_tell_fact(call, HEALTH_FACT, health_report_write(&report));
    return finding;
}

int health_give_up(struct node_call *call, const struct health_finding *finding)
{
    if (!finding->may_hang)
        return finding->is_evident ? node_give_up_as_faulty(call, finding->fault)
                                   : node_give_up(call, 1, finding->fault);
    node_tell(call,
              (struct message){.kind = MESSAGE_UNREADY, .unready = {1, finding->fault, true}});
    return node_give_up(call, 1, NULL);
}
