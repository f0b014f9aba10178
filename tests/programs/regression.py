"""A PyTorch trainer whose weights depend on every step. Attempt N stops at N thirds and waits."""

import hashlib
import os
import signal
import sys
import time

import torch

STEPS = 30
workers = int(sys.argv[1])
rank = os.environ.get("RANK", "0")
allowed = STEPS * int(os.environ.get("STINT_ATTEMPT", 3)) // 3
warnings = []
signal.signal(signal.SIGUSR1, lambda *_: warnings.append(1))


def forget_handler(_worker):
    signal.signal(signal.SIGUSR1, signal.SIG_DFL)


torch.manual_seed(0)
inputs = torch.randn(STEPS * 4, 8)
samples = list(zip(inputs, inputs.sum(1, keepdim=True)))
model = torch.nn.Linear(8, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
step = 0
if os.path.exists(f"model-{rank}.pt"):
    step, weights, momentum = torch.load(f"model-{rank}.pt")
    model.load_state_dict(weights)
    optimizer.load_state_dict(momentum)
sys.stdout.write(f"rank {rank} loaded {step}\n")

loader = torch.utils.data.DataLoader(
    samples[step * 4 :], batch_size=4, num_workers=workers, worker_init_fn=forget_handler
)
for x, y in loader:
    if step == allowed:
        while not warnings:
            time.sleep(0.1)
        time.sleep(1)  # A worker that the warning had killed would make this raise.
        torch.save((step, model.state_dict(), optimizer.state_dict()), f"model-{rank}.pt")
        sys.stdout.write(f"rank {rank} saved {step}\nwarnings {len(warnings)}\n")
        sys.exit(0)
    optimizer.zero_grad()
    torch.nn.functional.mse_loss(model(x), y).backward()
    optimizer.step()
    step += 1
sys.stdout.write(f"weights {hashlib.sha256(model.weight.detach().numpy()).hexdigest()}\n")
