import argparse


def parse_args():
    parser = argparse.ArgumentParser()
    for name in ("save", "load"):
        parser.add_argument(f"--{name}")
    for name in ("train-iters", "exit-interval", "exit-duration-in-mins", "rank"):
        parser.add_argument(f"--{name}", type=int, default=0)
    for name in ("exit-signal-handler", "finetune", "no-save-optim", "no-save-rng"):
        parser.add_argument(f"--{name}", action="store_true")
    return parser.parse_args()
