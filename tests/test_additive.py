import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.utils.estimator_checks import parametrize_with_checks

import fastmine as fm
from fastmine import AdditiveClassifier, AdditiveRegressor
from fastmine.models.additive import tables, training
from fastmine.models.additive.pairs import best_pairs
from fastmine.models.additive.smoothing import smooth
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
    assert all(abs(each.effect @ each.share) < 1e-9 for each in terms.values())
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
    found = []

    def spy(table, weights, features, origins, bags, *rest):
        found.append([Ensemble.of(features, each, origins, 1) for each in bags])
        found.append(tables.tabulate(table, weights, features, origins, bags, *rest))
        found.append(table.values)
        return found[1]

    monkeypatch.setattr(training, "tabulate", spy)
    monkeypatch.setattr(tables, "MAX_PAIR_CELLS", 256)
    model, new = AdditiveRegressor().fit(*table(1500)), table(300, seed=1)[0]
    new.loc[::7, ["q", "town"]] = np.nan
    (bags, own, learnt), values = found, model.schema_.encode(new).values

    def of_trees(rows):
        return np.mean([bag.outputs(rows, 1).T for bag in bags], axis=0)

    sums = own.intercepts + sum(term.of_rows(values) for term in own.terms)
    assert_allclose(sums, of_trees(values), atol=1e-5)
    assert_allclose(own.scores, of_trees(learnt), atol=1e-5)


def test_a_pair_has_few_cells_and_keeps_its_jump(fitted):
    grid = fitted.terms_["q", "r"].effect.unstack()
    assert max(grid.shape) <= 1 + tables.MAX_PAIR_CELLS < len(fitted.terms_["q"])
    X = table(4)[0].assign(p=0.0, q=[0.1, -0.1, 0.1, -0.1], r=[1, 1, -1, -1])
    X[["town", "size", "day"]] = X.loc[[0] * 4, ["town", "size", "day"]].set_index(X.index)
    assert fitted.predict(X) @ [1, -1, -1, 1] == pytest.approx(4, abs=0.6)


def test_smoothing_removes_noise_and_keeps_a_step():
    truth = np.linspace(0, 1, 100)[:, None] + 3 * (np.arange(100) > 60)[:, None]
    noisy = truth + np.random.default_rng(0).normal(0, 0.03, truth.shape)
    curve, variances = smooth(noisy, np.full(100, 0.01), np.full(truth.shape, 0.04))
    assert np.std(curve - truth) < 0.75 * np.std(noisy - truth)
    assert curve[61] - curve[60] == pytest.approx(3, abs=0.2)
    assert variances[20] < 0.01 < variances[60] <= 0.04
    assert_allclose(
        smooth(noisy, np.full(100, 0.01), np.full(truth.shape, 1e-12))[0], noisy, 0, 1e-6
    )


@pytest.mark.parametrize("design", ["numbers", "classes", "weights", "groups"])
def test_the_bands_cover_a_known_curve(design):
    covered, widths = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, noise, given = rng.uniform(-2, 2, (2000, 3)), rng.normal(size=2000), {}
        if design == "weights":
            given = {"sample_weight": rng.lognormal(size=2000)}
        if design == "groups":
            given = {"groups": (groups := np.arange(2000) // 10)}
            X[:, 0], noise = X[groups, 0], (noise + rng.normal(size=200)[groups]) / 2**0.5
        truth = np.sin(X[:, 0])
        if design == "classes":
            model = AdditiveClassifier().fit(X, truth + X[:, 1] > rng.logistic(size=2000))
        else:
            model = AdditiveRegressor().fit(X, truth + X[:, 1] + noise, **given)
        frame = model.terms_["x0"][1:]
        own = frame.iloc[pd.IntervalIndex(frame.index).get_indexer(X[:, 0])]
        covered.append(abs(own.effect - truth + truth.mean()) < 2 * own.spread)
        widths.append(own.spread)
    assert np.mean(covered) > 0.9
    assert np.mean(widths) < 0.25


def test_a_level_may_be_spelt_like_a_missing_value():
    X = pd.DataFrame({"c": ["a", "(missing)", None] * 100})
    frame = AdditiveClassifier().fit(X, [0, 1, 2] * 100).terms_["c"].effect.unstack()
    assert frame.loc[["a", '"(missing)"', "(missing)"]].idxmax(axis=1).tolist() == [0, 1, 2]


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
    assert any(line.startswith("day (") and "at 2024-01-0" in line for line in lines)
    assert any(line.startswith("p (") and "(missing)" in line for line in lines)


def test_every_term_is_drawn(fitted):
    for name, frame in fitted.terms_.items():
        ax = fm.plot.term(fitted, name, ax=Figure().subplots())
        assert ax.get_title() == (name if isinstance(name, str) else " and ".join(name))
        if name == "p":
            assert_allclose(ax.patches[1].get_data().values, frame.effect[1:])
    with pytest.raises(fm.DataError, match="has no term 'z'"):
        fm.plot.term(fitted, "z")


def test_far_values_and_a_class_are_drawn_as_asked():
    X, y = table()
    X.loc[0, "q"] = 1000
    model = AdditiveClassifier().fit(X, y + X.q.clip(-2, 2) > 2)
    first, second = (
        fm.plot.term(model, "q", label=k, ax=Figure().subplots()) for k in (False, True)
    )
    assert_allclose(first.patches[1].get_data().values, -second.patches[1].get_data().values)
    assert 2 < second.get_xlim()[1] < 5
    bars = fm.plot.term(model, "town", ax=Figure().subplots())
    assert bars.get_yticklabels()[0].get_text() == "c"
    with pytest.raises(fm.DataError, match="not among the classes"):
        fm.plot.term(model, "q", label="maybe")


def test_the_summary_of_a_few_classes_has_a_line_for_each():
    X, y = table(1000)
    lines = AdditiveClassifier().fit(X, np.digitize(y, [1.5, 3])).summary().splitlines()
    assert [line[:4] for line in lines[3:6]] == ["  0:", "  1:", "  2:"]


@pytest.mark.parametrize("interactions", [-1, 0.5, "all", None])
def test_bad_interactions_are_named(interactions):
    with pytest.raises(ValueError, match="interactions must be"):
        AdditiveRegressor(interactions).fit(*table(50))
