import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastmine as fm
from fastmine import AdditiveClassifier, AdditiveRegressor
from fastmine.models.additive import training
from fastmine.models.additive.pairs import best_pairs
from fastmine.models.boosting.ensemble import Ensemble


@parametrize_with_checks([AdditiveClassifier(), AdditiveRegressor(interactions=1)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def table(n_rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(-2, 2, (n_rows, 3)), columns=list("pqr"))
    X["town"] = rng.choice(list("abcdefghijklmno"), n_rows)
    X["size"] = pd.Categorical.from_codes(rng.integers(3, size=n_rows), list("SML"), ordered=True)
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(6, size=n_rows), "D")
    y = (
        np.sin(2 * X.p)
        + np.sign(X.q * X.r)
        + 2 * (X.town == "c")
        + X["size"].cat.codes
        + X.day.dt.day / 3
    )
    X.loc[::10, "p"] = np.nan
    return X, y + rng.normal(size=n_rows) / 4


@pytest.fixture(scope="module")
def fitted():
    return AdditiveRegressor().fit(*table())


def test_it_finds_the_curves_and_the_pair(fitted):
    terms = fitted.terms_
    assert next(name for name in terms if isinstance(name, tuple)) == ("q", "r")
    curve = terms["p"].effect[1:]
    inner = curve[1:-1]
    assert_allclose(inner, np.sin([2 * each.mid for each in inner.index]), atol=0.2)
    assert terms["town"].effect["c"] - terms["town"].effect["a"] == pytest.approx(2, abs=0.2)
    assert_allclose(terms["size"].effect[list("SML")], [-1, 0, 1], atol=0.1)
    assert all(abs(each.effect @ each.share) < 0.01 for each in terms.values())
    assert fitted.score(*table(seed=1)) > 0.93


def look_up(frame, row):
    def holds(label, value):
        if pd.isna(value) or label == "(missing)":
            return pd.isna(value) and label == "(missing)"
        return value in label if isinstance(label, pd.Interval) else value in label.split(", ")

    for name in frame.index.names:
        if name != "class":
            frame = frame[[holds(each, row[name]) for each in frame.index.get_level_values(name)]]
    return frame.effect.to_numpy()


def test_the_tables_are_the_model(fitted):
    X, y = table(seed=1)
    classifier = AdditiveClassifier(2).fit(X, np.digitize(y, [1.5, 3]))
    for model in (fitted, classifier):
        terms = model.terms_.values()
        sums = [
            model.intercept_ + sum(look_up(t, row) for t in terms) for _, row in X[:3].iterrows()
        ]
        if model is fitted:
            assert_allclose(np.ravel(sums), model.predict(X[:3]))
        else:
            assert_allclose(softmax(sums, axis=1), model.predict_proba(X[:3]))


def test_the_tables_give_the_answers_of_the_trees(monkeypatch):
    tabulate, bags = training._tabulate, []

    def spy(table, weights, objective, features, own, *rest):
        bags.extend(Ensemble.of(features, each, objective.offsets, objective.unit) for each in own)
        return tabulate(table, weights, objective, features, own, *rest)

    monkeypatch.setattr(training, "_tabulate", spy)
    model, new = AdditiveRegressor().fit(*table(1500)), table(300, seed=1)[0]
    new.loc[::7, ["q", "town"]] = np.nan
    values = model.schema_.encode(new).values
    assert_allclose(
        model.predict(new), np.mean([bag.outputs(values, 1)[0] for bag in bags], axis=0)
    )


@pytest.mark.parametrize("n_pairs", [0, 1, 3])
def test_interactions_bound_the_pairs(n_pairs):
    pairs = [
        name for name in AdditiveRegressor(n_pairs).fit(*table()).terms_ if isinstance(name, tuple)
    ]
    assert min(n_pairs, 1) <= len(pairs) <= n_pairs


def test_a_copy_of_a_column_does_not_use_up_the_pairs():
    rng = np.random.default_rng(0)
    a, b, c, d = rng.integers(2, size=(4, 3000))
    residuals = (a ^ b) + (c ^ d) / 2 - 0.75 + rng.normal(size=3000) / 4
    assert best_pairs(dict(enumerate([a, b, b, c, d])), residuals[:, None], np.ones(3000), 2) == [
        (0, 1),
        (3, 4),
    ]


def test_a_monotonic_curve_only_rises_and_is_in_no_pair():
    terms = AdditiveRegressor(monotonic={"p": 1, "q": 1}).fit(*table()).terms_
    assert np.diff(terms["p"].effect[1:]).min() >= -1e-12
    assert not any({"p", "q"} & set(name) for name in terms if isinstance(name, tuple))


def test_the_summary_names_levels_and_ranges(fitted):
    lines = fitted.summary().splitlines()
    assert any(line.startswith("q and r (") and "): from -" in line for line in lines)
    assert any(line.startswith("size (") and ": S -" in line for line in lines)
    assert any(line.startswith("day (") and "up to 2024-01-0" in line for line in lines)
    assert any(line.startswith("p (") and "(missing)" in line for line in lines)


def test_every_term_is_drawn(fitted):
    for name, frame in fitted.terms_.items():
        ax = fm.plot.term(fitted, name, ax=Figure().subplots())
        assert ax.get_title() == (name if isinstance(name, str) else " and ".join(name))
        if name == "p":
            assert_allclose(ax.patches[1].get_data().values, frame.effect[1:])
    with pytest.raises(fm.DataError, match="has no term 'z'"):
        fm.plot.term(fitted, "z")


@pytest.mark.parametrize("interactions", [-1, 0.5, "all", None])
def test_bad_interactions_are_named(interactions):
    with pytest.raises(ValueError, match="interactions must be"):
        AdditiveRegressor(interactions).fit(*table(50))
