"""Accelerate, as written for `accelerate launch`."""

import problem
import torch
from accelerate import Accelerator

accelerator = Accelerator(cpu=True)
plain = problem.torch_model()
model, optimizer, loader = accelerator.prepare(
    plain,
    torch.optim.SGD(plain.parameters(), lr=problem.RATE),
    torch.utils.data.DataLoader(problem.torch_dataset(), batch_size=16),
)
for _ in range(problem.STEPS):
    for inputs, targets in loader:
        optimizer.zero_grad()
        accelerator.backward(torch.nn.functional.mse_loss(model(inputs), targets))
        optimizer.step()
problem.report(accelerator.process_index, accelerator.num_processes, plain.weight.detach())
accelerator.wait_for_everyone()
accelerator.end_training()
