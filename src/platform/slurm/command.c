#include "platform/slurm/command.h"

#include <string.h>

#include "base/text.h"
#include "core/script.h"
#include "core/settings.h"
#include "os/environment.h"
#include "plugins/environment/gpus.h"
#include "store/assignment.h"

/* Slurm sets these to say where a process is, and would take them at their word. */
static const char *const of_place[] = {"SLURM_JOB*",
                                       "SLURM_ARRAY_*",
                                       "SLURM_RESTART_COUNT",
                                       "SLURM_STEP*",
                                       "SLURM_SRUN_*",
                                       "SLURM_NODE*",
                                       "SLURM_NNODES",
                                       "SLURM_PROCID",
                                       "SLURM_LOCALID",
                                       "SLURM_GTIDS",
                                       "SLURM_TASK_PID",
                                       "SLURM_TASKS_PER_NODE",
                                       "SLURM_*_ON_NODE",
                                       "SLURM_SUBMIT_*",
                                       "SLURM_TOPOLOGY_*",
                                       "SLURM_CLUSTER_NAME",
                                       "SLURM_WORKING_CLUSTER",
                                       "SLURM_LAUNCH_NODE_IPADDR",
                                       "SLURM_PTY_*",
                                       "SLURM_HET_*",
                                       "SLURM_*_HET_GROUP_*",
                                       "SLURM_PACK_*",
                                       "SLURM_SCRIPT_CONTEXT",
                                       "SLURM_PRIO_PROCESS",
                                       "SLURM_RLIMIT_*",
                                       "SLURM_UMASK",
                                       "SLURMD_NODENAME",
                                       NULL};

/* A job repeats its own request in these. Anywhere else they are the user's. */
static const char *const of_request[] = {
    "SLURM_NTASKS*",      "SLURM_NPROCS",           "SLURM_CPUS_PER_*", "SRUN_CPUS_PER_TASK",
    "SLURM_MEM_*",        "SBATCH_MEM_BIND*",       "SLURM_GPU*",       "SLURM_TRES_*",
    "SLURM_DIST*",        "SLURM_THREADS_PER_CORE", "SLURM_OVERCOMMIT", "SLURM_EXPORT_ENV",
    "SLURM_GET_USER_ENV", "SLURM_OPEN_MODE",        "SLURM_CONTAINER*", "SLURM_OOM*",
    "SLURM_PROFILE",      "SLURM_NETWORK",          "SLURM_ACCTG_FREQ", "SLURM_CPU_FREQ_REQ",
    "SLURM_SPANK_*",      "_SLURM_SPANK_*",         "SLURM_NO_KILL",    NULL};

static const char *const of_step[] = {"SLURM_CPU_BIND*",
                                      "SLURM_OVERLAP",
                                      "SLURM_PMIXP_*",
                                      "SLURM_PMIX_MAPPING*",
                                      "SLURMD_*",
                                      "SRUN_DEBUG",
                                      "PMI_*",
                                      "PMIX_*",
                                      NULL};

void slurm_clean_environment(struct strvec *env)
{
    env_inherit(env);
    env_forget_outer_run(env);
    if (env_get(env, "SLURM_STEP_ID"))
        env_remove(env, of_step, NULL);
    if (env_get(env, "SLURM_JOB_ID")) {
        env_remove(env, of_request, NULL);
        env_remove(env, gpu_variables, NULL);
    }
    env_remove(env, of_place, NULL);
    /* Every command must mean the cluster that sbatch means. */
    if (env_own("SBATCH_CLUSTERS") && !env_own("SLURM_CLUSTERS"))
        env_set(env, "SLURM_CLUSTERS", env_own("SBATCH_CLUSTERS"));
    env_remove(env, WORDS("SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_CLUSTERS", "SALLOC_CLUSTERS"),
               NULL);
}

const char *slurm_chosen_cluster(void)
{
    return env_own("SLURM_CLUSTERS") ?: env_own("SBATCH_CLUSTERS");
}

static void drop_defaults(struct strvec *env, const char *const *names)
{
    for (; *names; names++) {
        AUTO_FREE char *of_sbatch = xformat("SBATCH_%s", *names);
        AUTO_FREE char *of_salloc = xformat("SALLOC_%s", *names);
        env_remove(env, WORDS(of_sbatch, of_salloc), NULL);
    }
}

static void drop_gpus_from_gres(struct strvec *env, const char *name)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, env_get(env, name) ?: "", ',');
    for (size_t i = items.count; i-- > 0;) {
        const char *item = text_after(items.items[i], "gres/") ?: items.items[i];
        if (text_equal(item, "gpu") || text_after(item, "gpu:"))
            strvec_remove(&items, i);
    }
    AUTO_FREE char *rest = strvec_join(&items, ",");
    env_set(env, name, *rest ? rest : NULL);
}

/* A script's own directives yield to the variables, as they do under sbatch. */
static bool asks_for_any(const json_t *settings, const char *const *keys)
{
    for (; *keys; keys++)
        if (json_object_get(settings, *keys) && !script_header_stands(settings, *keys))
            return true;
    return false;
}

