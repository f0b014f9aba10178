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
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from typing import Any, Protocol

from objectives import GROUPS, PROBLEMS, TRADE_OFFS, Point, Problem, TradeOff, training

RUNS = (50, 200)
SEEDS = range(7100, 7110)
READERS = {"": str, "randint": int, "uniform": float, "loguniform": float}
OPTUNA: dict[str, dict[str, bool]] = {
    "optuna": {},
    "optuna-joint": {"multivariate": True, "constant_liar": True},
}
# For two objectives. Optuna's Gaussian process is slow, so there are fewer runs and seeds.
TRADERS = ("TPESampler", "NSGAIISampler", "GPSampler")
TRADE_RUNS = (30, 60)
TRADE_SEEDS = SEEDS[:3]


class Sampler(Protocol):
    def draw(self) -> Point:
        ...

    def tell(self, number: int, *values: float) -> None:
        ...


def kind_and_bounds(written: str) -> tuple[str, list[str]]:
    kind, _, inside = written.rstrip(")").rpartition("(")
    return kind, inside.split(",")


def forms_by_case(problem: Problem | TradeOff) -> list[list[str]]:
    cases = getattr(problem, "cases", ()) or [{}]
    return [[case.get(i, form) for i, form in enumerate(problem.space)] for case in cases]


class Optuna:
    def __init__(self, name: str, problem: Problem | TradeOff, seed: int) -> None:
        import warnings

        import optuna

        warnings.simplefilter("ignore")
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.cases = forms_by_case(problem)
        options = OPTUNA.get(name, {})
        if options and len(self.cases) > 1:
            options = {**options, "group": True}
        self.study = optuna.create_study(
            sampler=getattr(optuna.samplers, "TPESampler" if name in OPTUNA else name)(
                seed=seed, **options
            ),
            directions=["minimize"] * (2 if isinstance(problem, TradeOff) else 1),
        )

    def draw(self) -> Point:
        trial = self.study.ask()

        def suggest(position: int, written: str) -> Any:
            kind, words = kind_and_bounds(written)
            name = f"x{position}"
            if kind == "randint":
                return trial.suggest_int(name, *map(int, words))
            if kind:
                return trial.suggest_float(name, *map(float, words), log=kind == "loguniform")
            return trial.suggest_categorical(name, words) if words[1:] else written or None

        numbers = range(len(self.cases))
        case = trial.suggest_categorical("case", numbers) if len(numbers) > 1 else 0
        return [suggest(*pair) for pair in enumerate(self.cases[case])]

    def tell(self, number: int, *values: float) -> None:
        self.study.tell(number, values)


class Stint:
    """Its sampler, behind bench/draws.c: as many real runs would show the same, slowly."""

    def __init__(self, program: str, problem: Problem | TradeOff, seed: int) -> None:
        def items(form: str) -> list[str] | None:
            return [form] if "(" in form else form.split(",") if form else None

        cases = [{f"x{i}": items(f) for i, f in enumerate(case)} for case in forms_by_case(problem)]
        settings: dict[str, Any] = {"params": cases[0]}
        if len(cases) > 1:
            own = [name for name in cases[0] if any(c[name] != cases[0][name] for c in cases)]
            settings["cases"] = [{name: case[name] for name in own} for case in cases]
        words = [program, str(seed), str(1 + isinstance(problem, TradeOff)), json.dumps(settings)]
        pipe = subprocess.PIPE
        self.child = subprocess.Popen(words, stdin=pipe, stdout=pipe, text=True, bufsize=1)
        self.readers = {
            f"x{i}": READERS[kind_and_bounds(max(forms))[0]]
            for i, forms in enumerate(zip(*forms_by_case(problem)))
        }

    def draw(self) -> Point:
        assert self.child.stdout
        print("draw", file=self.child.stdin)
        params = json.loads(self.child.stdout.readline())
        return [read(params[x]) if x in params else None for x, read in self.readers.items()]

    def tell(self, number: int, *values: float) -> None:
        print(number, *values, file=self.child.stdin)


def new_sampler(name: str, problem: Problem | TradeOff, seed: int) -> Sampler:
    """By the name of one of Optuna's, or the path of stint's."""
    if name in (*OPTUNA, *TRADERS):
        return Optuna(name, problem, seed)
    return Stint(name, problem, seed)


