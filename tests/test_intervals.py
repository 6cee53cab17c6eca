import pickle
import runpy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge

import fastmine as fm
from fastmine.data.schema import learn_schema
from fastmine.models.intervals.quantiles import Quantiles, Windows
from fastmine.store import load, save


def committee(**parameters):
    members = [("trees", fm.BoostedTreesRegressor()), ("linear", fm.BaselineRegressor())]
    return fm.CommitteeRegressor(members, **parameters)


MODELS = {
    "boosted": fm.BoostedTreesRegressor,
    "poisson": partial(fm.BoostedTreesRegressor, loss="poisson"),
    "additive": fm.AdditiveRegressor,
    "incnet": fm.IncNetRegressor,
    "forest": fm.BootstrapCommitteeRegressor,
    "bagged": partial(fm.BootstrapCommitteeRegressor, fm.BaselineRegressor(), 10),
    "committee": committee,
}
every_model = pytest.mark.parametrize("name", MODELS)


def prices(n_rows, seed):
    """Skewed and positive. The noise grows with the price, and column 1 changes it alone."""
    random = np.random.default_rng(seed)
    X = random.uniform(size=(n_rows, 3))
    spread = np.where(X[:, 1] > 0.5, 0.5, 0.15)
    return X, np.exp(2 * X[:, 0] + spread * random.normal(size=n_rows) - spread**2 / 2)


@cache
def fitted(name):
    return MODELS[name]().fit(*prices(6000, 0))


def covered(intervals, y):
    return (intervals[:, 0] <= y) & (y <= intervals[:, 1])


def by_fifth(values, predictions):
    return np.array([values[rows].mean() for rows in np.array_split(predictions.argsort(), 5)])


@every_model
@pytest.mark.parametrize("level", [0.2, 0.5, 0.9, 0.99])
def test_intervals_cover_their_level(name, level):
    X, y = prices(20_000, 1)
    share = covered(fitted(name).predict_interval(X, level), y).mean()
    assert share == pytest.approx(level, abs=0.08 * np.sqrt(level * (1 - level)))


@every_model
def test_widths_follow_the_prediction_and_the_columns(name):
    (X, y), model = prices(20_000, 1), fitted(name)
    intervals, predictions, is_noisy = model.predict_interval(X), model.predict(X), X[:, 1] > 0.5
    inside, widths = covered(intervals, y), np.diff(intervals)[:, 0]
    assert by_fifth(inside, predictions).min() > 0.85
    assert by_fifth(widths, predictions)[-1] > 2 * by_fifth(widths, predictions)[0]
    assert widths[is_noisy].mean() > 1.5 * widths[~is_noisy].mean()
    assert inside[is_noisy].mean() > 0.84


@every_model
def test_intervals_are_nested_and_keep_the_sign_of_the_target(name):
    X, model = 3 * prices(500, 1)[0] - 1, fitted(name)
    levels = [1e-9, 0.3, 0.9, 0.901, 0.9999, 1 - 1e-16]
    low, high = np.array([model.predict_interval(X, level) for level in levels]).T
    assert (np.diff([-low, high]) >= 0).all()
    assert np.isfinite(high).all()
    assert low.min() == 0
    assert covered(model.predict_interval(X, 0.01), model.predict(X).clip(0)).all()


@every_model
def test_a_row_has_the_same_interval_alone_and_after_saving(name, tmp_path):
    X, model = prices(300, 1)[0], fitted(name)
    save(model, tmp_path / "model")
    expected = model.predict_interval(X)
    for copy in load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert (copy.predict_interval(X) == expected).all()
    assert model.predict_interval(X[7:8])[0] == pytest.approx(expected[7])
    assert model.predict_interval(X[:0]).shape == (0, 2)


def test_skewed_errors_give_skewed_intervals():
    random = np.random.default_rng(0)
    X = random.uniform(size=(8000, 2))
    model = fm.BoostedTreesRegressor().fit(X, 5 * X[:, 0] + random.exponential(size=8000))
    reaches = model.predict_interval(X) - model.predict(X)[:, None]
    assert reaches.mean(axis=0) == pytest.approx(-np.log([0.95, 0.05]) - 1, abs=0.15)


