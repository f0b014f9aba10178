"""Learns to predict a text's next byte. It is plain PyTorch DDP, and knows nothing of stint."""

import argparse
import os
from pathlib import Path

import torch
import torch.distributed as dist

BATCH = 256


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--steps", type=int, default=200)
    args = parser.parse_args()

    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ['LOCAL_RANK']}" if on_gpu else "cpu")
    dist.init_process_group("nccl" if on_gpu else "gloo")
    rank, world = dist.get_rank(), dist.get_world_size()
    shards = sorted(args.data.glob("train-*.bin"))[rank::world]
    text = torch.tensor(list(b"".join(path.read_bytes() for path in shards)), device=device)
    print(f"rank {rank} of {world} has {len(shards)} shards")

    torch.manual_seed(rank)
    table = torch.nn.Embedding(256, 256).to(device)
    model = torch.nn.parallel.DistributedDataParallel(table)
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
    for step in range(1, args.steps + 1):
        places = torch.randint(len(text) - 1, (BATCH,), device=device)
        loss = torch.nn.functional.cross_entropy(model(text[places]), text[places + 1])
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if rank == 0 and step % 10 == 0:
            print(f"step={step} loss={loss.item():.4f}")
    if rank == 0:
        torch.save(table.state_dict(), "model.pt")
    dist.barrier()


if __name__ == "__main__":
    main()
