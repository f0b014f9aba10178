"""Runs one sampler on the problems. It needs the Python that has Optuna; bench/search.py calls it.

samplers.py regrets SAMPLER AT_ONCE PROBLEM SEED...    prints each seed's best after 50 and 200 runs
samplers.py draw SAMPLER RUNS                          prints the seconds of one draw by Optuna
"""

import heapq
import json
import math
import random
import statistics
import subprocess
import sys
import time
from typing import Any, Protocol

from objectives import PROBLEMS, Point, Problem

RUNS = (50, 200)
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
    """Its sampler, behind bench/draws.c: 72,000 real runs would show the same, slowly."""

    def __init__(self, program: str, space: list[str], seed: int) -> None:
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(
            [program, str(seed), *space], stdin=pipe, stdout=pipe, text=True, bufsize=1
        )
        readers = {"": str, "randint": int, "uniform": float, "loguniform": float}
        self.readers = [readers[kind_and_bounds(written)[0]] for written in space]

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


def main(task: str, name: str, count: str, *rest: str) -> object:
    if task == "draw":
        return seconds_of_a_draw(name, int(count))
    problem, make = PROBLEMS[rest[0]], Optuna if name in OPTUNA else Stint
    return [
        best_values(make(name, problem.space, seed), problem, seed, int(count))
        for seed in map(int, rest[1:])
    ]


if __name__ == "__main__":
    print(json.dumps(main(*sys.argv[1:])))
