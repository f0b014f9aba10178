"""The side of bench/search.py that needs the Python with Optuna. It prints one result as JSON."""

import hashlib
import heapq
import json
import math
import random
import statistics
import subprocess
import sys
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from objectives import PROBLEMS, Point, Problem, training

RUNS = (50, 200)
SEEDS = range(20)
READERS = {"": str, "randint": int, "uniform": float, "loguniform": float}
OPTUNA = {"optuna": {}, "optuna-joint": {"multivariate": True, "constant_liar": True}}


class Sampler(Protocol):
    def draw(self) -> Point: ...

    def tell(self, number: int, value: float) -> None: ...


def kind_and_bounds(written: str) -> tuple[str, list[str]]:
    kind, _, inside = written.rstrip(")").rpartition("(")
    return kind, inside.split(",")


class Optuna:
    def __init__(self, name: str, space: list[str], seed: int) -> None:
        import warnings

        import optuna

        warnings.simplefilter("ignore")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        kinds = optuna.distributions
        self.study = optuna.create_study(
            sampler=optuna.samplers.TPESampler(seed=seed, **OPTUNA[name])
        )
        self.space: dict[str, Any] = {}
        for position, (kind, words) in enumerate(map(kind_and_bounds, space)):
            self.space[f"x{position}"] = (
                kinds.CategoricalDistribution(words)
                if not kind
                else (
                    kinds.IntDistribution(*map(int, words))
                    if kind == "randint"
                    else kinds.FloatDistribution(*map(float, words), log=kind == "loguniform")
                )
            )

    def draw(self) -> Point:
        return list(self.study.ask(self.space).params.values())

    def tell(self, number: int, value: float) -> None:
        self.study.tell(number, value)


class Stint:
    """Its sampler, behind bench/draws.c: as many real runs would show the same, slowly."""

    def __init__(self, program: str, space: list[str], seed: int) -> None:
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(
            [program, str(seed), *space], stdin=pipe, stdout=pipe, text=True, bufsize=1
        )
        self.readers = [READERS[kind_and_bounds(written)[0]] for written in space]

    def draw(self) -> Point:
        assert self.child.stdout
        print("draw", file=self.child.stdin)
        words = self.child.stdout.readline().split()
        return [read(word) for read, word in zip(self.readers, words, strict=True)]

    def tell(self, number: int, value: float) -> None:
        print(number, value, file=self.child.stdin)


def best_values(sampler: Sampler, problem: Problem, seed: int, at_once: int) -> list[float]:
    """Runs take between one and three units of time, and each that ends makes room for the next."""
    durations = random.Random(seed)
    running: list[tuple[float, int]] = []
    values: list[float] = []
    now = 0.0
    for number in range(max(RUNS)):
        if len(running) == at_once:
            now, ended = heapq.heappop(running)
            sampler.tell(ended, values[ended])
        values.append(problem.value(sampler.draw()))
        heapq.heappush(running, (now + durations.uniform(1, 3), number))
    return [min(value for value in values[:runs] if not math.isnan(value)) for runs in RUNS]


def seconds_of_a_draw(name: str, runs: int) -> float:
    import optuna

    problem = PROBLEMS["Levy 5, mixed"]
    sampler = Optuna(name, problem.space, 0)
    tpe, sampler.study.sampler = sampler.study.sampler, optuna.samplers.RandomSampler(0)
    for number in range(runs):
        sampler.tell(number, problem.value(sampler.draw()))
    sampler.study.sampler = tpe
    times = []
    for number in range(runs, runs + 9):
        began = time.perf_counter()
        point = sampler.draw()
        times.append(time.perf_counter() - began)
        sampler.tell(number, problem.value(point))
    return statistics.median(times)


def best_by_seed(name: str, at_once: int, title: str, cache: str) -> Any:
    """Optuna's take minutes, and depend only on what names the file in which they are kept."""
    problem = PROBLEMS[title]

    def search(make: type[Optuna] | type[Stint]) -> list[list[float]]:
        return [best_values(make(name, problem.space, s), problem, s, at_once) for s in SEEDS]

    if name not in OPTUNA:
        return search(Stint)
    corner = [READERS[kind](words[0]) for kind, words in map(kind_and_bounds, problem.space)]
    facts = (version("optuna"), OPTUNA[name], at_once, SEEDS, RUNS, title, problem.space)
    key = hashlib.sha256(f"{facts} {problem.value(corner):.4g}".encode()).hexdigest()
    path = Path(cache, f"optuna-{key[:16]}.json")
    if not path.exists():
        path.with_suffix(".new").write_text(json.dumps(search(Optuna)))
        path.with_suffix(".new").rename(path)
    return json.loads(path.read_text())


def best_values_of_all(program: str, at_once: int, cache: str) -> Any:
    names = {"stint": program, **{name: name for name in OPTUNA}}
    return {
        title: {key: best_by_seed(name, at_once, title, cache) for key, name in names.items()}
        for title in PROBLEMS
    }


def learning_curves(points: list[Point], steps: int) -> list[list[float]]:
    return [[validate() for validate in training(point, steps)] for point in points]


if __name__ == "__main__":
    tasks: list[Any] = [best_values_of_all, seconds_of_a_draw, learning_curves]
    (task,) = [task for task in tasks if task.__name__ == sys.argv[1]]
    print(json.dumps(task(*json.loads(sys.argv[2]))))
