/* What the simulated places can do. The cluster reads scripts as Slurm does. */
#include "base/text.h"
#include "platform/slurm/own_sbatch.h"
#include "platform/slurm/script.h"

static int helper_main(const char *const *argv)
{
    return text_equal(argv[0], "sbatch") ? sbatch_main(argv + 1) : -1;
}

static struct platform machine = {.name = "local", .title = "this machine"};
static struct platform cluster = {.name = "slurm",
                                  .title = "Slurm",
                                  .submit_command = "sbatch",
                                  .query_command = "squeue --job",
                                  .is_cluster = true,
                                  .element_separator = '_',
                                  .scripts = &sbatch_scripts,
                                  .helper_main = helper_main};

const struct platform *const platforms[] = {&machine, &cluster, NULL};

extern const struct backend *const backends[];

__attribute__((constructor)) static void give_backends(void)
{
    machine.backend = backends[0];
    cluster.backend = backends[1];
}
