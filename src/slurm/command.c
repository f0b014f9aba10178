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

    slurm_clean_environment(&env);
    /* These would filter or reshape the answer. */
    env_remove(&env, WORDS("SQUEUE_*", "SACCT_*", "SCANCEL_*", "SCONTROL_*", "SINFO_*"), NULL);
    env_set(&env, "SLURM_TIME_FORMAT", "%s");
    env_set(&env, "SLURM_BITSTR_LEN", "0");
    return command_run(&(struct command){.argv = argv, .env = &env, .timeout = timeout}, result,
                       err);
}

bool slurm_was_unreachable(const struct command_result *result)
{
    return result->cut_short || (result->exit_code > 128 && result->exit_code < 255) ||
           text_contains_any(strbuf_text(&result->err),
                             WORDS("Unable to contact", "timed out", "Unexpected message",
                                   "Zero Bytes", "onnection", "Communication", "standby mode",
                                   "temporarily unavailable"));
}

char *slurm_field(const char *line, const char *key)
{
    size_t length = strlen(key);

    for (const char *at = line; (at = strstr(at, key)); at += length)
        if ((at == line || at[-1] == ' ') && at[length] == '=')
            return xstrndup(at + length + 1, strcspn(at + length + 1, " \n"));
    return NULL;
}