def best_values(sampler: Sampler, problem: Problem, seed: int, at_once: int) -> list[float]:
    """The true value of the run that looks best. Runs take between one and three units of time."""
    durations = random.Random(seed)
    noise = random.Random(-1 - seed)
    running: list[tuple[float, int]] = []
    values: list[tuple[float, float]] = []
    now = 0.0
    for number in range(max(RUNS)):
        if len(running) == at_once:
            now, ended = heapq.heappop(running)
            sampler.tell(ended, values[ended][0])
        true = problem.value(sampler.draw())
        values.append((true + noise.gauss(0, problem.noise), true))
        heapq.heappush(running, (now + durations.uniform(1, 3), number))
    return [min(pair for pair in values[:runs] if not math.isnan(pair[0]))[1] for runs in RUNS]


def hypervolume(values: list[tuple[float, float]], worst: tuple[float, float]) -> float:
    area, lowest = 0.0, worst[1]
    for first, second in sorted(values):
        area += max(worst[0] - first, 0) * max(lowest - second, 0)
        lowest = min(lowest, second)
    return area


def hypervolumes(sampler: Sampler, problem: TradeOff) -> list[float]:
    values = []
    for number in range(max(TRADE_RUNS)):
        values.append(problem.values(sampler.draw()))
        sampler.tell(number, *values[-1])
    return [hypervolume(values[:runs], problem.worst) for runs in TRADE_RUNS]


def seconds_of_a_draw(name: str, runs: int) -> float:
    import optuna

    problem = PROBLEMS["Levy 5, mixed"]
    sampler = Optuna(name, problem, 0)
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


def kept(cache: str, facts: str, search: Callable[[int], Any], seeds: range) -> list[Any]:
    """Optuna's results take minutes, and depend only on the facts that name their file."""
    name = hashlib.sha256(f"{version('optuna')} {facts}".encode()).hexdigest()[:16]
    path = Path(cache, f"optuna-{name}.json")
    found = json.loads(path.read_text()) if path.exists() else {}
    for seed in seeds:
        if str(seed) not in found:
            found[str(seed)] = search(seed)
            path.with_suffix(".new").write_text(json.dumps(found))
            path.with_suffix(".new").rename(path)
    return [found[str(seed)] for seed in seeds]


def corner(problem: Problem | TradeOff) -> Point:
    bounds = map(kind_and_bounds, forms_by_case(problem)[0])
    return [READERS[kind](words[0]) if words[0] else None for kind, words in bounds]


def best_by_seed(name: str, at_once: int, group: str, title: str, cache: str) -> Any:
    problem = GROUPS[group][title]

    def search(seed: int) -> list[float]:
        return best_values(new_sampler(name, problem, seed), problem, seed, at_once)

    if name not in OPTUNA:
        return list(map(search, SEEDS))
    facts = f"{OPTUNA[name]} {at_once} {RUNS} {problem.space} {problem.cases} {problem.noise}"
    return kept(cache, f"{facts} {problem.value(corner(problem)):.4g}", search, SEEDS)


def best_values_of_all(program: str, at_once: int, group: str, cache: str) -> Any:
    names = {"stint": program, **{name: name for name in OPTUNA}}
    return {
        title: {key: best_by_seed(n, at_once, group, title, cache) for key, n in names.items()}
        for title in GROUPS[group]
    }


def hypervolumes_by_seed(name: str, title: str, cache: str) -> Any:
    problem = TRADE_OFFS[title]

    def search(seed: int) -> list[float]:
        return hypervolumes(new_sampler(name, problem, seed), problem)

    if name not in TRADERS:
        return list(map(search, TRADE_SEEDS))
    facts = (name, TRADE_RUNS, problem.space, problem.worst, problem.values(corner(problem)))
    return kept(cache, str(facts), search, TRADE_SEEDS)


def hypervolumes_of_all(program: str, cache: str) -> Any:
    names = {"stint": program, **{name: name for name in TRADERS}}
    return {
        title: {key: hypervolumes_by_seed(name, title, cache) for key, name in names.items()}
        for title in TRADE_OFFS
    }


def learning_curves(points: list[Point], steps: int) -> list[list[float]]:
    return [[validate() for validate in training(point, steps)] for point in points]


if __name__ == "__main__":
    tasks: list[Any] = [best_values_of_all, hypervolumes_of_all, seconds_of_a_draw, learning_curves]
    (task,) = [task for task in tasks if task.__name__ == sys.argv[1]]
    print(json.dumps(task(*json.loads(sys.argv[2]))))
