"""One regression problem for every framework. Each rank sees a quarter of it."""

import json

import numpy as np

STEPS = 30
RATE = 0.1
_random = np.random.default_rng(0)
INPUTS = _random.normal(size=(64, 4)).astype("float32")
TARGETS = (INPUTS @ [[1], [-2], [3], [0.5]] + _random.normal(size=(64, 1))).astype("float32")


def torch_model():
    import torch

    model = torch.nn.Linear(4, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    return model


def torch_dataset():
    import torch

    return torch.utils.data.TensorDataset(torch.tensor(INPUTS), torch.tensor(TARGETS))


def report(rank, world, weights):
    """The loss on all the data, which is the same on every rank only if they shared gradients."""
    import socket

    loss = float(np.mean((INPUTS @ np.asarray(weights).reshape(4, 1) - TARGETS) ** 2))
    facts = {"rank": rank, "world": world, "host": socket.gethostname(), "loss": loss}
    print(f"result {json.dumps(facts)}\n", end="", flush=True)
