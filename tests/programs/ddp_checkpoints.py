"""DistributedDataParallel with a checkpoint every ten steps. Its weights depend on every step.

Given a step, the first attempt hangs there for good, as ranks do whose peer has died.
"""

import hashlib
import os
import sys
import time

import torch
import torch.distributed as dist

STEPS = 40
hangs_at = int(sys.argv[1]) if os.environ["STINT_ATTEMPT"] == "1" else None
dist.init_process_group("gloo")
rank = dist.get_rank()
torch.manual_seed(0)
inputs = torch.randn(STEPS, dist.get_world_size(), 16, 8)
model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
first = 0
if os.path.exists("state.pt"):
    first, weights, momentum = torch.load("state.pt")
    model.load_state_dict(weights)
    optimizer.load_state_dict(momentum)
sys.stdout.write(f"rank {rank} loaded {first}\n")

parallel = torch.nn.parallel.DistributedDataParallel(model)
for step in range(first, STEPS):
    if step == hangs_at:
        sys.stdout.write(f"at step {step}\n")
        time.sleep(3600)
    batch = inputs[step, rank]
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(parallel(batch), batch.sum(1, keepdim=True)).backward()
    optimizer.step()
    if rank == 0 and step % 10 == 9:
        torch.save((step + 1, model.state_dict(), optimizer.state_dict()), "state.new")
        os.replace("state.new", "state.pt")
values = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
sys.stdout.write(f"weights {hashlib.sha256(values).hexdigest()}\n")
dist.barrier()
