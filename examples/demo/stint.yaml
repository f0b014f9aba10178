tasks:
  train:
    help: Learn a circle
    run: python3 train.py "$lr" "$epochs"
    params: {lr: 0.1, epochs: 30}
    time: 10m
    metrics: {loss: 'loss=(\S+)'}
