x-housekeeping: &housekeeping {profile: local, snapshot: false, venv: null, container: null}

defaults:
  venv: .venv

profiles:
  docker:
    backend: local
    venv: null
    container: {image: distributed, runtime: docker}

tasks:
  clean:
    <<: *housekeeping
    help: Remove the virtual environment and Python's caches
    run: rm -rf .venv __pycache__
  venv:
    <<: *housekeeping
    help: Build the virtual environment
    run: python3 -m venv --system-site-packages .venv && .venv/bin/pip install -r requirements.txt
  shards:
    <<: *housekeeping
    help: Cut the text files of a folder into shards
    params: {source: raw}
    run: python3 make_shards.py "$source" shards
  image:
    <<: *housekeeping
    help: Build the Docker image
    params: {zone: UTC}
    run: docker build --tag distributed --build-arg TZ="$zone" - <Dockerfile
  python:
    help: Run any Python file in the project's environment
    snapshot: false
    run: [python]
  exec:
    help: Run any other file or program there
    snapshot: false
    run: [env]
  train:
    help: Train, with one rank for each GPU
    run: python train.py --data "$STINT_DATA_SHARDS" --lr "$lr"
    params: {lr: 0.1}
    nproc_per_node: gpu
    data:
      shards: {from: shards, files: "train-{0000..1281}.bin"}
    metrics: {loss: 'loss=(\S+)'}
