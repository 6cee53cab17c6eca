import numpy as np
import pandas as pd
import pytest

import fastmine as fm
from fastmine.models.baselines.coefficients import matrix_sources

N = 2000


@pytest.fixture(scope="module")
def houses():
    rng = np.random.default_rng(0)
    area, streets = rng.uniform(30, 200, N), rng.integers(0, 300, N)
    X = pd.DataFrame(
        {
            "area": np.where(rng.random(N) < 0.1, np.nan, area),
            "heating": rng.choice(np.array(["gas", "wood", "oil", None]), N),
            "street": [f"street {each}" for each in streets],
            "rooms": rng.integers(1, 7, N),
            "checked": np.where(rng.random(N) < 0.5, 1, np.nan),
        }
    )
    return X, 2000 * area + 30_000 * (X.heating == "gas") + 80_000 * (streets % 3)


def added_up(frame, X):
    """By row, as the documentation tells a reader to."""
    total = np.zeros(len(X))
    for (name, level), (coefficient, centre, _) in frame.iterrows():
        if level == "":
            total += coefficient * (X[name] - centre).fillna(0)
        else:
            total += coefficient * (X[name].isna() if level == "(missing)" else X[name] == level)
    return total


def test_the_coefficients_are_the_model(houses):
    X, y = houses
    model = fm.BaselineRegressor().fit(X, y)
    frame = model.coefficients_
    assert frame.index[0] == ("area", "")
    assert frame.coefficient.iloc[0] == pytest.approx(2000, rel=0.05)
    np.testing.assert_allclose(model.intercept_ + added_up(frame, X), model.predict(X), rtol=1e-6)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_coefficients_of_classes(houses, n_classes):
    X, y = houses
    model = fm.Baseline().fit(X, pd.qcut(y, n_classes, labels=False))
    logs, frame = np.log(model.predict_proba(X)), model.coefficients_
    if n_classes == 2:
        odds = model.intercept_ + added_up(frame, X)
    else:
        first, second = (added_up(frame.xs(k, level="class"), X) for k in (0, 1))
        odds = model.intercept_[1] - model.intercept_[0] + second - first
    np.testing.assert_allclose(odds, logs[:, 1] - logs[:, 0], atol=1e-5)


def test_the_summary_is_short_and_aligned(houses):
    model = fm.BaselineRegressor().fit(*houses)
    _, *lines, rest = model.summary().splitlines()
    assert len(lines) == 13
    assert lines[1].split()[::3] == ["area", "unit"]
    assert len({len(line.removesuffix(" per unit")) for line in lines}) == 1
    assert rest.endswith("weaker coefficients")
    assert len(model.summary(all_rules=True).splitlines()) > 300


def test_each_column_of_the_matrix_has_its_source(houses):
    model = fm.BaselineRegressor().fit(*houses)
    sources = matrix_sources(model.encoding_, model.coder_)
    assert len(sources) == len(model.weights_)
    assert np.bincount(sources)[[0, 1, 3]].tolist() == [3, 4, 1]


@pytest.mark.parametrize("kind", ["constant", "linear"])
def test_nothing_to_learn_from(kind):
    model = fm.BaselineRegressor(kind).fit([[1], [1]], [2.0, 4.0])
    assert model.coefficients_.empty
    assert model.intercept_ == 3
    assert "x0" not in model.summary()