@pytest.mark.parametrize("name", ["boosted", "incnet", "forest"])
@pytest.mark.parametrize("kind", ["ratings", "mostly zero"])
def test_tied_targets_are_covered(name, kind):
    random = np.random.default_rng(0)
    X, noise = random.uniform(size=(20_000, 2)), random.normal(size=20_000)
    if kind == "ratings":
        y = (2 + 2 * X[:, 0] + 1.3 * noise).round().clip(1, 5)
    else:
        y = np.exp(noise) * (random.uniform(size=20_000) < 0.1 + 0.4 * X[:, 0])
    model = MODELS[name]().fit(X[::2], y[::2])
    intervals = model.predict_interval(X[1::2])
    inside = covered(intervals, y[1::2])
    assert 0.88 < inside.mean() < 0.94
    assert by_fifth(inside, model.predict(X[1::2])).min() > 0.83
    assert intervals.min() == y.min()
    assert kind != "ratings" or intervals.max() == 5


@pytest.mark.parametrize("name", ["boosted", "additive", "incnet", "forest", "committee"])
def test_heavy_rows_decide_the_width(name):
    random = np.random.default_rng(0)
    X, is_heavy = random.uniform(size=(4000, 2)), np.arange(4000) % 2 == 0
    y = X[:, 0] + random.normal(size=4000) * np.where(is_heavy, 1, 0.1)
    model = MODELS[name]().fit(X, y, sample_weight=np.where(is_heavy, 1, 0.001))
    assert np.diff(model.predict_interval(X)).mean() == pytest.approx(2 * 1.645, rel=0.15)


@pytest.mark.parametrize("name", ["boosted", "additive", "incnet", "forest", "committee"])
def test_groups_give_intervals_for_new_groups(name):
    random, groups = np.random.default_rng(0), np.arange(6000) // 10
    X = random.uniform(size=(600, 4))[groups] + random.normal(size=(6000, 4)) / 1000
    y = random.normal(size=600)[groups] + random.normal(size=6000) / 10
    model = MODELS[name]().fit(X[:3000], y[:3000], groups=groups[:3000])
    assert 0.83 < covered(model.predict_interval(X[3000:]), y[3000:]).mean() < 0.97


@pytest.mark.parametrize("name", ["boosted", "additive", "incnet", "forest", "committee"])
def test_times_give_intervals_for_later_rows(name):
    random, times = np.random.default_rng(0), np.arange(3600.0)
    y = random.normal(size=120).repeat(30) + random.normal(size=3600) / 10
    table = replace(learn_schema(times[:3000, None], "auto", 1), times=times[:3000])
    model = MODELS[name]().fit(table, y[:3000])
    assert np.diff(model.predict_interval(times[3000:, None])).mean() > 2


@every_model
@pytest.mark.parametrize("n_rows", [2, 5, 19, 30, 60])
def test_a_tiny_table_gets_wide_intervals(name, n_rows):
    (X, y), shares = prices(500, 99), []
    for seed in range(8):
        intervals = MODELS[name]().fit(*prices(n_rows, seed)).predict_interval(X)
        assert np.isfinite(intervals).all()
        shares.append(covered(intervals, y).mean())
    assert np.mean(shares) > 0.75


@every_model
def test_a_constant_target_has_no_width(name):
    X = prices(600, 0)[0]
    assert MODELS[name]().fit(X, np.full(600, 3.0)).predict_interval(X) == pytest.approx(3)


@pytest.mark.parametrize("unit", [1e-300, -1e300])
def test_intervals_follow_the_unit_of_the_target(unit):
    X, y = prices(1000, 0)
    plain, scaled = (fm.BoostedTreesRegressor().fit(X, each * y) for each in (1, unit))
    found = np.sort(scaled.predict_interval(X) / unit)
    assert np.diff(found).mean() == pytest.approx(np.diff(plain.predict_interval(X)).mean(), 0.05)


def test_a_plain_fit_needs_rows_to_calibrate_by():
    (X, y), (new, truth) = prices(2000, 0), prices(10_000, 1)
    model = fm.BoostedTreesRegressor(100, learning_rate=0.3, max_leaf_nodes=31).fit(X, y)
    with pytest.raises(fm.DataError, match=r"held no rows out.*calibrate_intervals"):
        model.predict_interval(new)
    with pytest.raises(fm.DataError, match="at least 20 rows; got 3"):
        model.calibrate_intervals(new[:30], truth[:30], np.arange(30) < 3)
    predictions = model.predict(new)
    model.calibrate_intervals(*prices(2000, 2))
    assert covered(model.predict_interval(new), truth).mean() == pytest.approx(0.9, abs=0.02)
    assert (model.predict(new) == predictions).all()
    with pytest.raises(fm.DataError, match="held no rows out"):
        model.fit(X, y).predict_interval(new)


