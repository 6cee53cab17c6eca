"""No estimate rewards learning by heart."""

import numpy as np
import pytest

import fastmine as fm


def test_noise_promises_nothing(roomy_classifier):
    X, y = np.random.default_rng(0).normal(size=(60, 200)), np.arange(60) % 2
    assert fm.evaluate(roomy_classifier, X, y, cv=2).score == pytest.approx(0.5, abs=0.17)


def test_groups_keep_an_estimate_honest(classifier):
    rng, subject = np.random.default_rng(0), np.arange(180) // 3
    X, y = rng.random((60, 4))[subject] + rng.random((180, 4)) / 1e4, subject % 2
    found = fm.evaluate(classifier, X, y, cv=2, groups=subject)
    assert found.score < 0.67


def test_copies_of_rows_promise_nothing(classifier):
    X, y = np.random.default_rng(0).normal(size=(120, 4)), np.arange(120) % 2
    found = fm.evaluate(classifier, X.repeat(3, axis=0), y.repeat(3), cv=2)
    assert "identical rows in one fold" in found.plan
    assert found.score == pytest.approx(0.5, abs=0.17)
