/* Slurm as a platform, and the same for the Slurm job that the user's shell is in. */
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "config/table.h"
#include "os/path.h"
#include "platform/slurm/allocation.h"
#include "platform/slurm/command.h"
#include "platform/slurm/continuing.h"
#include "platform/slurm/dispatch.h"
#include "platform/slurm/enclosing.h"
#include "platform/slurm/info.h"
#include "platform/slurm/job.h"
#include "platform/slurm/own_sbatch.h"
#include "platform/slurm/pyxis.h"
#include "platform/slurm/rank_bindings.h"
#include "platform/slurm/resubmission.h"
#include "platform/slurm/sbatch.h"
#include "platform/slurm/script.h"
#include "platform/slurm/site.h"
#include "platform/slurm/standby.h"
#include "platform/slurm/step.h"
#include "platform/slurm/variables.h"
#include "plugins/container/layer.h"

extern const char asset_scontrol_in_worker_sh[];

/* The supervisor depends on these, and a second word would be taken for the script. */
static int check_option(const char *option, struct error *err)
{
    const char *const *ours =
        WORDS("array", "output", "error", "open-mode", "chdir", "wrap", "wait", "parsable",
              "test-only", "signal", "input", "clusters", "no-kill");
    AUTO_FREE char *printable = text_printable(option);

    if (!text_after(option, "--") || !text_equal(option, printable) ||
        strcspn(option, " ") < strcspn(option, "="))
        return error_usage(err, "write each sbatch option as --name or --name=value, not '%s'",
                           option);
    AUTO_FREE char *name = xstrndup(option + 2, strcspn(option + 2, "="));
    if (words_find(ours, name) >= 0)
        return error_usage(err, "stint sets sbatch's --%s itself; leave it out", name);
    string_replace(&name, setting_key(name, strlen(name)));
    if (text_after(name, "ntasks"))
        return error_usage(err, "stint starts the ranks itself, so use nproc_per_node, not %s",
                           option);
    /* These two also take forms that the settings do not: --exclusive=user, --gres beside GPUs. */
    if (setting_find(name) && words_find(WORDS("exclusive", "gres", "container"), name) < 0)
        return error_usage(err, "%s is a setting of its own; use '%s'", option, name);
    return 0;
}

static char *submit_probe(const json_t *settings, const char *script, const char *const *words,
                          struct error *err)
{
    /* srun exits as its worst task. */
    AUTO_FREE char *batch =
        xformat("#!/bin/sh\nexec srun --nodes=$SLURM_JOB_NUM_NODES --ntasks=$SLURM_JOB_NUM_NODES "
                "--ntasks-per-node=1 --kill-on-bad-exit=0 /bin/sh -c '%s' sh \"$@\"\n",
                script);
    AUTO_STRVEC argv = {0};
    AUTO_STRVEC env = {0};
    AUTO_RESULT result = {0};

    strvec_add_all(&argv, WORDS("sbatch", "--parsable"));
    sbatch_request(settings, &argv);
    strvec_add_all(&argv, WORDS("--no-requeue", "--output=/dev/null", "--error=/dev/null",
                                "--chdir=/", "/dev/stdin"));
    strvec_add_all(&argv, words);
    slurm_request_environment(settings, &env);
    struct command command = {
        .argv = strvec_words(&argv), .env = &env, .input = batch, .timeout = SLURM_TIMEOUT};
    return command_run(&command, &result, err) < 0 ? NULL : sbatch_job_id(&result.out, err);
}

static void in_new_job(const json_t *settings, const char *const *command, struct strvec *argv,
                       struct strvec *env)
{
    AUTO_STRVEC request = {0};

    (void)env;
    sbatch_request(settings, &request);
    strvec_add(argv, "salloc");
    for (size_t i = 0; i < request.count; i++) {
        const char *word = request.items[i];
        if (!text_ends_with(word, "-requeue") && !text_after(word, "--signal=") &&
            !text_after(word, "--mail-") && !text_after(word, "--export"))
            strvec_add(argv, word);
    }
    strvec_add_all(argv, command);
}

/* One task on this terminal, with all that the job holds on its node. */
static int add_terminal_step(const struct visit *visit, struct strvec *argv, struct strvec *env,
                             struct error *err)
{
    const struct assignment *run = visit->run;

    slurm_request_environment(run->settings, env);
    pyxis_environment(run, env);
    strvec_add_all(argv, WORDS(visit->command[0], STEP_ROLE));
    slurm_step_words(run->settings, 1, visit->job ? STEP_BESIDE : STEP_TAKES_JOB, argv);
    strvec_add_all(argv, WORDS("--preserve-env", "--quiet"));
    strvec_add(argv,
               isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) ? "--pty" : "--quit-on-interrupt");
    return container_step_words(run, visit->command[0], argv, err);
}