def test_a_committee_without_folds_takes_its_members_intervals():
    X, y = prices(2000, 0)
    model = committee(voting="soft").fit(X, y)
    own = model.named_estimators_["trees"]
    widths = [np.diff(each.predict_interval(X)).mean() for each in (model, own)]
    assert widths[0] == pytest.approx(widths[1], 0.1)
    with pytest.raises(fm.DataError, match="held no rows out"):
        fm.CommitteeRegressor([("ridge", Ridge())]).fit(X, y).predict_interval(X)


def test_a_committee_of_other_libraries_models_has_intervals():
    (X, y), (new, truth) = prices(3000, 0), prices(5000, 1)
    model = fm.CommitteeRegressor([("a", Ridge()), ("b", Ridge(100))]).fit(X, y)
    assert covered(model.predict_interval(new), truth).mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("batch", [40, 2000])
def test_a_stream_follows_a_change_of_noise(batch):
    random, model = np.random.default_rng(0), fm.IncNetRegressor()
    for noise in 0.5, 0.1, 1:
        X = random.uniform(size=(15_000, 2))
        y = 3 * X[:, 0] + noise * random.normal(size=15_000)
        for start in range(0, 10_000, batch):
            model.partial_fit(X[start : start + batch], y[start : start + batch])
        share = covered(model.predict_interval(X[10_000:]), y[10_000:]).mean()
        assert share == pytest.approx(0.9, abs=0.04)


def test_the_knots_of_a_stream_follow_its_predictions():
    random, weights = np.random.default_rng(0), np.ones(500)
    predictions = np.sort(random.uniform(1, 2, 500))
    own = Quantiles.fit(Windows.of(predictions), predictions, random.normal(size=500), weights, 1)
    for _ in range(60):
        predictions = random.uniform(1, 10, 500)
        own = own.updated(predictions, predictions * random.normal(size=500), weights)
    expected = 1.645 * np.outer([3, 8], [1, 1])
    assert own.at(np.array([3, 8]), 0.9) == pytest.approx(expected, 0.2)


def test_a_stream_learns_that_its_target_can_be_negative():
    X, y = prices(2000, 0)
    model = fm.IncNetRegressor().fit(X, y)
    assert model.predict_interval(X, 0.9999).min() == 0
    assert model.partial_fit(X[:1], [-1]).predict_interval(X, 0.9999).min() < 0


def test_a_released_incnet_has_normal_intervals():
    saved = Path(__file__).parent / "saved"
    model = load(saved / "format1" / "incnet_regressor.fastmine")
    X = runpy.run_path(str(saved / "examples.py"))["table"]()[0]
    values, deviations = model.predict(X, return_std=True)
    expected = np.column_stack(norm.interval(0.8, values, deviations))
    assert model.predict_interval(X, 0.8) == pytest.approx(expected)


def test_a_study_gives_its_committee_intervals(tmp_path):
    (X, y), (new, truth) = prices(2000, 0), prices(5000, 1)
    frame = pd.DataFrame(X, columns=list("abc")).assign(price=y)
    project = fm.Project.mine(frame, tmp_path / "study", target="price")
    model = project.model("committee")
    assert model.errors_ is not None
    intervals = model.predict_interval(pd.DataFrame(new, columns=list("abc")))
    assert covered(intervals, truth).mean() == pytest.approx(0.9, abs=0.025)


def test_the_errors_hold_no_target():
    X, y = prices(600, 0)
    stored = pickle.dumps(fm.BoostedTreesRegressor().fit(X, y).errors_.fields())
    assert [each for each in y if each.tobytes() in stored] == []


def test_quantiles_are_those_of_the_errors():
    random = np.random.default_rng(0)
    predictions = np.sort(random.uniform(1, 3, 200_000))
    errors = predictions * random.normal(size=200_000)
    own = Quantiles.fit(Windows.of(predictions), predictions, errors, np.ones(200_000), 1)
    for level in 0.3, 0.8, 0.98:
        expected = np.outer([1.2, 2, 2.8], [1, 1]) * norm.ppf((1 + level) / 2)
        assert own.at(np.array([1.2, 2, 2.8]), level) == pytest.approx(expected, 0.06)


@pytest.mark.parametrize("level", [0, 1, 90, -0.5, np.nan, "0.9", None, True])
def test_a_level_must_be_a_share(level):
    with pytest.raises(ValueError, match="level must be above 0 and below 1"):
        fitted("boosted").predict_interval([[0, 0, 0]], level)


@every_model
def test_an_unfitted_model_says_so(name):
    with pytest.raises(NotFittedError):
        MODELS[name]().predict_interval([[0, 0, 0]])
