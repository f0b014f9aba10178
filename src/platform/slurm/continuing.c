#include "platform/slurm/continuing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "os/clock.h"
#include "os/environment.h"
#include "platform/slurm/command.h"
#include "platform/slurm/site.h"
#include "platform/slurm/stale_steps.h"

/* In seconds. */
enum {
    USUAL_REQUEUE_DELAY = 120,
    USUAL_SCHEDULING_INTERVAL = 60,
    SHORT_DELAY = 10, /* A site that has cut the delay to this has left nothing to gain. */
    PASS_SPACING = 3, /* Of the scheduler's passes that a change to a job brings about. */
    FIRST_EPILOG_GUESS = 10,
    CONFIG_TIMEOUT = 3
};
static const double bare_wind_down = 1.75;

static double requeued_at; /* By this process; 0 if it has not been. */

struct site_rules {
    bool is_known;
    bool allows_haste;
    bool has_epilog;
    bool schedules_often;
    bool waiting_pays;
    bool has_accounting;
};

static long option_in(const char *list, const char *name, long fallback)
{
    const char *option = strcasestr(list, name);

    return option ? strtol(option + strlen(name), NULL, 10) : fallback;
}

static bool names_a_program(const char *config, const char *key)
{
    AUTO_FREE char *first_of_list = xformat("%s[0]", key);
    AUTO_FREE char *listed = config_word(config, first_of_list);
    AUTO_FREE char *only = config_word(config, key);

    return *listed == '/' || *only == '/';
}

/* Asked once in a job. */
static struct site_rules site_rules(void)
{
    static struct site_rules rules;
    AUTO_RESULT result = {0};

    if (rules.is_known ||
        slurm_run(WORDS("scontrol", "show", "config"), CONFIG_TIMEOUT, &result, NULL) < 0)
        return rules;
    const char *config = strbuf_text(&result.out);
    AUTO_FREE char *scheduling = config_word(config, "SchedulerParameters");
    AUTO_FREE char *credentials = config_word(config, "AuthInfo");
    AUTO_FREE char *flags = config_word(config, "PriorityFlags");
    AUTO_FREE char *age_weight = config_word(config, "PriorityWeightAge");
    AUTO_FREE char *accounting = config_word(config, "AccountingStorageType");
    rules = (struct site_rules){
        .is_known = true,
        .has_accounting = strstr(accounting, "slurmdbd"),
        /* The usual delay only outlasts a credential. One that the site has named is its policy. */
        .allows_haste = option_in(scheduling, "requeue_delay=", -1) < 0 &&
                        option_in(credentials, "cred_expire=", USUAL_REQUEUE_DELAY) > SHORT_DELAY,
        .has_epilog =
            names_a_program(config, "Epilog") || names_a_program(config, "EpilogSlurmctld"),
        .schedules_often =
            option_in(scheduling, "sched_interval=", USUAL_SCHEDULING_INTERVAL) <= PASS_SPACING,
        .waiting_pays = strstr(flags, "ACCRUE_ALWAYS") && strtol(age_weight, NULL, 10) > 0};
    return rules;
}

static bool update(const char *job_id, const char *key, const char *value)
{
    AUTO_FREE char *job = xformat("JobId=%s", job_id);
    AUTO_FREE char *change = xformat("%s=%s", key, value);

    return slurm_run(WORDS("scontrol", "update", job, change), SLURM_TIMEOUT, NULL, NULL) == 0;
}

json_t *slurm_job_fields(const char *job_id)
{
    AUTO_RESULT shown = {0};

    slurm_run(WORDS("scontrol", "--oneliner", "show", "job", job_id), SLURM_TIMEOUT, &shown, NULL);
    return slurm_fields(strstr(strbuf_text(&shown.out), " UserId=") ?: "");
}

/* Without accounting, a job that has lost a node takes no changes until it is back in the queue. */
static bool takes_no_changes(const json_t *job)
{
    return json_object_get(job, "ResizeTime") && !site_rules().has_accounting &&
           !text_equal(json_get_text(job, "JobState"), "PENDING");
}

static bool needs_prompting(struct site_rules rules)
{
    return rules.allows_haste && !rules.schedules_often && !rules.has_epilog;
}

enum requeue_result slurm_requeue(const struct allocation *self)
{
    AUTO_RESULT result = {0};