void slurm_request_environment(const json_t *settings, struct strvec *env)
{
    slurm_clean_environment(env);
    if (asks_for_any(settings, gpu_settings)) {
        drop_defaults(env, WORDS("GPUS", "GPUS_PER_*"));
        drop_gpus_from_gres(env, "SBATCH_GRES");
        drop_gpus_from_gres(env, "SALLOC_GRES");
    }
    if (asks_for_any(settings, memory_settings))
        drop_defaults(env, WORDS("MEM_PER_*"));
    if (asks_for_any(settings, WORDS("cpus_per_task")))
        drop_defaults(env, WORDS("CPUS_PER_GPU"));
    if (asks_for_any(settings, WORDS("exclusive")))
        drop_defaults(env, WORDS("EXCLUSIVE"));
    /* A task has no script in which to set its variables again. */
    if (!spec_script(settings) && !text_after(env_get(env, "SBATCH_EXPORT") ?: "", "ALL"))
        env_set(env, "SBATCH_EXPORT", NULL);
}

int slurm_run_in(struct strvec *env, const char *const *argv, double timeout,
                 struct command_result *result, struct error *err)
{
    AUTO_RESULT unwanted = {0};

    /* These would filter or reshape the answer. */
    env_remove(env,
               WORDS("SQUEUE_*", "SACCT_*", "SCANCEL_*", "SCONTROL_*", "SINFO_*", "SLURM_JSON",
                     "SLURM_YAML"),
               NULL);
    /* Naming a cluster needs the accounting daemon, which a job must not depend on. */
    if (text_equal(env_get(env, "SLURM_CLUSTERS"), env_own("SLURM_CLUSTER_NAME")))
        env_set(env, "SLURM_CLUSTERS", NULL);
    env_set(env, "SLURM_TIME_FORMAT", "%s");
    env_set(env, "SLURM_BITSTR_LEN", "0");
    return command_run(&(struct command){.argv = argv, .env = env, .timeout = timeout},
                       result ? result : &unwanted, err);
}

int slurm_run(const char *const *argv, double timeout, struct command_result *result,
              struct error *err)
{
    AUTO_STRVEC env = {0};

    slurm_clean_environment(&env);
    return slurm_run_in(&env, argv, timeout, result, err);
}

int slurm_lines(const char *const *argv, double timeout, struct strvec *lines, struct error *err)
{
    AUTO_RESULT result = {0};
    int status = slurm_run(argv, timeout, &result, err);

    if (status == 0)
        strvec_split(lines, strbuf_text(&result.out), '\n');
    return status;
}

int slurm_shown_lines(const char *const *argv, struct strvec *lines, struct error *err)
{
    AUTO_RESULT result = {0};
    int status = slurm_run(argv, SLURM_TIMEOUT, &result, err);

    if (status == 0)
        strvec_split(lines, strbuf_text(&result.out), '\n');
    return strstr(strbuf_text(&result.err), "permission denied") ? 0 : status;
}

char *slurm_ask_id(const char *option)
{
    AUTO_RESULT result = {0};

    command_run(&(struct command){.argv = WORDS("id", option), .timeout = SLURM_TIMEOUT}, &result,
                NULL);
    return text_trim(strbuf_take(&result.out));
}

bool slurm_was_unreachable(const struct command_result *result)
{
    return result->cut_short || (result->exit_code > 128 && result->exit_code < 255) ||
           text_contains_any(strbuf_text(&result->err),
                             WORDS("Unable to contact", "timed out", "Unexpected message",
                                   "Zero Bytes", "onnection", "Communication", "standby mode",
                                   "temporarily unavailable"));
}

json_t *slurm_fields(const char *line)
{
    json_t *fields = json_object();
    AUTO_STRVEC words = {0};

    strvec_split(&words, line, ' ');
    for (size_t i = words.count; i-- > 0;) {
        char *rest = words.items[i];
        const char *key = strsep(&rest, "=");
        json_set_text(fields, key, strsep(&rest, "\n"));
    }
    return fields;
}

long slurm_number(const json_t *fields, const char *key, long fallback)
{
    long number;

    return number_parse(json_get_text_or(fields, key, ""), &number) ? number : fallback;
}

json_t *slurm_list(const char *text, char separator)
{
    AUTO_STRVEC items = {0};

    strvec_split(&items, text ? text : "", separator);
    return json_words(strvec_words(&items));
}

json_t *slurm_accounting(const char *const *words, double timeout)
{
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC lines = {0};

    strvec_add_all(&argv, WORDS("sacctmgr", "--noheader", "--parsable2", "show"));
    strvec_add_all(&argv, words);
    if (slurm_lines(strvec_words(&argv), timeout, &lines, NULL) < 0)
        return NULL;
    json_t *rows = json_array();
    for (size_t i = 0; i < lines.count; i++)
        if (*lines.items[i])
            json_array_append_new(rows, slurm_list(lines.items[i], '|'));
    return rows;
}

char *slurm_default_account(const char *user, const char *cluster, double timeout)
{
    AUTO_JSON *rows = slurm_accounting(
        WORDS("associations", user, cluster, "onlydefaults", "format=Account"), timeout);

    return xstrdup(json_text_at(json_array_get(rows, 0), 0));
}
