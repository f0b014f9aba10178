profiles:
  slurm:
    exclude: n3 # Nodes known to be bad.
    scratch: /scratch/$USER
    mail_type: ALL
    per_host:
      n[1-2]: {params: {batch: 64}}

tasks:
  corpus:
    help: Make the example's data
    profile: local
    snapshot: false
    run: python3 make_corpus.py corpus
  train:
    help: Train until done, however many allocations that takes
    run: >
      python train.py --data "$STINT_DATA_SPEECH" --model . --batch "$batch"
      --cache-gb "$STINT_SCRATCH_FREE_GB"
    params: {model: base, batch: 32}
    conda: environment.yml
    requirements: requirements.txt
    gpus: 1
    time: 24h
    warn: 7h
    job_name: speech-{model}
    dir: models/{model} # Its copy of the code, its state and its `continue` file.
    output: logs/%x-%j.out
    checkpoint: state.json
    teardown: 'echo "left $HOSTNAME with status $STINT_EXIT_CODE"'
    data:
      speech: {from: corpus, list: files.txt, max: 150G, peers: auto}
    metrics: {loss: 'loss=(\S+)'}
