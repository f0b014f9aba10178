profiles: # One for each kind of machine.
  dgx:
    gpus_per_node: 8
    nproc_per_node: 8
    params: {lr: 0.001}
    env: {NCCL_IB_HCA: "mlx5_0,mlx5_1"}
  cpu:
    nproc_per_node: 2
    params: {lr: 0.0005}

defaults:
  profile: dgx

tasks:
  bench:
    help: Five timed trials in one allocation
    run: [python3, train.py, "{lr}"]
    nodes: 1
    exclusive: true
    mem: 0
    time: 2h
    mail_type: FAIL
    container: {image: "python:3.12-slim"}
    data:
      inputs: {from: inputs}
    setup: echo "lr=$lr GPUs=$STINT_GPUS InfiniBand=${NCCL_IB_HCA:-none}"
    preflight: '[ "$STINT_GPUS" = 0 ] || [ "$(nvidia-smi -L | wc -l)" = "$STINT_GPUS" ]'
    preflight_time: 10m
    trials: 5
    drop_caches: true