static int in_job(const struct visit *visit, struct strvec *argv, struct strvec *env,
                  struct error *err)
{
    strvec_free(env);
    if (!visit->run) {
        slurm_clean_environment(env);
        strvec_add_all(argv, WORDS("srun", "--nodes=1", "--ntasks=1", "--overlap", "--mpi=none",
                                   "--unbuffered", "--quiet", "--chdir=/"));
    } else if (add_terminal_step(visit, argv, env, err) < 0) {
        return -1;
    }
    if (visit->job)
        strvec_format(argv, "--jobid=%s", visit->job);
    if (visit->host)
        strvec_format(argv, "--nodelist=%s", visit->host);
    strvec_add_all(argv, visit->command);
    return 0;
}

static int helper_main(const char *const *argv)
{
    if (text_equal(path_name(argv[0]), "sbatch"))
        return sbatch_main(argv + 1);
    if (text_equal(argv[1], STEP_ROLE) && argv[2])
        return slurm_step_main(argv + 2);
    if (text_equal(argv[1], BINDING_ROLE) && argv[2])
        return slurm_binding_main(argv[2]);
    return text_equal(argv[1], WATCHDOG_ROLE) ? slurm_watchdog_main(argv + 2) : -1;
}

static const char *const own_variables[] = {"SLURM_*", NULL};
static const char *const site_variables[] = {"SLURM_CONF", NULL};
static const char *const rank_variables[] = {"SLURM_NTASKS*", "SLURM_PROCID", "SLURM_LOCALID",
                                             NULL};

/* clang-format off */
#define ON_SLURM \
    .title = "Slurm", \
    .submit_command = "sbatch", \
    .query_command = "squeue --job", \
    .element_marks = {"_", ""}, \
    .launcher = {"srun", {"-n", "--ntasks"}}, .misses_ends = true, \
    .requeue_stand_in = {"scontrol", asset_scontrol_in_worker_sh}, \
    .is_cluster = true, \
    .variables = {"SLURM_JOB_ID", "SLURMD_NODENAME", "SLURM_STEP_GPUS", "SLURM_TMPDIR", \
                  own_variables, site_variables, rank_variables}
#define CALLS_ON_SLURM \
    .enter = slurm_enter, \
    .worker_step = slurm_worker_step, \
    .info = slurm_info, \
    .in_new_job = in_new_job, \
    .in_job = in_job, \
    .node_env = slurm_node_env, \
    .command_env = slurm_command_env, \
    .rank_env = slurm_rank_env, \
    .slot_env = slurm_variables_for_slot, \
    .terminal_env = slurm_terminal_env, \
    .allotment = slurm_allotment, \
    .agent_main = slurm_guard_agent
/* clang-format on */

const struct platform slurm_platform = {
    ON_SLURM,
    .name = "slurm",
    .found_by = "sbatch",
    .hold_option = "--hold",
    .cancel_command = "scancel",
    .launch_command = "srun",
    .node_daemon = "slurmstepd",
    .step_group = "/step_",
    .log_pattern = "slurm-*.out",
    .scripts = &sbatch_scripts,
    .check_option = check_option,
#ifndef STINT_CLIENT
    CALLS_ON_SLURM,
    .check = slurm_check,
    .submit = slurm_submit,
    .query = slurm_query,
    .cancel = slurm_cancel,
    .poll = slurm_poll,
    .ended_by = slurm_ended_by,
    .node_is_lost = slurm_node_is_lost,
    .request = sbatch_request,
    .largest_batch = slurm_largest_batch,
    .own_element = slurm_own_element,
    .cluster_name = slurm_cluster_name,
    .most_nodes = slurm_most_nodes,
    .could_start = slurm_could_start,
    .longest_time = slurm_longest_time,
    .describe = slurm_describe,
    .hold = slurm_hold,
    .can_update = slurm_can_update_jobs,
    .update = slurm_update,
    .requeue = slurm_requeue,
    .raises_memory = true,
    .hand_over = slurm_hand_over,
    .waiting_pays = slurm_waiting_pays,
    .fence = slurm_fence,
    .rescue = slurm_requeue_abandoned,
    .memory_kills = slurm_memory_kills,
    .find_resubmission = slurm_find_resubmission,
    .runtime = &pyxis_runtime,
    .test_request = slurm_test_request,
    .expected_wait = slurm_expected_wait,
    .submit_probe = submit_probe,
    .spare_main = slurm_spare_main,
    .helper_main = helper_main,
#endif
};

const struct platform allocation_platform = {
    ON_SLURM,
    .name = "allocation",
    .is_enclosing = true,
    .lacks_dependencies = true,
#ifndef STINT_CLIENT
    CALLS_ON_SLURM,
    .check = enclosing_check,
    .submit = enclosing_submit,
    .query = enclosing_query,
    .cancel = enclosing_cancel,
    .request = enclosing_request,
    .cluster_name = slurm_cluster_name,
    .describe = enclosing_describe,
#endif
};
