defaults:
  - model: small
  - _self_

seed: 0
trainer:
  default_root_dir: ${hydra:runtime.output_dir}
  max_steps: 5000
  num_nodes: 1
  log_every_n_steps: 10
  enable_progress_bar: false
