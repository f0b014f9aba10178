"""Plain DistributedDataParallel, as written for torchrun."""

import problem
import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, world = dist.get_rank(), dist.get_world_size()
inputs, targets = problem.torch_dataset()[rank::world]
model = torch.nn.parallel.DistributedDataParallel(problem.torch_model())
optimizer = torch.optim.SGD(model.parameters(), lr=problem.RATE)
for _ in range(problem.STEPS):
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), targets).backward()
    optimizer.step()
problem.report(rank, world, model.module.weight.detach())
dist.barrier()
dist.destroy_process_group()
