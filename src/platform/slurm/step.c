#include "platform/slurm/step.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "core/state.h"
#include "jobs/worker_slot.h"
#include "os/environment.h"
#include "platform/slurm/variables.h"

/* Such as "1" or "a100:1". From 23.11 on, the job is told it as "cpu=2,gres/gpu:a100=1". */
static char *gpus_per_task(const json_t *settings)
{
    const json_t *options = spec_sbatch(settings);
    const char *request = env_own("SLURM_GPUS_PER_TASK");

    for (size_t i = 0; i < json_array_size(options); i++)
        request = text_after(json_text_at(options, i), "--gpus-per-task=") ?: request;
    if (request)
        return xstrdup(request);
    request = strstr(env_own("SLURM_TRES_PER_TASK") ?: "", "gres/gpu");
    if (!request)
        return NULL;
    request += strlen("gres/gpu");
    request += *request != '\0';
    char *own = xstrndup(request, strcspn(request, ","));
    for (char *sign; (sign = strchr(own, '='));)
        *sign = ':';
    return own;
}

/* A step takes the job's count for each task, and this one has one task for all of a node's. */
static void add_gpus(const json_t *settings, struct strvec *argv)
{
    AUTO_FREE char *request = gpus_per_task(settings);
    long count = request ? gpu_request_count(request) : 0;

    if (count > 0)
        strvec_format(argv, "--gpus-per-node=%ld", count * settings_shape(settings).ranks_per_node);
}

void slurm_step_words(const json_t *settings, long nodes, enum step_claim claim,
                      struct strvec *argv)
{
    /* With no count a step has all the CPUs. With 0 it has all the memory, and leaves it open to
     * others. */
    strvec_add_all(argv, WORDS("srun", "--ntasks-per-node=1", "--export=ALL", "--mpi=none",
                               "--cpu-bind=none", "--mem=0"));
    strvec_format(argv, "--nodes=%ld", nodes);
    strvec_format(argv, "--ntasks=%ld", nodes);
    if (json_get_text(settings, STEP_NODES))
        strvec_format(argv, "--nodelist=%s", json_get_text(settings, STEP_NODES));
    if (claim == STEP_BESIDE)
        strvec_add(argv, "--overlap");
    add_gpus(settings, argv);
}

void slurm_step_environment(struct strvec *env)
{
    env_inherit(env);
    slurm_variables_put_aside(env);
}

int slurm_step_main(const char *const *argv)
{
    AUTO_STRVEC env = {0};

    slurm_step_environment(&env);
    execvpe(argv[0], (char *const *)argv, (char *const *)strvec_words(&env));
    note("cannot start %s: %m", argv[0]);
    return EXIT_OWN_FAILURE;
}
