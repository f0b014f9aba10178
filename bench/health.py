"""What the built-in health checks cost on sound nodes."""

from pathlib import Path

from measure import medians, outcome
from on_slurm import cluster_user

ROUNDS = 7
EIGHT_GPUS = 'for n in 0 1 2 3 4 5 6 7; do echo "$n, GPU-$n, 0, 3, 81920"; done'
EIGHT_LINKS = """
    mount -t tmpfs tmpfs /sys/class
    for n in 0 1 2 3 4 5 6 7; do
        port=/sys/class/infiniband/mlx5_$n/ports/1
        mkdir -p $port; echo 4: ACTIVE >$port/state; echo InfiniBand >$port/link_layer
    done
"""


def health(folder: Path) -> None:
    """Three nodes run every check. nvidia-smi and InfiniBand's files are stand-ins."""
    with cluster_user(folder, 0) as user:
        user.wrap("nvidia-smi", EIGHT_GPUS)
        for name in ("n1", "n2", "n3"):
            user.cluster.hosts[name].root("sh", "-ec", EIGHT_LINKS)
        request = ["-N3", "--gpus-per-node=2", "--scratch=/mnt/scratch"]

        def attempt(*flags: str) -> float:
            (run,) = user.finish(user.submit(*request, *flags, "--", "true"))
            assert run["state"] == "completed", run["reason"]
            return float(run["attempts"][0]["ended"] - run["attempts"][0]["started"])

        times = medians(ROUNDS, checked=lambda: attempt("--health=true"), plain=attempt)
    cost = times["checked"] - times["plain"]
    print(
        f"An attempt on three nodes: {times['checked']:.3f} s with health and",
        f"{times['plain']:.3f} s without, which is {times['checked'] / times['plain']:.2f}x",
        outcome(cost < 2, "under 2 s more"),
        flush=True,
    )


PARTS = [health]
