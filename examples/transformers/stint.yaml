defaults:
  requirements: requirements.txt

tasks:
  base:
    help: Make a small model to start from
    run: python make_model.py

  train:
    help: Fine-tune it
    needs: base
    run: >
      python finetune.py --model "$STINT_NEEDS_BASE/base" --output_dir out
      --max_steps 3000 --logging_steps 10 --report_to tensorboard --disable_tqdm true
    params: {learning_rate: 1e-3}
    pass_as: flags
    framework: transformers
    time: 1h
