defaults:
  uv: true

tasks:
  train:
    help: Fit a sum of waves
    run: python -m waves.train
    pass_as: hydra
    framework: lightning
    time: 1h
