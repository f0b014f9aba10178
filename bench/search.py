"""Searching: the sampler beside Optuna's, early stopping, and the cost of a draw."""

import itertools
import json
import math
import os
import random
import statistics
import subprocess
from pathlib import Path
from typing import Any

from local import new_user
from measure import STINT, compare, outcome
from objectives import GROUPS, PROBLEMS, Problem
from on_slurm import cluster_user
from support.tools import FOLDER, conda_forge
from support.user import User

DRAWS = f"{STINT.parent}/draws"
RIVALS = ("optuna", "optuna-joint")
# Below this a search has found the optimum, and more digits would only skew the means.
LEAST_REGRET = 1e-6
STEPS = 256
# Reports a recorded learning curve at the pace of a trainer, and leaves when it is warned.
REPLAY = """trap exit USR1; exec 3<> <(:)
while read -r line; do
    echo "$line" >>"$STINT_METRICS_FILE"; read -rt 0.02 -u 3 || true
done <"$lr-$width-$act"
"""


def ask_samplers(task: str, *arguments: object) -> Any:
    python = conda_forge("python=3.12", "optuna", "scikit-learn", "pytorch-cpu") / "bin/python"
    words = [str(python), str(Path(__file__).with_name("samplers.py")), task, json.dumps(arguments)]
    env = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    return json.loads(subprocess.run(words, env=env, check=True, stdout=subprocess.PIPE).stdout)


def mean_regrets(problem: Problem, found: dict[str, Any], at: int) -> dict[str, float]:
    """By sampler, over the seeds. The arithmetic mean, so that a search which got stuck shows."""
    lowest = problem.lowest
    if lowest is None:
        lowest = min(values[-1] for seeds in found.values() for values in seeds)
    return {
        name: statistics.mean(max(values[at] - lowest, LEAST_REGRET) for values in seeds)
        for name, seeds in found.items()
    }


def print_regrets(means: dict[str, dict[str, float]]) -> None:
    for title, row in means.items():
        print(f"    {title:20}", *(f"{value:10.3g}" for value in row.values()))
    for rival in RIVALS:
        ratios = {title: row["stint"] / row[rival] for title, row in means.items()}
        mean, worst = statistics.geometric_mean(ratios.values()), max(ratios.values())
        print(f"    {mean:.2f}x that of {rival}", outcome(mean <= 0.6, "0.6x"), end=", ")
        print(f"and at worst {worst:.2f}x", outcome(worst <= 1.5, "1.5x"), flush=True)


def regret(_: Path) -> None:
    for (group, problems), at_once in itertools.product(GROUPS.items(), (1, 16)):
        found = ask_samplers("best_values_of_all", DRAWS, at_once, group, str(FOLDER))
        for at, runs in enumerate((50, 200)):
            print(f"Regret, {group}, {runs} runs, {at_once} at a time: stint, {', '.join(RIVALS)}")
            print_regrets({name: mean_regrets(problems[name], found[name], at) for name in found})


def hypervolume(_: Path) -> None:
    for title, found in ask_samplers("hypervolumes_of_all", DRAWS, str(FOLDER)).items():
        for at, runs in enumerate((30, 60)):
            means = {name: statistics.mean(v[at] for v in seeds) for name, seeds in found.items()}
            print(f"Hypervolume of {title} after {runs} runs:", end=" ")
            print(", ".join(f"{name} {mean:.4g}" for name, mean in means.items()))
            ratio = means.pop("stint") / max(means.values())
            print(f"    {ratio:.3f}x that of Optuna's best", outcome(ratio >= 1, "1x"))


def stop_early(user: User, place: str, *flags: str) -> None:
    user.configure("")
    rates = [0.003, 0.01, 0.03, 0.1, 0.3]
    axes: dict[str, Any] = {"lr": rates, "width": [8, 16, 32, 64], "act": ["relu", "tanh"]}
    grid: list[Any] = list(itertools.product(*axes.values()))
    curves = ask_samplers("learning_curves", [(lr, 0.9, 1e-4, *rest) for lr, *rest in grid], STEPS)
    for point, curve in zip(grid, curves):
        lines = (json.dumps({"step": step, "loss": loss}) for step, loss in enumerate(curve, 1))
        user.write("-".join(map(str, point)), "\n".join(lines) + "\n")
    sweep = [f"{name}={','.join(map(str, values))}" for name, values in axes.items()]
    words = ["--minimize=loss", "--early-stop=16", *flags, *sweep, "--", "bash", "-c", REPLAY]
    ended = user.json("wait", user.submit(*words, env={"STINT_LOCAL_CPUS": "4"}), timeout=900)
    runs = {tuple(run["params"][name] for name in axes): run for run in ended}
    share = sum(run["metrics"]["step"] for run in runs.values()) / (len(grid) * STEPS)
    _, best = min((last, point) for point, (*_, last) in zip(grid, curves) if not math.isnan(last))
    state = runs[tuple(map(str, best))]["state"]
    print(
        f"A {len(grid)}-run grid with early_stop, {place}: {share:.0%} of the steps,",
        f"and the best run is {state}",
        outcome(share < 0.4 and state == "completed", "40%, and completed"),
    )


def early_stop(folder: Path) -> None:
    stop_early(new_user(folder), "here", "--max-parallel=4")


def early_stop_on_slurm(folder: Path) -> None:
    with cluster_user(folder, 0) as user:
        stop_early(user, "as an array", "--max-parallel=4")
        stop_early(user, "in workers", "--workers=2", "--slots=2")


def draw(folder: Path) -> None:
    """Optuna's study is in memory. stint's is read from the disk, and its draw is synced there."""
    known = 5000
    user = new_user(folder)
    problem = PROBLEMS["Levy 5, mixed"]
    space = [f"x{i}={written}" for i, written in enumerate(problem.space)]
    user.finish(user.submit("--minimize=loss", "--samples=1", *space, "--", "true"))
    (study,) = user.store.glob("runs/*/records/study-1")
    dice = random.Random(0)
    for run in range(2, known + 1):
        point = [dice.randint(-10, 10) for _ in "ab"] + [dice.uniform(-10, 10) for _ in "ab"]
        point.append(10 ** dice.uniform(-3, 1))
        start = {"event": "start", "run": run, "attempt": 1, "point": point}
        end = {**start, "event": "end", "verdict": "completed", "value": problem.value(point)}
        (study / f"{2 * run - 1}.json").write_text(json.dumps(start))
        (study / f"{2 * run}.json").write_text(json.dumps(end))
    # The first few have no cache yet.
    printed = user.command(STINT.parent / "draw_times", user.store, 1, 96).stdout.split()[32:]
    times = {"stint": statistics.median(map(float, printed))}
    times |= {rival: ask_samplers("seconds_of_a_draw", rival, known) for rival in RIVALS}
    compare(f"A draw when {known} runs are known", times, **dict.fromkeys(RIVALS, 1))
    print("   ", outcome(times["stint"] < 0.05, "50 ms"))


PARTS = (regret, hypervolume, early_stop, early_stop_on_slurm, draw)
