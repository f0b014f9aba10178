"""A Trainer that takes no arguments, and saves in a folder of another name at each start."""

import os

import torch
from cuts import interrupt
from transformers import Trainer, TrainerCallback, TrainingArguments


class Model(torch.nn.Linear):
    def forward(self, x):
        return {"loss": (super().forward(x) - x.sum(1, True)).square().mean()}


class Steps(TrainerCallback):
    def on_step_begin(self, args, state, control, **_):
        if state.is_world_process_zero:
            print(f"step {state.global_step + 1}")
        interrupt(state.global_step + 1)


torch.manual_seed(0)
model = Model(2, 1)
arguments = TrainingArguments(
    f"{os.environ['HOME']}/out-{os.environ.get('STINT_ATTEMPT')}",
    use_cpu=True,
    learning_rate=0.1,
    max_steps=12,
    save_steps=7,
    save_total_limit=1,
    per_device_train_batch_size=2,
    gradient_accumulation_steps=2,
    disable_tqdm=True,
)
rows = [{"x": x} for x in torch.randn(16 * arguments.world_size, 2)]
Trainer(model, arguments, train_dataset=rows, callbacks=[Steps()]).train()
print("weights", model.weight.tolist())
