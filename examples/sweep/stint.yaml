profiles:
  campus: {partition: batch}
  national: {partition: batch, account: lab}
  institute: {partition: gpu, account: vision}

defaults:
  runs_dir: $SCRATCH/stint
  output: $SCRATCH/logs/%x-%j.out
  setup: source .venv/bin/activate
  env: {WANDB_ENTITY: my-lab, WANDB_PROJECT: sine}
  metrics: {loss: 'loss=(\S+)'}

tasks:
  train:
    help: Fit a sine wave
    run: python train.py --lr "$lr" --width "$width"
    params: {lr: 0.01, width: 32}
    time: 1h
