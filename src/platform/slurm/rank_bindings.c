#include "platform/slurm/rank_bindings.h"

#include <string.h>

#include "base/text.h"
#include "node/rank_bindings.h"
#include "os/environment.h"
#include "os/process.h"
#include "platform/slurm/command.h"
#include "platform/slurm/variables.h"

/* With this among those flags, a binding's GPUs have the numbers that the agent knows them by. */
#define GRES_FLAGS "SLURM_GRES_FLAGS"
#define UNCONFINED "allow-task-sharing"

/* What Slurm and its MPI plugins set for a task. */
static const char *const of_task[] = {"PMI_*",
                                      "PMIX_*",
                                      "PALS_*",
                                      "SLINGSHOT_*",
                                      "SLURM_PMI*",
                                      "SLURM_MPI_TYPE",
                                      "SLURM_CPU_BIND*",
                                      "SLURM*_TRES_BIND",
                                      "SLURM_STEP_GPUS",
                                      "SLURM_GPUS_ON_NODE",
                                      "SLURM_STEP_RESV_PORTS",
                                      NULL};

static bool has_type(const struct strvec *types, const char *family)
{
    for (size_t i = 0; i < types->count; i++)
        if (text_after(types->items[i], family))
            return true;
    return false;
}

/* Which of them it lists, and on which stream, differs between versions. */
static char *listed_types(void)
{
    AUTO_RESULT result = {0};

    slurm_run(WORDS("srun", "--mpi=list"), SLURM_TIMEOUT, &result, NULL);
    return xformat("%s%s", strbuf_text(&result.out), strbuf_text(&result.err));
}

/* Adds what the library speaks. Given anything else, it would run each rank as a world of one. */
static int add_fitting_types(enum mpi_library library, struct strvec *types, struct error *err)
{
    const char *const *spoken = library == MPI_MPICH      ? WORDS("pmi2")
                                : library == MPI_OPEN_MPI ? WORDS("pmix")
                                                          : WORDS("pmi2", "pmix");
    AUTO_FREE char *listed = NULL;
    bool fits = false;

    for (const char *const *type = spoken; *type; type++) {
        if (!has_type(types, *type) && strstr(listed = listed ?: listed_types(), *type))
            strvec_add(types, *type);
        fits = fits || has_type(types, *type);
    }
    if (fits)
        return 0;
    return error_set(err,
                     "it needs %s%s, which 'srun --mpi=list' does not show here; if its MPI was "
                     "built for another type, name that with --mpi",
                     spoken[0], spoken[1] ? " or pmix" : "");
}

static int choose_types(const struct allocation *self, const struct assignment *run,
                        enum mpi_library library, struct strvec *types, struct error *err)
{
    const char *chosen = spec_mpi(run->settings);
    const char *usual = chosen ?: env_own("SLURM_MPI_TYPE") ?: self->site.mpi;

    if (usual && words_find(WORDS("none", "openmpi", "(null)"), usual) < 0)
        strvec_add(types, usual);
    /* MPICH needs no help to be a world of one. */
    if (chosen || !library ||
        (library != MPI_OPEN_MPI && !run->shape.distributed && !has_type(types, "pmi")))
        return 0;
    return add_fitting_types(library, types, err);
}

/* A site's own binding is followed unless it would leave a part of the job idle. */
static bool binds_ranks(const struct allocation *self, const struct shape *shape)
{
    for (const char *const *name =
             WORDS("SLURM_CPU_BIND", "SLURM_HINT", "SLURM_THREADS_PER_CORE", "SLURM_GPU_BIND",
                   "SLURM_TRES_BIND", "SLURM_GPUS_PER_TASK");
         *name; name++)
        if (env_own(*name))
            return true;
    long cpus = shape->ranks_per_node * env_own_number("SLURM_CPUS_PER_TASK", 1);
    return strstr(env_own("SLURM_TRES_PER_TASK") ?: "", "gres/gpu") ||
           (self->site.binds_cpus && shape->ranks_per_node > 1 &&
            cpus == env_own_number("SLURM_CPUS_ON_NODE", 0));
}

