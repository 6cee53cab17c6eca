"""What an estimate costs, and whether its intervals and tests keep their word."""

from typing import NamedTuple

import numpy as np

import fastmine as fm
from benchmarks import datasets
from benchmarks.harness.contender import Contender, grid

N_RUNS = 500


@grid(
    ["wine", "credit-g", "letter", "shuttle"],
    [
        Contender("one fit", lambda model, X, y: model.fit(X, y)),
        Contender("ten folds", fm.evaluate),
    ],
)
def bench_evaluate_time(measure, case, contender):
    X, y = datasets.load(case)
    measure(lambda: contender.make(fm.SSVTreeClassifier(), X, y))


class Simulation(NamedTuple):
    model: str
    n_rows: int

    def __str__(self):
        return f"{self.model}, {self.n_rows:,} rows"


MODELS = {
    "tree": lambda: fm.SSVTreeClassifier(),
    "five neighbours": lambda: fm.WeightedKNNClassifier(5, p=2, feature_weights=None),
    "forest": lambda: fm.BootstrapCommittee(n_estimators=25),
}


def draw(rng, n_rows):
    """Two Gaussian classes. The first three columns are as useful as the last three."""
    y = rng.integers(2, size=n_rows)
    return rng.normal(size=(n_rows, 6)) + np.outer(y, [1.2, 0.8, 0] * 2), y


@grid([Simulation(model, n) for model in MODELS for n in (100, 600)], [Contender("fastmine")])
def bench_evaluate_honesty(record, case, contender):
    rng, make, n_covered, n_different = np.random.default_rng(0), MODELS[case.model], 0, 0
    population = draw(rng, 20_000)
    for _ in range(N_RUNS):
        X, y = draw(rng, case.n_rows)
        low, high = fm.evaluate(make(), X, y).interval()
        n_covered += low <= make().fit(X, y).score(*population) <= high
        halves = {
            name: fm.evaluate(make(), half, y)
            for name, half in zip("ab", np.hsplit(X, 2), strict=True)
        }
        n_different += fm.Comparison(halves).p_value("a", "b") < 0.05
    record(coverage=100 * int(n_covered) / N_RUNS, false_alarms=100 * int(n_different) / N_RUNS)
