#include "plugins/environment/trainer.h"

#include <fnmatch.h>

#include "base/text.h"
#include "os/environment.h"
#include "store/checkpoint.h"

#define OUR_ID "stint-%ld-%ld-%.10s"
#define OUR_ID_PATTERN "stint-[0-9]*-[0-9]*-??????????"

/* Only such a run is known to go on from where it was, and not to start again. */
static bool continues(const json_t *settings)
{
    return spec_resumable(settings) || SPEC_HAS(settings, checkpoint);
}

static void name_logger_run(struct strvec *env, const struct assignment *run, long rank)
{
    const char *present = env_get(env, "WANDB_RUN_ID");
    const char *chosen = json_get_text(spec_env(run->settings), "WANDB_RUN_ID");

    /* One of ours is the previous rank's, or that of the run which submitted this one. */
    if (chosen ? *chosen : present && fnmatch(OUR_ID_PATTERN, present, 0) != 0)
        return;
    env_set(env, "WANDB_RUN_ID", NULL);
    /* Told never to resume, W&B refuses an id that an earlier attempt has used. */
    if (chosen || !continues(run->settings) || text_equal(env_get(env, "WANDB_RESUME"), "never"))
        return;
    AUTO_FREE char *unique = xformat("%s %ld", json_get_text(run->plan->head, "token"), rank);
    AUTO_FREE char *id = xformat(OUR_ID, run->plan->id, run->index, hash_text(unique).hex);
    env_set(env, "WANDB_RUN_ID", id);
    if (!env_get(env, "WANDB_RESUME"))
        env_set(env, "WANDB_RESUME", "allow");
}

void trainer_hook_variables(struct strvec *env, const struct assignment *run)
{
    const char *framework = spec_framework(run->settings);
    AUTO_FREE char *saves = checkpoint_saves_file(run);

    if (text_equal(framework, "none"))
        return;
    env_set(env, "STINT_FRAMEWORK", framework);
    env_set(env, "STINT_SAVES_FILE", saves);
    if (run->shape.distributed)
        env_set_number(env, "STINT_RANKS", run->shape.nodes * run->shape.ranks_per_node);
}

void trainer_variables(struct strvec *env, const struct assignment *run, long rank)
{
    name_logger_run(env, run, rank);
    trainer_hook_variables(env, run);
}
