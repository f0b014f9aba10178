#include "core/framework.h"

#include "base/text.h"
#include "core/spec.h"

const struct framework frameworks[] = {
    {.name = "megatron",
     .warn_signal = "TERM",
     .checkpoint = "**/*",
     .mark = "latest_checkpointed_iteration.txt",
     .steps = "**/iter_[0-9]*",
     .sign = "^(from|import) +megatron"},
    {.name = "torchtitan",
     .warn_signal = "none",
     .checkpoint = "**/step-*",
     .mark = ".metadata",
     .sign = "^(from|import) +torchtitan"},
    /* Before transformers, whose models are often trained with it. */
    {.name = "lightning",
     .warn_signal = "USR1",
     .checkpoint = "**/*.ckpt",
     .sign = "^(from|import) +(pytorch_)?lightning\\b"},
    {.name = "transformers",
     .warn_signal = "TERM",
     .checkpoint = "**/checkpoint-*",
     .mark = "trainer_state.json",
     .resume_option = "--resume_from_checkpoint",
     .sign = "TrainingArguments\\b|^(from|import) +trl\\b|transformers\\b.*Trainer\\b"},
    {.name = "orbax",
     .warn_signal = "TERM",
     .checkpoint = "**/*[0-9]",
     .mark = "_CHECKPOINT_METADATA",
     .sign = "^(from|import) +orbax"},
    {0},
};

const struct framework *framework_of(const json_t *settings)
{
    const char *name = spec_framework(settings);

    for (const struct framework *framework = frameworks; name && framework->name; framework++)
        if (text_equal(framework->name, name))
            return framework;
    return NULL;
}

void framework_add_defaults(json_t *settings)
{
    const struct framework *framework = framework_of(settings);

    if (framework && !SPEC_HAS(settings, warn_signal))
        json_set_text(settings, KEY(warn_signal), framework->warn_signal);
    if (framework && !SPEC_HAS(settings, resumable))
        json_set_bool(settings, KEY(resumable), true);
}
