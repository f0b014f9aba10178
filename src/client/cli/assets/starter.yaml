# yaml-language-server: $schema=./{schema}
# 'stint help settings' lists every setting, and 'stint help NAME' explains one. Most are flags too.

# Profiles may also stand in ~/.config/stint/config.yaml. Choose one with -P.
# The one named slurm, gridengine or pbs applies by itself wherever that scheduler is.
{profiles}
defaults:
  {venv}
  # conda: environment.yml
  # env: {WANDB_PROJECT: my-project}

tasks:
  train:
    help: Train the model
    run: {command}
    {params}
    # gpus_per_node: 1
    # time: 24h
    {continuing}
    # If the program must be told to load its checkpoint, or only prints its metrics:
    # checkpoint: out/step-*.pt
    # resume_args: --resume {checkpoint}
    # metrics: {loss: 'loss (\S+)'}
