"""Speed of the forest, and accuracy of committees."""

import platform

from sklearn.datasets import load_diabetes, make_friedman1, make_regression
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

import fastmine as fm
from benchmarks import accuracy, cases, datasets
from benchmarks.harness.contender import Contender, grid


def intelex():
    from sklearnex.ensemble import RandomForestClassifier

    return RandomForestClassifier(n_jobs=-1, random_state=0)


def intelex_regressor():
    from sklearnex.ensemble import RandomForestRegressor

    return RandomForestRegressor(**BREIMAN)


HAS_INTELEX = platform.machine() == "x86_64"
BREIMAN = {"max_features": 1 / 3, "min_samples_leaf": 5, "n_jobs": -1, "random_state": 0}
FORESTS = [
    Contender("fastmine", fm.BootstrapCommittee),
    Contender(
        "scikit-learn",
        lambda: RandomForestClassifier(n_jobs=-1, random_state=0),
        "scikit-learn",
    ),
    *[Contender("intelex", intelex, "scikit-learn-intelex")] * HAS_INTELEX,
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
    [
        cases.regression("diabetes, 330 rows", 330, *load_diabetes(return_X_y=True)),
        cases.regression(
            "Friedman 1, 50,000 x 10", 50_000, *make_friedman1(60_000, noise=1, random_state=0)
        ),
        cases.regression(
            "linear, 3,000 x 200", 3000, *make_regression(6000, 200, noise=20, random_state=0)
        ),
    ],
    [
        Contender("fastmine", fm.BootstrapCommitteeRegressor),
        Contender("scikit-learn", lambda: RandomForestRegressor(**BREIMAN), "scikit-learn"),
        *[Contender("intelex", intelex_regressor, "scikit-learn-intelex")] * HAS_INTELEX,
    ],
)
def bench_forest_regression(measure, case, contender):
    split = cases.load(case)
    measure(lambda: contender.make().fit(split.X, split.y), split.squared_error)


@grid(
    datasets.NAMES,
    [Contender("Committee", fm.Committee), Contender("BootstrapCommittee", fm.BootstrapCommittee)],
)
def bench_committee_accuracy(record, case, contender):
    record(**accuracy.cross_validate(contender.make(), case))