    /* Slurm counts whole seconds, so early in one the job has the longest to leave its nodes. */
    if (needs_prompting(site_rules()))
        clock_sleep(ceil(clock_now()) - clock_now());
    requeued_at = clock_now();
    if (slurm_run(WORDS("scontrol", "requeue", self->place.job.job_id), SLURM_TIMEOUT, &result,
                  NULL) == 0)
        return REQUEUE_DONE;
    return slurm_was_unreachable(&result) ? REQUEUE_UNCLEAR : REQUEUE_REFUSED;
}

static void start_no_later(const struct allocation *self, double unix_time)
{
    AUTO_FREE char *when = xformat("now+%.0f", ceil(unix_time) - floor(clock_now()));

    update(self->place.job.job_id, "StartTime", when);
}

/*
 * Slurm adds its delay once the job has left its nodes, and only if the job's start time has passed
 * by then. So we name a start time that is just beyond that moment.
 */
static void hasten(const struct allocation *self, double wind_down)
{
    struct site_rules rules = site_rules();
    double lead = !rules.has_epilog ? bare_wind_down
                  : wind_down > 0   ? wind_down * 1.2 + bare_wind_down
                                    : FIRST_EPILOG_GUESS;

    if (!rules.allows_haste || lead >= USUAL_REQUEUE_DELAY)
        return;
    AUTO_JSON *job = slurm_job_fields(self->place.job.job_id);
    /* Whoever requeued it may have held it, or named a time of their own. */
    if (takes_no_changes(job) || slurm_number(job, "Priority", 0) == 0 ||
        (double)slurm_number(job, "EligibleTime", 0) > clock_now() + lead)
        return;
    if (!needs_prompting(rules)) {
        start_no_later(self, clock_now() + lead);
        return;
    }
    /*
     * An idle controller would next look in up to a minute. But a change to a job brings a pass
     * within a second, or PASS_SPACING after the last one. So once the requeue has had its pass,
     * another change brings one that finds the job due.
     */
    double changed_at = requeued_at > 0 ? requeued_at : clock_now();
    start_no_later(self, changed_at + PASS_SPACING + 1);
    clock_sleep(changed_at + 1.1 - clock_now());
    start_no_later(self, MAX(floor(changed_at) + PASS_SPACING, clock_now() + 1));
}

/* By a job of one CPU, which waits until that one is back in the queue. */
static void update_later(const char *job_id, const struct strvec *changes)
{
    static const char script[] =
        "#!/bin/sh\njob=$1; shift\n"
        "while [ \"$(squeue -h -j \"$job\" -o %T)\" = COMPLETING ]; do sleep 1; done\n"
        "[ \"$(squeue -h -j \"$job\" -o %T)\" != PENDING ] || scontrol update \"JobId=$job\" "
        "\"$@\"\n";
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    slurm_clean_environment(&env);
    env_remove(&env, WORDS("SBATCH_*", "SQUEUE_*"), NULL);
    strvec_add_all(&argv, WORDS("sbatch", "--job-name=stint-update", "--time=10",
                                "--output=/dev/null", "--no-requeue"));
    strvec_format(&argv, "--partition=%s", env_own("SLURM_JOB_PARTITION") ?: "");
    strvec_add_all(&argv, WORDS("/dev/stdin", job_id));
    strvec_add_all(&argv, strvec_words(changes));
    command_run(
        &(struct command){
            .argv = strvec_words(&argv), .env = &env, .input = script, .timeout = SLURM_TIMEOUT},
        &result, NULL);
}

/* The job's tasks and CPUs would otherwise still need the old number of nodes. */
static void add_counts(const json_t *job, const struct next_nodes *nodes, struct strvec *changes)
{
    long tasks =
        nodes->fewest * MAX(strtol(json_get_text_or(job, "NtasksPerN:B:S:C", ""), NULL, 10), 1);

    strvec_format(changes, "NumNodes=%ld-%ld", nodes->fewest, nodes->most);
    strvec_format(changes, "NumTasks=%ld", tasks);
    strvec_format(changes, "NumCPUs=%ld", tasks * slurm_number(job, "CPUs/Task", 1));
}

/* In one call, since the list may leave too few nodes for the old count. */
void slurm_steer(const char *job_id, const struct next_nodes *nodes)
{
    AUTO_FREE char *job = xformat("JobId=%s", job_id);
    AUTO_JSON *shown = nodes->most ? slurm_job_fields(job_id) : NULL;
    AUTO_STRVEC changes = {0};
    AUTO_STRVEC argv = {0};

    if (nodes->most)
        add_counts(shown, nodes, &changes);
    if (nodes->avoided)
        strvec_format(&changes, "ExcNodeList=%s", nodes->avoided);
    if (nodes->memory)
        strvec_format(&changes, "MinMemoryNode=%ld", (nodes->memory + (1 << 20) - 1) >> 20);
    strvec_add_all(&argv, WORDS("scontrol", "update", job));
    strvec_add_all(&argv, strvec_words(&changes));
    if (takes_no_changes(shown))
        update_later(job_id, &changes);
    else if (changes.count)
        slurm_run(strvec_words(&argv), SLURM_TIMEOUT, NULL, NULL);
}

