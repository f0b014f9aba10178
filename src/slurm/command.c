#include "slurm/command.h"

#include <string.h>

#include "base/text.h"
#include "os/environment.h"
#include "store/assignment.h"

void slurm_clean_environment(struct strvec *env)
{
    env_inherit(env);
    env_forget_outer_run(env);
    if (env_get(env, "SLURM_JOB_ID"))
        env_remove(env,
                   WORDS("SRUN_*", "SLURMD_*", "PMI_*", "PMIX_*", "CUDA_VISIBLE_DEVICES",
                         "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"),
                   NULL);
    env_remove(env, WORDS("SLURM_*", "SBATCH_ARRAY_INX", "SBATCH_WAIT", "SBATCH_CLUSTERS"),
               WORDS("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"));
}

int slurm_run(const char *const *argv, double timeout, struct command_result *result,
              struct error *err)
{
    AUTO_STRVEC env = {0};
    AUTO_RESULT unwanted = {0};

    slurm_clean_environment(&env);
    /* These would filter or reshape the answer. */
    env_remove(&env, WORDS("SQUEUE_*", "SACCT_*", "SCANCEL_*", "SCONTROL_*", "SINFO_*"), NULL);
    env_set(&env, "SLURM_TIME_FORMAT", "%s");
    env_set(&env, "SLURM_BITSTR_LEN", "0");
    return command_run(&(struct command){.argv = argv, .env = &env, .timeout = timeout},
                       result ? result : &unwanted, err);
}

int slurm_lines(const char *const *argv, double timeout, struct strvec *lines, struct error *err)
{
    AUTO_RESULT result = {0};
    int status = slurm_run(argv, timeout, &result, err);

    if (status == 0)
        strvec_split(lines, strbuf_text(&result.out), '\n');
    return status;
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
