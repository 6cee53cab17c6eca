"""Speed of the forest, and accuracy of committees."""

import platform

from sklearn import ensemble
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.preprocessing import TargetEncoder

import fastmine as fm
from benchmarks import accuracy, cases, datasets, field
from benchmarks.harness.contender import Contender, grid


def ours(numeric=False):
    return fm.BootstrapCommitteeRegressor() if numeric else fm.BootstrapCommittee()


def scikit_learn(numeric=False, module=ensemble):
    if not numeric:
        return module.RandomForestClassifier(n_jobs=-1, random_state=0)
    return module.RandomForestRegressor(
        max_features=1 / 3, min_samples_leaf=5, n_jobs=-1, random_state=0
    )


def intelex(numeric=False):
    import sklearnex.ensemble

    return scikit_learn(numeric, sklearnex.ensemble)


FORESTS = [
    Contender("fastmine", ours),
    Contender("scikit-learn", scikit_learn, "scikit-learn"),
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


@grid([table for table in field.TABLES if table.name != "flights-late"], FORESTS)
def bench_forest_field(measure, case, contender):
    (X, y), (train, test) = field.load(case), field.folds(case)[0]
    rows, new_rows = X.iloc[train], X.iloc[test]
    if contender.is_peer:
        encoder = TargetEncoder(
            target_type="continuous" if case.is_numeric else "auto",
            cv=KFold(5, shuffle=True, random_state=0),
        )
        prepare = make_column_transformer(
            (encoder, make_column_selector(dtype_include="category")),
            remainder=SimpleImputer(strategy="median"),
        )
        rows, new_rows = prepare.fit_transform(rows, y[train]), prepare.transform(new_rows)

    def quality(fitted):
        ask = fitted.predict if case.is_numeric else fitted.predict_proba
        return {"loss": field.loss(y[test], ask(new_rows))}

    measure(lambda: contender.make(case.is_numeric).fit(rows, y[train]), quality)


@grid(
    datasets.NAMES,
    [Contender("Committee", fm.Committee), Contender("BootstrapCommittee", fm.BootstrapCommittee)],
)
def bench_committee_accuracy(record, case, contender):
    record(**accuracy.cross_validate(contender.make(), case))