/* In a job with spares, a guard also gives up when its step is gone. */
static bool steps_are_gone(const struct allocation *self)
{
    return self->place.spare_nodes && slurm_steps_are_gone(self->place.job.job_id);
}

bool slurm_fence(const struct allocation *self, long attempt)
{
    const char *job_id = self->place.job.job_id;
    AUTO_RESULT shown = {0};

    if (steps_are_gone(self))
        return true;
    if (slurm_run(WORDS("squeue", "--noheader", "--format=%k", "--jobs", job_id), SLURM_TIMEOUT,
                  &shown, NULL) < 0)
        return false;
    AUTO_FREE char *comment = text_trim(xstrdup(strbuf_text(&shown.out)));
    char *earlier = strstr(comment, FENCE_MARK);
    if (earlier)
        *earlier = '\0';
    AUTO_FREE char *fenced = xformat("%s" FENCE_MARK "%ld", comment, attempt);
    return update(job_id, "Comment", fenced) || steps_are_gone(self);
}

bool slurm_waiting_pays(void)
{
    return site_rules().waiting_pays;
}

/* From 23.02 on, Slurm refuses a dependency on a job that it has forgotten. */
json_t *slurm_without_conditions(const json_t *settings)
{
    json_t *plain = json_deep_copy(settings);
    json_t *options = spec_sbatch(plain);

    json_object_del((json_t *)spec_script(plain), "dependency");
    for (size_t i = json_array_size(options); i-- > 0;)
        for (const char *const *name = WORDS("--hold", "--dependency=", "--begin="); *name; name++)
            if (text_after(json_text_at(options, i), *name)) {
                json_array_remove(options, i);
                break;
            }
    return plain;
}

void slurm_mute(const char *job_id)
{
    update(job_id, "MailType", "NONE");
}

/* It shows "afterok:7_1(unfulfilled),afterany:9_*(unfulfilled)", or has ? for the commas. */
char *slurm_replace_dependency(const char *shown, const char *old, const char *successor)
{
    const char *separator = strchr(shown, '?') ? "?" : ",";
    AUTO_STRVEC conditions = {0};
    bool found = false;

    strvec_split(&conditions, shown, *separator);
    for (size_t i = 0; i < conditions.count; i++) {
        char *condition = conditions.items[i];
        condition[strcspn(condition, "(")] = '\0';
        if (text_ends_with(condition, "_*"))
            condition[strlen(condition) - 2] = '\0';
        const char *job = strchr(condition, ':');
        if (job && text_equal(job + 1, old)) {
            string_replace(&conditions.items[i],
                           xformat("%.*s:%s", (int)(job - condition), condition, successor));
            found = true;
        }
    }
    return found ? strvec_join(&conditions, separator) : NULL;
}

static void pass_on(const struct allocation *self, const char *successor)
{
    const char *own_id = self->place.job.job_id;
    AUTO_JSON *own = slurm_job_fields(own_id);
    const char *mail = json_get_text_or(own, "MailType", "NONE");
    AUTO_STRVEC lines = {0};

    if (!text_equal(mail, "NONE") && update(successor, "MailType", mail))
        update(own_id, "MailType", "NONE");
    slurm_lines(
        WORDS("squeue", "--me", "--all", "--noheader", "--states=PENDING", "--format=%F %E"),
        SLURM_TIMEOUT, &lines, NULL);
    for (size_t i = 0; i < lines.count; i++) {
        char *shown = lines.items[i];
        const char *job_id = strsep(&shown, " ");
        AUTO_FREE char *after = shown && !text_equal(job_id, successor)
                                    ? slurm_replace_dependency(shown, own_id, successor)
                                    : NULL;
        if (after)
            update(job_id, "Dependency", after);
    }
}

void slurm_hand_over(const struct allocation *self, const char *job_id,
                     const struct next_nodes *nodes)
{
    slurm_steer(job_id, nodes);
    if (text_equal(job_id, self->place.job.job_id))
        hasten(self, nodes->wind_down);
    else
        pass_on(self, job_id);
}
