"""What an estimate costs, and whether its intervals and tests keep their word."""

from typing import NamedTuple

import numpy as np
import pytest

import fastmine as fm
from benchmarks import datasets
from benchmarks.harness import tables
from benchmarks.harness.contender import Contender, grid

N_RUNS = 500


def overhead_layout(results):
    (summary,) = tables.speed(results)
    for cells, row in zip(summary, tables.by_case(results).values(), strict=True):
        cells["ratio"] = tables.ratio(row["ten folds"].value.seconds, row["one fit"].value.seconds)
    return [summary]


@pytest.mark.table(layout=overhead_layout)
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


@pytest.mark.table(layout=lambda results: [[each.value for each in results]])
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
    shares = {"interval covers": n_covered / N_RUNS, "called different": n_different / N_RUNS}
    record({"case": str(case)} | {title: f"{share:.1%}" for title, share in shares.items()})
