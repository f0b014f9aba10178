#include "platform/slurm/slot.h"

#include "platform/slurm/step.h"

void slurm_worker_step(const struct assignment *request, struct strvec *argv, struct strvec *env)
{
    /* A job that the user made may hold steps of theirs, or other submissions' workers. */
    slurm_step_environment(env);
    slurm_step_words(request->settings, request->shape.nodes,
                     platform_of(request->settings)->is_enclosing ? STEP_BESIDE : STEP_TAKES_JOB,
                     argv);
    strvec_add_all(argv, WORDS("--input=all", "--kill-on-bad-exit=1", "--wait=0"));
}
