profiles:
  slurm:
    partition: batch
    mail_type: BEGIN,END
    # One recipe for every job. Name your site's modules and your environment here.
    # modules: [cuda/12.1, miniforge]
    # conda: vision

defaults:
  env: {PYTHONPATH: "$STINT_RUN_DIR:$PYTHONPATH"}
  time: 10m

tasks:
  train:
    help: Train the model that configs/MODEL.json describes
    run: python3 model.py train "configs/$model.json" "outputs/$model"
    params: {model: cubic}
    job_name: train-{model}
    output: logs/{model}/%j.out
    cpus_per_task: 2
    time: 24h
    resumable: true
  evaluate:
    help: Test it on points that it has not seen
    needs: [train]
    run: |
      python3 model.py evaluate "configs/$model.json" "$STINT_NEEDS_TRAIN/outputs/$model" | tee log
    params: {model: cubic}
    metrics: {error: 'error=(\S+)'}
  metrics:
    help: Extract the figures
    needs: [evaluate]
    run: sed -n 's/error=\(.*\)/{"error":\1}/p' "$STINT_NEEDS_EVALUATE/log" >metrics.json
  export:
    help: Pack the model with its figures
    needs: [train, metrics]
    run: >
      tar -cf "$model.tar" -C "$STINT_NEEDS_TRAIN/outputs/$model" model.json
      -C "$STINT_NEEDS_METRICS" metrics.json
    params: {model: cubic}
  deliver:
    help: Copy every exported model to the pick-up folder
    gather: [export]
    run: |
      mkdir -p "$STINT_PROJECT_DIR/pickup"
      while read -r folder; do cp "$folder"/*.tar "$STINT_PROJECT_DIR/pickup"; done <"$STINT_NEEDS_EXPORT"
