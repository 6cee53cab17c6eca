"""Speed of the forest, and accuracy of committees."""

import platform

from sklearn.ensemble import RandomForestClassifier

import fastmine as fm
from benchmarks import accuracy, cases, datasets
from benchmarks.harness.contender import Contender, grid


def intelex():
    from sklearnex.ensemble import RandomForestClassifier

    return RandomForestClassifier(n_jobs=-1, random_state=0)


FORESTS = [
    Contender("fastmine", fm.BootstrapCommittee),
    Contender(
        "scikit-learn",
        lambda: RandomForestClassifier(n_jobs=-1, random_state=0),
        "scikit-learn",
    ),
    *[Contender("intelex", intelex, "scikit-learn-intelex")] * (platform.machine() == "x86_64"),
]
TABLES = [
    *map(cases.real, ["wine", "dna", "letter"]),
    cases.synthetic("tall", 200_000),
    cases.synthetic("wide", 2000, 2000, n_test=2000),
]


@grid(TABLES, FORESTS)
def bench_forest_fit(measure, case, contender):
    split = cases.load(case)
    measure(lambda: contender.make().fit(split.X, split.y), split.accuracy)


@grid(TABLES, FORESTS)
def bench_forest_predict(measure, case, contender):
    split = cases.load(case)
    fitted = contender.make().fit(split.X, split.y)
    measure(lambda: fitted.predict(split.X), lambda _: split.accuracy(fitted))


@grid(
    datasets.NAMES,
    [Contender("Committee", fm.Committee), Contender("BootstrapCommittee", fm.BootstrapCommittee)],
)
def bench_committee_accuracy(record, case, contender):
    record(**accuracy.cross_validate(contender.make(), case))
