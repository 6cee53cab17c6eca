"""Every model's contributions add up to its answer."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax
from sklearn.base import is_classifier

import fastmine as fm
from fastmine.evaluation.contributions import attribute


@pytest.mark.parametrize("n_classes", [2, 3])
def test_contributions_add_up(predictor, n_classes):
    generator = np.random.default_rng(0)
    a, b, noise = generator.normal(size=(3, 150))
    colours, days = generator.integers(3, size=150), generator.integers(800, size=150)
    X = pd.DataFrame(
        {
            "a": a,
            "b": np.where(b > 1, np.nan, b),
            "colour": np.array(["red", "green", None])[colours],
            "day": np.datetime64("2020-01-01") + days.astype("m8[D]"),
            "blank": np.nan,
        }
    )
    y = np.digitize(2 * a + colours + noise / 2, [1, 2.5][: n_classes - 1])
    model, X = predictor.fit(X, y), X[100:112].assign(a=np.r_[np.nan, a[1:12]])
    found = fm.contributions(model, X)
    assert found.columns.tolist() == [*X, "base"]
    assert found.index.equals(X.index)
    assert found.drop(columns="base").abs().mean().idxmax() == "a"
    assert not found.blank.any()
    assert_allclose(fm.contributions(model, X[5:6]), found[5:6], atol=1e-6)
    assert fm.contributions(model, X[:0]).shape == (0, 6)
    if not is_classifier(model):
        assert_allclose(found.sum(axis=1), model.predict(X), atol=1e-6)
        return
    by_class = np.array([fm.contributions(model, X, label) for label in range(n_classes)])
    link = {"probability": np.asarray, "log-odds": expit, "logit": lambda z: softmax(z, axis=1)}
    sums = link[attribute(model, X).scale](by_class.sum(axis=2).T)
    assert_allclose(sums, model.predict_proba(X), atol=1e-6)
    shown = model.predict(X) if n_classes > 2 else 1
    assert_allclose(found, by_class[shown, np.arange(len(X))], atol=1e-6)
