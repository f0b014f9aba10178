"""Problems on which samplers are compared. Spaces are written as on stint's command line."""

import functools
import math
import random
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

Point = Sequence[Any]


class Problem(NamedTuple):
    space: list[str]
    value: Callable[[Point], float]
    lowest: float | None  # None where it is unknown, and the best that anyone finds stands in.
    # Each lays other forms over the space, by position. An empty form is a parameter left out.
    cases: Sequence[dict[int, str]] = ()
    noise: float = 0  # The deviation of what is added to the value that a sampler is told.


class TradeOff(NamedTuple):
    space: list[str]
    values: Callable[[Point], tuple[float, float]]
    worst: tuple[float, float]  # The corner from which the hypervolume is measured.


def branin(x: Point) -> float:
    bowl = x[1] - 5.1 / (4 * math.pi**2) * x[0] ** 2 + 5 / math.pi * x[0] - 6
    return float(bowl**2 + 10 * (1 - 1 / (8 * math.pi)) * math.cos(x[0]) + 10)


HARTMANN_WELLS = [
    (1.0, (10, 3, 17, 3.5, 1.7, 8), (1312, 1696, 5569, 124, 8283, 5886)),
    (1.2, (0.05, 10, 17, 0.1, 8, 14), (2329, 4135, 8307, 3736, 1004, 9991)),
    (3.0, (3, 3.5, 1.7, 10, 17, 8), (2348, 1451, 3522, 2883, 3047, 6650)),
    (3.2, (17, 8, 0.05, 10, 0.1, 14), (4047, 8828, 8732, 5743, 1091, 381)),
]


def hartmann(x: Point) -> float:
    return -sum(
        depth * math.exp(-sum(a * (v - p / 1e4) ** 2 for v, a, p in zip(x, slopes, centre)))
        for depth, slopes, centre in HARTMANN_WELLS
    )


def rosenbrock(x: Point) -> float:
    return float(sum(100 * (b - a**2) ** 2 + (a - 1) ** 2 for a, b in zip(x, x[1:])))


def ackley(x: Point) -> float:
    spread = math.sqrt(sum(v**2 for v in x) / len(x))
    ripple = sum(math.cos(2 * math.pi * v) for v in x) / len(x)
    return 20 + math.e - 20 * math.exp(-0.2 * spread) - math.exp(ripple)


def styblinski_tang(x: Point) -> float:
    return float(sum(v**4 - 16 * v**2 + 5 * v for v in x) / 2)


def levy(x: Point) -> float:
    w = [1 + (v - 1) / 4 for v in x]
    middle = sum((v - 1) ** 2 * (1 + 10 * math.sin(math.pi * v + 1) ** 2) for v in w[:-1])
    last = (w[-1] - 1) ** 2 * (1 + math.sin(2 * math.pi * w[-1]) ** 2)
    return float(math.sin(math.pi * w[0]) ** 2 + middle + last)


def beale(x: Point) -> float:
    a, b = x
    return float(sum((c - a + a * b**n) ** 2 for n, c in enumerate((1.5, 2.25, 2.625), 1)))


