"""Fits a small network to a sine wave, alone or under torchrun."""

import argparse
import os

import torch
import torch.distributed as dist


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lr", type=float, default=0.01)
    parser.add_argument("--width", type=int, default=32)
    parser.add_argument("--batch", type=int, default=32, help="over all ranks")
    args = parser.parse_args()

    rank, world = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    on_gpu = torch.cuda.is_available()
    device = torch.device(f"cuda:{os.environ.get('LOCAL_RANK', 0)}" if on_gpu else "cpu")
    torch.manual_seed(rank)
    layers = [torch.nn.Linear(1, args.width), torch.nn.Tanh(), torch.nn.Linear(args.width, 1)]
    model: torch.nn.Module = torch.nn.Sequential(*layers).to(device)
    if world > 1:
        dist.init_process_group("nccl" if on_gpu else "gloo")
        model = torch.nn.parallel.DistributedDataParallel(model)
    if rank == 0:
        print(f"project {os.environ.get('WANDB_PROJECT')}, batch {args.batch}, ranks {world}")
    optimizer = torch.optim.Adam(model.parameters(), lr=args.lr)
    for step in range(1, 301):
        x = torch.rand(args.batch // world, 1, device=device) * 6 - 3
        loss = torch.nn.functional.mse_loss(model(x), x.sin())
        optimizer.zero_grad()
        torch.autograd.backward(loss)
        optimizer.step()
        if rank == 0 and step % 50 == 0:
            print(f"step={step} loss={loss.item():.6f}")
    if world > 1:
        dist.barrier()


if __name__ == "__main__":
    main()