/*
 * A task that a control group keeps to its GPUs is told that it has the node's first, whichever
 * they are. Newer releases can be asked to leave it unconfined.
 */
static void ask_for_true_gpu_numbers(struct strvec *env)
{
    const char *users = env_get(env, GRES_FLAGS);

    if (!env_get(env, "SLURM_JOB_GPUS") ||
        slurm_run(WORDS("srun", ("--gres-flags=" UNCONFINED), "--version"), SLURM_TIMEOUT, NULL,
                  NULL) < 0)
        return;
    AUTO_FREE char *flags = xformat("%s%s" UNCONFINED, users ?: "", users ? "," : "");
    env_set(env, GRES_FLAGS, flags);
}

/* As near to a plain srun as can be, so that Slurm deals out the job by its own rules. */
static void add_words(const struct allocation *self, const struct shape *shape, const char *type,
                      struct strvec *argv)
{
    struct strvec hosts = self->place.hosts;

    hosts.count = (size_t)shape->nodes;
    strvec_add_all(argv, WORDS("srun", "--overlap", "--mem=0", "--export=ALL", "--input=none",
                               "--kill-on-bad-exit=1", "--wait=0", "--chdir=/",
                               "--job-name=stint-ranks", "--nodelist"));
    strvec_add_owned(argv, strvec_join(&hosts, ","));
    strvec_format(argv, "--nodes=%ld", shape->nodes);
    strvec_format(argv, "--ntasks=%ld", shape->nodes * shape->ranks_per_node);
    strvec_format(argv, "--ntasks-per-node=%ld", shape->ranks_per_node);
    strvec_format(argv, "--mpi=%s", type);
    /* The agents number the ranks node by node. */
    const char *spread = env_own("SLURM_DISTRIBUTION") ?: "";
    strvec_format(argv, "--distribution=block%.*s",
                  (int)strcspn(spread + strcspn(spread, ":"), ","), spread + strcspn(spread, ":"));
}

int slurm_binding_steps(const struct allocation *self, const struct assignment *run,
                        enum mpi_library library, const char *name, struct binding_steps *steps,
                        struct error *err)
{
    AUTO_STRVEC types = {0};

    /* A worker's runs are many, and it deals out their CPUs and GPUs itself. */
    if (self->slot && !library && !run->shape.distributed && !SPEC_HAS(run->settings, mpi))
        return 0;
    if (choose_types(self, run, library, &types, err) < 0)
        return -1;
    bool binds = !self->slot && binds_ranks(self, &run->shape);
    if (!types.count && binds)
        strvec_add(&types, "none");
    for (; steps->count < types.count; steps->count++) {
        struct strvec *argv = &steps->commands[steps->count];
        add_words(self, &run->shape, types.items[steps->count], argv);
        if (!binds)
            strvec_add(argv, "--cpu-bind=none");
        strvec_add_all(argv, WORDS(own_program(), BINDING_ROLE, name));
    }
    env_inherit(&steps->env);
    if (binds)
        ask_for_true_gpu_numbers(&steps->env);
    else
        slurm_variables_put_aside(&steps->env);
    env_remove(&steps->env,
               WORDS("SLURM_EXCLUSIVE", "SLURM_CLUSTERS", "SLURM_MEM_PER_*", "SLURM_STD*MODE",
                     "SRUN_*PUT", "SRUN_ERROR", "SRUN_CONTAINER*", "SLURM_BCAST",
                     "SLURM_SEND_LIBS"),
               NULL);
    return 0;
}

int slurm_binding_main(const char *name)
{
    return binding_main(
        name, &(struct binding_task){env_own("SLURMD_NODENAME"), env_own_number("SLURM_LOCALID", 0),
                                     !strstr(env_own(GRES_FLAGS) ?: "", UNCONFINED), of_task});
}