def camel(x: Point) -> float:
    a, b = x
    return float((4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2)


def goldstein_price(x: Point) -> float:
    a, b = x
    first = (a + b + 1) ** 2 * (19 - 14 * a + 3 * a**2 - 14 * b + 6 * a * b + 3 * b**2)
    second = (2 * a - 3 * b) ** 2 * (18 - 32 * a + 12 * a**2 + 48 * b - 36 * a * b + 27 * b**2)
    return float((1 + first) * (30 + second))


def rastrigin(x: Point) -> float:
    return float(sum(v**2 + 10 - 10 * math.cos(2 * math.pi * v) for v in x))


def dixon_price(x: Point) -> float:
    steps = (n * (2 * b**2 - a) ** 2 for n, (a, b) in enumerate(zip(x, x[1:]), 2))
    return float((x[0] - 1) ** 2 + sum(steps))


def two_choices(x: Point) -> float:
    """Each choice picks one of three functions of the two numbers, and the two are added."""
    parts = {"rosenbrock": rosenbrock(x[2:]) / 300, "camel": camel(x[2:]) / 10}
    parts["beale"] = beale(x[2:]) / 50
    return parts[x[0]] + parts[x[1]]


def tree(x: Point) -> float:
    """Jenatton's: four leaves with a number each, and one that each two of them share."""
    leaf = int(x[0])
    return float(x[1 + leaf] ** 2 + 0.1 * (leaf + 1) + x[5 + leaf // 2])


def three_models(x: Point) -> float:
    """The one that is best when tuned is the worst on average."""
    own = [value for value in x[2:] if value is not None]
    function, offset = {"branin": (branin, 1), "camel": (camel, 3), "levy": (levy, 0)}[x[0]]
    return function(own) + offset + (math.log10(x[1]) + 3) ** 2


def descent(x: Point) -> float:
    """The logarithm of what 40 steps of an optimizer leave of a narrow bowl, with noisy slopes."""
    name, rate, decay, momentum, memory = x
    dice = random.Random(0)
    left = 0.0
    for curvature in (0.01, 0.1, 1, 10):
        place, speed, square = 1.0, 0.0, 0.0
        for step in range(40):
            slope = curvature * (place + dice.gauss(0, 0.05))
            speed = (momentum or 0) * speed + slope
            square += (1 - (memory or 0)) * (slope * slope - square)
            place -= rate * decay**step * speed / (math.sqrt(square) + 1e-8 if memory else 1)
            place = min(max(place, -1e6), 1e6)
        left += curvature * place**2
    return math.log10(left + 1e-4)


def zdt1(x: Point) -> tuple[float, float]:
    height = 1 + 9 * sum(x[1:]) / len(x[1:])
    return x[0], height - math.sqrt(x[0] * height)


def fonseca_fleming(x: Point) -> tuple[float, float]:
    near, far = (sum((v + side / math.sqrt(len(x))) ** 2 for v in x) for side in (-1, 1))
    return 1 - math.exp(-near), 1 - math.exp(-far)


def kursawe(x: Point) -> tuple[float, float]:
    first = sum(-10 * math.exp(-0.2 * math.hypot(a, b)) for a, b in zip(x, x[1:]))
    return first, sum(abs(v) ** 0.8 + 5 * math.sin(v**3) for v in x)


def branin_currin(x: Point) -> tuple[float, float]:
    a, b = x
    ratio = (2300 * a**3 + 1900 * a**2 + 2092 * a + 60) / (
        100 * a**3 + 500 * a**2 + 4 * a + 20
    )
    return branin([15 * a - 5, 15 * b]), (1 - math.exp(-0.5 / max(b, 1e-9))) * ratio


@functools.cache
def digits() -> tuple[Any, ...]:
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    images = (images / 16 - 0.3).astype("float32")
    return images[0::3], labels[0::3], images[1::3], labels[1::3]


def training(x: Point, steps: int) -> Iterator[Callable[[], float]]:
    """SGD on a network with one hidden layer. After each step, a way to get its validation loss."""
    import numpy as np

    rate, momentum, decay, width, activation = x
    images, labels, held_images, held_labels = digits()
    dice = np.random.default_rng(0)
    weights = [dice.normal(0, n**-0.5, (n, m)) for n, m in ((64, width), (width, 10))]
    weights = [layer.astype("float32") for layer in weights]
    speeds = [np.zeros_like(layer) for layer in weights]

    def forward(batch: Any) -> tuple[Any, Any]:
        hidden = batch @ weights[0]
        hidden = np.tanh(hidden) if activation == "tanh" else np.maximum(hidden, 0)
        scores = hidden @ weights[1]
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return hidden, odds / odds.sum(1, keepdims=True)

    def validate() -> float:
        chances = forward(held_images)[1][np.arange(len(held_labels)), held_labels]
        return float(-np.log(chances + 1e-12).mean())

    np.seterr(all="ignore")
    for step in range(steps):
        part = slice(step % 10, None, 10)
        hidden, error = forward(images[part])
        error[np.arange(len(error)), labels[part]] -= 1
        back = error @ weights[1].T * (1 - hidden**2 if activation == "tanh" else hidden > 0)
        for layer, speed, slope in zip(weights, speeds, (images[part].T @ back, hidden.T @ error)):
            speed *= momentum
            speed += slope / len(error) + decay * layer
            layer -= rate * speed
        yield validate


def train_on_digits(x: Point) -> float:
    return list(training(x, 50))[-1]()


PICK = "rosenbrock,camel,beale"
PROBLEMS = {
    "Branin": Problem(["uniform(-5,10)", "uniform(0,15)"], branin, 0.39788735772973816),
    "Hartmann 6": Problem(["uniform(0,1)"] * 6, hartmann, -3.32236801141551),
    "Rosenbrock 4": Problem(["uniform(-5,10)"] * 4, rosenbrock, 0),
    "Ackley 8": Problem(["uniform(-15,30)"] * 8, ackley, 0),
    "Styblinski-Tang 4": Problem(["uniform(-5,5)"] * 4, styblinski_tang, -156.6646628150857),
    "Beale, log": Problem(["loguniform(1e-3,1e2)", "loguniform(1e-4,1e1)"], beale, 0),
    "Levy 5, mixed": Problem(
        ["randint(-10,10)"] * 2 + ["uniform(-10,10)"] * 2 + ["loguniform(1e-3,10)"], levy, 0
    ),
    "Two choices": Problem(
        [PICK, PICK, "uniform(-2,2)", "uniform(-2,2)"], two_choices, -0.2063256906979755
    ),
    "Training on digits": Problem(
        ["loguniform(1e-4,10)", "uniform(0,0.99)", "loguniform(1e-6,1e-1)", "randint(4,64)"]
        + ["relu,tanh"],
        train_on_digits,
        None,
    ),
}
CONDITIONAL = {
    "Tree": Problem(
        [""] * 7,
        tree,
        0.1,
        [{0: str(n), 1 + n: "uniform(-1,1)", 5 + n // 2: "uniform(0,1)"} for n in range(4)],
    ),
    "Three models": Problem(
        ["", "loguniform(1e-5,1e-2)"] + [""] * 7,
        three_models,
        0,
        [
            {0: "branin", 2: "uniform(-5,10)", 3: "uniform(0,15)"},
            {0: "camel", 4: "uniform(-3,3)", 5: "uniform(-2,2)"},
            {0: "levy", 6: "uniform(-10,10)", 7: "uniform(-10,10)", 8: "randint(-10,10)"},
        ],
    ),
    "Three optimizers": Problem(
        ["", "loguniform(1e-3,10)", "uniform(0.8,1)", "", ""],
        descent,
        None,
        [
            {0: "sgd"},
            {0: "momentum", 3: "uniform(0.1,0.99)"},
            {0: "rmsprop", 4: "uniform(0.1,0.999)"},
        ],
    ),
}
NOISY = {
    f"{title}, noisy": PROBLEMS[title]._replace(noise=noise)
    for title, noise in {"Branin": 1, "Hartmann 6": 0.1, "Levy 5, mixed": 0.5}.items()
}
# Chosen after the sampler's constants were. Whoever tunes on these must pick others.
UNSEEN = {
    "Goldstein-Price": Problem(["uniform(-2,2)"] * 2, goldstein_price, 3),
    "Rastrigin 3": Problem(["uniform(-2,8)"] * 3, rastrigin, 0),
    "Dixon-Price 4": Problem(["uniform(-10,4)"] * 4, dixon_price, 0),
}
GROUPS = {"plain": PROBLEMS, "conditional": CONDITIONAL, "noisy": NOISY, "unseen": UNSEEN}
TRADE_OFFS = {
    "ZDT1 5": TradeOff(["uniform(0,1)"] * 5, zdt1, (1.1, 2)),
    "Fonseca-Fleming 3": TradeOff(["uniform(-2,2)"] * 3, fonseca_fleming, (1, 1)),
    "Branin-Currin": TradeOff(["uniform(0,1)"] * 2, branin_currin, (18, 6)),
    # Chosen after the sampler's constants were.
    "Kursawe 3": TradeOff(["uniform(-5,5)"] * 3, kursawe, (-10, 5)),
}
